"""The launch arguments of servers and clients, and the runs that they apply to."""

import pytest

from pipeline.readers.logs.launches import parse_launch_line
from pipeline.readers.shared.client_options import parse_client_command, select_settings
from pipeline.readers.shared.command_lines import parse_command
from tests.support.log_builders import (
    SECRET,
    VLLM_ARGUMENTS,
    build_access_lines,
    build_launch_line,
    build_result_block,
    build_vllm_line,
    build_vllm_result,
)

GPU_COUNTS_SQL = """
    select path, gpu_count from runs join sources using (source_id) where tool = 'vllm' order by all
"""
EAGLE_SETTINGS = {"tp": "2", "max_num_seqs": "64", "enable_prefix_caching": "false"}
EAGLE_SETTINGS |= {"speculative_method": "eagle3", "num_speculative_tokens": "3"}


@pytest.mark.parametrize(
    "line",
    [
        "INFO non-default args: {'model': 'org/demo', 'port': 1, 'tensor_parallel_size': 2, "
        "'chat_template': 'a, \\'dtype\\': half}', 'max_num_seqs': 64, 'load': Load(dtype='half'), "
        "'enable_prefix_caching': False, "
        "'speculative_config': {'method': 'eagle3', 'num_speculative_tokens': 3, 'x': [1, 2]}}",
        "INFO args: Namespace(model='org/demo', tensor_parallel_size=2, pipeline_parallel_size=1, "
        "dtype='auto', enforce_eager=False, max_num_seqs=64, enable_prefix_caching=False, "
        """speculative_config='{"method": "eagle3", "num_speculative_tokens": 3}', seed=None)""",
        f"+ HF_TOKEN='{SECRET}' vllm serve org/demo -tp 2 --max-num-seqs=64 \\\r\n"
        f"  --api-key {SECRET} --no-enable-prefix-caching --speculative-config "
        """'{"method": "eagle3", "num_speculative_tokens": 3}' > log --dtype half""",
        'bash -c "python -m vllm.entrypoints.openai.api_server --model org/demo --max_num_seqs 64 '
        "--tensor-parallel-size 2 --no-enable-prefix-caching --speculative-config.method eagle3 "
        '--speculative-config.num_speculative_tokens 3" --dtype half',
    ],
)
def test_parse_launch_line_gives_equal_settings_for_every_notation(line):
    launch = parse_launch_line(line).launch
    assert (launch.settings, launch.model, launch.gpu_count) == (EAGLE_SETTINGS, "org/demo", 2)


@pytest.mark.parametrize(
    ("line", "gpu_count"),
    [
        ("server_args=ServerArgs(model_path='m', tp_size=4, dp_size=2, pp_size=1)", 8),
        ("python -m sglang.launch_server --model-path m --tp 4 --dp 4 --enable-dp-attention", 4),
        ("sglang serve --model-path m --tp-size 4 --disaggregation-mode decode", None),
        ("non-default args: {'kv_transfer_config': Config(kv_role='kv_producer')}", None),
        ("non-default args: {}", 1),
        ("non-default args: {'model': 'truncated', 'tensor_par", None),
        ("vllm serve org/demo --tensor-parallel-size $TP", None),
        ("vllm serve org/demo --config server.yaml", None),
    ],
)
def test_launch_gpu_count_is_null_unless_the_line_declares_the_deployment(line, gpu_count):
    assert parse_launch_line(line).launch.gpu_count == gpu_count


@pytest.mark.parametrize(
    "line",
    [
        "Hint: run `python -m sglang.launch_server --tp 8` first",
        "Received request 1: prompt: 'explain vllm serve org/demo -tp 8'",
        "ERROR: vllm serve failed to start",
        "args: Namespace(epochs=3)",
    ],
)
def test_parse_launch_line_ignores_mentions(line):
    assert parse_launch_line(line) is None


def test_select_settings_names_a_hugging_face_dataset_by_its_path():
    command = parse_command(
        f"$ vllm bench serve --dataset-name hf --dataset-path org/chat --header key={SECRET} "
        "--hf-subset en --request-rate 2 --num-prompts many"
    )
    assert select_settings(parse_client_command(command), "vllm") == {
        "dataset_name": "chat/en",
        "request_rate": "2.0",
        "seed": "0",
    }


def test_result_gets_the_launch_that_was_up_at_its_time(workspace):
    first = build_launch_line(-100, tensor_parallel_size=2) + build_vllm_line(40)
    second = build_launch_line(500, tensor_parallel_size=4) + build_vllm_line(640)
    workspace.write_file("logs/server.log", "INFO vLLM API server version 0.9.1\n" + first + second)
    # Without statistics lines, only the access log shows that the server was up.
    quiet = build_launch_line(2000, pipeline_parallel_size=3) + build_access_lines(41)
    workspace.write_file("logs/quiet.log", quiet)
    for name, start_s in {"a": 0, "b": 600, "c": 1200, "d": 2400}.items():
        workspace.write_file(f"{name}.json", build_vllm_result(start_s) | {"num_prompts": 40})
    workspace.write_file("e.json", build_vllm_result(2500) | {"model_id": "org/other"})
    workspace.write_file("f.json", build_vllm_result(2600) | {"num_prompts": 90})
    workspace.ingest()
    assert [count for _, count in workspace.fetch_rows(GPU_COUNTS_SQL)] == [
        *(2, 4, None, 3, None, None)
    ]
    assert workspace.fetch_rows("""
        select labels['tp'], labels['host'], engine, engine_version from runs where gpu_count = 2
    """) == [("2", None, "vllm", "0.9.1")]
    assert workspace.fetch_scalar("select count(*) from runs") == 6


