"""The columns of `_partial_runs` that only the grouping reads."""

import json

import pytest

from pipeline.readers.parsing.reader_output import ReaderOutput
from pipeline.readers.parsing.source import Source
from pipeline.readers.registry import detect_format, load_readers
from pipeline.tables import PARTIAL_RUNS
from tests.support.log_builders import build_vllm_result
from tests.support.serving_builders import make_aiperf_summary


def read_partial_runs(directory, path, content):
    """Return the rows of `_partial_runs` for a file with the text or JSON value `content`."""
    (directory / path).parent.mkdir(parents=True, exist_ok=True)
    (directory / path).write_text(content if isinstance(content, str) else json.dumps(content))
    source, readers, rows = Source(directory, path), load_readers(), []
    output = ReaderOutput(
        lambda table, batch: rows.extend(batch.to_pylist() if table is PARTIAL_RUNS else ())
    )
    readers[detect_format(source, readers)].read([source], output)
    output.flush()
    return rows


def build_inference_perf_config(data):
    sections = dict.fromkeys(("api", "load", "metrics", "report", "storage"))
    sections |= {"data": data, "server": {"model_name": "alias"}}
    sections |= {"tokenizer": {"pretrained_model_name_or_path": "org/demo"}}
    return "".join(f"{name}: {json.dumps(value)}\n" for name, value in sections.items())


def test_vllm_reader_marks_unknown_numbers_that_are_not_results(tmp_path):
    extra_values = {"num_draft_tokens": 4, "powerLimit": 300, "max_num_seqs": 8}
    extra_values |= {"acceptance_rate": 0.7, "warmup_s": 3.1, "total_gpus": 2, "sizes": [1]}
    [row] = read_partial_runs(tmp_path, "a.json", build_vllm_result() | extra_values)
    assert dict(row["labels"]) == {
        "max_num_seqs": "8",
        "?num_draft_tokens": "4",
        "?powerLimit": "300",
    }


def test_vllm_reader_gives_the_line_and_a_tokenizer_that_is_not_the_model(tmp_path):
    results = [build_vllm_result() | {"tokenizer_id": "org/demo"}]
    results += [build_vllm_result(100) | {"tokenizer_id": "org/base"}]
    rows = read_partial_runs(tmp_path, "a.json", "\n".join(map(json.dumps, results)))
    assert [(row["line"], row["tokenizer"]) for row in rows] == [(1, None), (2, "org/base")]


@pytest.mark.parametrize(
    ("data", "workload"),
    [
        (
            {
                "type": "synthetic",
                "input_distribution": {"min": 64, "max": 64, "mean": 512, "std_dev": 200},
                "output_distribution": {"min": 1, "max": 99, "mean": 32, "std_dev": 8},
            },
            "random 64/32 output_stddev=8",
        ),
        (
            {
                "type": "shared_prefix",
                "shared_prefix": {
                    "num_unique_system_prompts": 2,
                    "num_users_per_system_prompt": 4,
                    "system_prompt_len": 200,
                    "question_len": {"mean": 50, "std_dev": 5},
                    "output_len": 128,
                    "enable_multi_turn_chat": True,
                },
            },
            "shared prefix 200+50 output 128 in 2 groups users=4 multi-turn question_stddev=5",
        ),
    ],
)
def test_inference_perf_config_declares_the_workload_and_tokenizer(tmp_path, data, workload):
    [row] = read_partial_runs(tmp_path, "config.yaml", build_inference_perf_config(data))
    assert (row["workload"], row["tokenizer"]) == (workload, "org/demo")


def test_aiperf_reader_omits_the_endpoint_and_first_load_of_a_sweep_directory(tmp_path):
    path = "tuned/demo-openai-chat-concurrency1/concurrency_8/profile_export_aiperf.json"
    rows = read_partial_runs(tmp_path, path, make_aiperf_summary())
    assert {row["config"].rstrip("/") for row in rows} == {"tuned/demo/concurrency_8"}