def test_undated_results_get_the_only_launch_of_their_directory_if_it_can_have_served_them(
    workspace,
):
    command = "vllm serve org/demo -tp 2\n"
    logs = {"only": command, "overwritten": command + build_access_lines(41)}
    logs["several"] = command + command.replace("2", "4")
    for index, (name, log) in enumerate(logs.items()):
        workspace.write_file(f"{name}/server.log", log)
        for offset in (0, 1):
            block = build_result_block(10 * index + offset + 10)
            workspace.write_file(f"{name}/{offset}.txt", VLLM_ARGUMENTS + block)
    workspace.ingest()
    assert [count for _, count in workspace.fetch_rows(GPU_COUNTS_SQL)] == [2, 2, *[None] * 4]


def test_undated_result_gets_the_launch_that_has_its_name(workspace):
    for name, size in {"a": 2, "a_spec": 4, "b": 8}.items():
        log = f"vllm serve org/demo -tp {size}\n" + build_access_lines(41) * (name == "b")
        workspace.write_file(f"{name}_server.log", log)
    names = ("a_bench", "a_conc8_run2", "a_fused", "a_spec_run1", "b_run1", "b_run2")
    for index, name in enumerate(names):
        workspace.write_file(f"{name}.txt", VLLM_ARGUMENTS + build_result_block(index + 10))
    workspace.ingest()
    assert [count for _, count in workspace.fetch_rows(GPU_COUNTS_SQL)] == [
        *(2, 2, None, 4, None, None)
    ]


def test_combined_log_supplies_the_launch_and_never_replaces_a_per_run_file(workspace):
    blocks = [build_result_block(duration_s) for duration_s in (20, 30, 40)]
    workspace.write_file(
        "logs/all.log",
        "".join(
            build_launch_line(300 * index, tensor_parallel_size=2**index)
            + VLLM_ARGUMENTS
            + build_vllm_line(300 * index + 100)
            + block
            for index, block in enumerate(blocks)
        ),
    )
    workspace.write_file("results/console.txt", blocks[0])
    workspace.write_file("results/saved.json", build_vllm_result(375, 30))
    workspace.ingest()
    assert workspace.fetch_rows(GPU_COUNTS_SQL) == [
        ("logs/all.log", 4),
        ("results/console.txt", 1),
        ("results/saved.json", 2),
    ]
    assert workspace.fetch_rows(
        "select distinct model, workload, request_count, started_at is null from runs"
    ) == [("org/demo", "random 500/100", 40, False)]
    assert workspace.fetch_scalar("select count(distinct run_id) from kv_snapshots") == 3


def test_result_block_gets_no_launch_if_the_order_of_the_log_is_ambiguous(workspace):
    first, second = (build_launch_line(0, port=size, tensor_parallel_size=size) for size in (2, 4))
    client = "vllm bench serve --model org/demo --port 2\n"
    workspace.write_file("a/two_servers.log", first + second + build_result_block(10))
    workspace.write_file("b/by_port.log", first + second + client + build_result_block(20))
    appended = build_result_block(30) + first + build_result_block(40) + second
    workspace.write_file("c/appended.log", appended)
    workspace.ingest()
    assert [count for _, count in workspace.fetch_rows(GPU_COUNTS_SQL)] == [None, 2, None, None]


def test_echoed_client_command_declares_the_workload_and_load(workspace):
    command = "vllm bench serve --model org/demo \\\n--random-input-len 500 --num-prompts {}\n"
    workspace.write_file("a.txt", command.format(40) + build_result_block(10))
    workspace.write_file("b.txt", command.format(10) + build_result_block(20))
    workspace.ingest()
    assert workspace.fetch_rows("select model, workload, request_count from runs order by 1") == [
        ("org/demo", "random 500/128", 40),
        (None, "~500/100", None),
    ]


def test_gpu_count_is_null_if_more_requests_were_decoding_than_the_server_holds(workspace):
    server = {"model_path": "org/demo", "tp_size": 2, "max_running_requests": 10}
    for name, tokens_per_s in {"direct_c8": 500, "gateway_c8": 501, "gateway_c64": 2000}.items():
        result = build_vllm_result() | {"output_throughput": tokens_per_s, "mean_tpot_ms": 20}
        result |= {"total_output_tokens_retokenized": 4000, "server_info": server}
        workspace.write_file(f"{name}.jsonl", [result])
    workspace.ingest()
    assert workspace.fetch_rows("""
        select path, gpu_count, run_id in (
            select run_id from run_checks where "check" = 'exceeds_server'
        )
        from runs join sources using (source_id) order by all
    """) == [
        ("direct_c8.jsonl", 2, False),
        ("gateway_c64.jsonl", None, True),
        ("gateway_c8.jsonl", None, False),
    ]
