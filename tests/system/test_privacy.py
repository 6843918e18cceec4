"""Secrets and prompts in any field of a serving format never reach the output."""

import csv
import io
import json
import os
import re

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from pipeline.store.integrity import compute_file_checksum
from pipeline.store.manifest import read_manifest
from tests.store.test_format_compatibility import install_store
from tests.support import guidellm_builders
from tests.support.guidellm_builders import SECRET
from tests.support.log_builders import build_result_block, build_vllm_result
from tests.support.mb5_builders import make_request, make_snapshot, make_summary
from tests.support.serving_builders import (
    START_NS,
    make_aiperf_request,
    make_aiperf_summary,
    make_inferencex_result,
    make_load_run,
    make_sglang_result,
    make_traced_request,
    make_vllm_result,
)
from tests.support.workspace import PROJECT

TOKEN, OTHER_TOKEN = (f"ghp_{letter}{'Synthetic0' * 4}" for letter in "AB")
PROMPT = "Tell me about xylophones"
URL = f"http://me:{SECRET}@gpu1:8000/v1?api_key={SECRET}"
ERROR = f"ClientResponseError: 401 for {URL} with Bearer {SECRET}: {PROMPT}"
SETTINGS = {
    "api_key": SECRET,
    "base_url": URL,
    "headers": {"Authorization": f"Bearer {SECRET}", "X-Team": SECRET},
    "header": [f"X-Team={SECRET}"],
    "extra_headers": {"X-Team": SECRET},
    "extra_body": {"messages": [{"content": PROMPT}]},
    "env": {"ANY_NAME": SECRET},
    "cli_command": f"bench --api-key {SECRET} --url {URL}",
    "api_key_prod": SECRET,
    "prompt": PROMPT,
    "system_prompt": PROMPT,
    "messages": [{"role": "user", "content": PROMPT}],
}
MAPPING = """
[[mappings]]
name = "custom"
table = "requests"
columns.latency_s = { column = "latency", unit = "s" }
columns.error_kind = "error"
"""


def make_lines(record, key, *others):
    """Return `record`, `others` and two invalid lines: a secret at `key`, and a truncated line."""
    record = record | SETTINGS
    return [record, *others, record | {key: f"{SECRET} {PROMPT}"}, json.dumps(record)[:-3]]


def write_documents(workspace):
    texts = {"generated_texts": [PROMPT] * 4, "errors": ["", "", "", ERROR]}
    texts["failed_requests"] = [{"index": 3, "error": ERROR}]
    result = make_vllm_result(failed=1, model_id=URL, **texts, **SETTINGS)
    invalid_result = result | {"ttfts": [0.1, PROMPT, 0.6, 0.0], "duration": 3}
    workspace.write_file("vllm.json", make_lines(result, "duration", invalid_result))
    workspace.write_file("vllm/run=1.failure.json", {"error_type": "OSError", "error": ERROR})
    server = SETTINGS | {"model_path": URL, "admin_api_key": SECRET}
    result = make_sglang_result(server_info=server, generated_texts=[PROMPT] * 3)
    workspace.write_file("sglang.jsonl", make_lines(result, "duration"))
    result = make_inferencex_result(make_vllm_result()) | {
        "model": URL,
        "image": f"https://me:{SECRET}@host/vllm:v1",
    }
    workspace.write_file("agg.json", make_lines(result, "conc"))

    failed = guidellm_builders.make_guidellm_request(
        1, info={"error": ERROR}, request_args=PROMPT, output=PROMPT
    )
    requests = {"errored": [failed], "successful": [failed | {"output_tokens": PROMPT}]}
    report = guidellm_builders.make_report(
        guidellm_builders.make_load_point(requests=requests), data=PROMPT
    )
    report["config"] = {"metadata": {"labels": SETTINGS}}
    workspace.write_file("guidellm.json", report)
    workspace.write_file("guidellm.yaml", yaml.safe_dump(report))
    workspace.write_file(
        "truncated_guidellm.yaml", yaml.safe_dump(report) + f'x: {{"{SECRET}": [{PROMPT}'
    )
    legacy_benchmark = {
        "results": [{"request": {"prompt": PROMPT}, "output": PROMPT, "decode_times": {}}]
    }
    legacy_benchmark["errors"] = [{"message": ERROR}]
    args = {"target": URL, "data": PROMPT}
    workspace.write_file(
        "guidellm_0.1.json", {"benchmarks": [{"args": args, "benchmarks": [legacy_benchmark]}]}
    )
    detail = guidellm_builders.make_gpustack_detail(state_message=ERROR, description=PROMPT)
    workspace.write_file("gpustack.json", make_lines(detail, "request_rate"))
    workspace.write_file("gpustack.yaml", yaml.safe_dump({"benchmarks": [detail]}))


def write_lines(workspace):
    failed = make_aiperf_request(1) | {"error": {"code": 401, "type": ERROR, "message": ERROR}}
    workspace.write_file(
        "aiperf/profile_export.jsonl", make_lines(make_aiperf_request(0), "metrics", failed)
    )
    endpoint = SETTINGS | {"urls": [URL], "model_names": [URL]}
    config = SETTINGS | {"endpoint": endpoint, "input": {"file": URL, "prefix_prompt": PROMPT}}
    result = make_aiperf_summary(input_config=config, error_summary=[ERROR])
    workspace.write_file("aiperf/profile_export_aiperf.json", result)
    workspace.write_file("aiperf/inputs.json", {"data": [{"payloads": [SETTINGS]}]})
    gauge = {"vllm:kv_cache_usage_perc": [{"labels": {"model_name": URL}, "value": 0.5}]}
    scrape = {"endpoint_url": URL, "timestamp_ns": START_NS, "metrics": gauge}
    workspace.write_file("aiperf/server_metrics_export.jsonl", make_lines(scrape, "timestamp_ns"))

    failed = make_request(1, error=ERROR)
    workspace.write_file(
        "replay/replay_metrics.jsonl", make_lines(make_request(endpoint_url=URL), "ttft_s", failed)
    )
    workspace.write_file("replay/replay_metrics.summary.json", make_summary() | SETTINGS)
    workspace.write_file(
        "replay/kv.jsonl", make_lines(make_snapshot(0, 1) | {"running": [PROMPT]}, "used_blocks")
    )
    failed = make_traced_request(0, 1, ERROR)
    workspace.write_file("traced.jsonl", make_lines(make_traced_request(0, 1), "span_time", failed))
    start, row, *rest = make_load_run({}, url=URL, **SETTINGS)
    workspace.write_file("load.jsonl", [start, *rest, *make_lines(row, "took_s")])
    workspace.write_settings(MAPPING)
    workspace.write_file(
        "custom.csv", f"latency,error,prompt\n1,,{PROMPT}\n1,{ERROR},\n{SECRET},,\n{PROMPT}\n"
    )
    header = "relative_time_sec,ttft_ms,latency_ms,input_num_tokens,output_num_tokens,prompt"
    workspace.write_file(
        "a_client_metrics.csv", f"{header}\n0,1,2,3,4,{PROMPT}\n0,{SECRET},2,3,4,\n"
    )
    workspace.write_file("unknown.json", json.dumps(SETTINGS)[:-3])


def read_as_text(path):
    if path.suffix == ".parquet":
        return f"{pq.read_table(path).to_pydict()}{pq.read_metadata(path).metadata}"
    return path.read_bytes().decode("latin-1")


def read_output_files(workspace):
    directories = workspace.store, workspace.directory / "reports"
    paths = [path for directory in directories for path in directory.rglob("*")]
    return {str(path): path.name + read_as_text(path) for path in paths if path.is_file()}


def find_token_leaks(texts):
    pattern = re.compile("synthetic0synthetic0|xylophone", re.IGNORECASE)
    matches = {name: pattern.search(text) for name, text in texts.items()}
    return {name: m.string[max(0, m.start() - 80) : m.end()] for name, m in matches.items() if m}


def test_secrets_and_prompts_are_absent_from_store_messages_and_report(workspace):
    write_documents(workspace)
    write_lines(workspace)
    workspace.write_file(f"{TOKEN}/a.json", make_vllm_result(note=TOKEN))
    results = {
        command: workspace.run_command(command) for command in ("ingest", "status", "report")
    }
    assert results["report"].status == 0
    assert {name for (name,) in workspace.fetch_rows("select distinct format from sources")} >= {
        *("vllm", "sglang", "inferencex", "guidellm", "gpustack", "trace_replayer", "custom"),
        *("aiperf_requests", "aiperf_summary", "aiperf_scrapes", "built_in_mappings"),
        *("replay_rows", "replay_summary", "kv_snapshots", "load_results"),
    }
    assert workspace.fetch_rows("select path from sources where status = 'failed' order by 1") == [
        ("truncated_guidellm.yaml",),
    ]

    texts = read_output_files(workspace)
    texts |= {command: result.out + result.err for command, result in results.items()}
    assert "ClientResponseError" in "".join(texts.values())
    assert find_token_leaks(texts) == {}
    private_pattern = re.compile(f".{{0,60}}(?:{SECRET}|xylophone)", re.IGNORECASE)
    leaks = {name: private_pattern.findall(text) for name, text in texts.items()}
    assert {name: matches for name, matches in leaks.items() if matches} == {}


def append_token(value):
    """Append `TOKEN` to every string in a JSON value."""
    if isinstance(value, dict):
        return {key: append_token(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(append_token, value))
    is_text = isinstance(value, str) and re.search("[A-Za-z]{2}", value) and value not in KEYWORDS
    return f"{value} {TOKEN}" if is_text else value


# Readers reject a record that has another value in these enumerated fields.
KEYWORDS = ("inf", "indexing", "query", "profiling", "warmup", "ms", "tokens")


def insert_tokens(path):
    """Return the content of a raw file with `TOKEN` in each of its text fields."""
    if path.suffix not in (".csv", ".json", ".jsonl"):
        return path.read_bytes()
    text = path.read_text(encoding="utf-8-sig")
    if path.suffix == ".csv":
        header, *rows = csv.reader(io.StringIO(text))
        output = io.StringIO()
        csv.writer(output).writerows([header, *append_token(rows)])
        return output.getvalue()
    if path.suffix == ".jsonl":
        return list(map(insert_tokens_in_json, text.splitlines()))
    return insert_tokens_in_json(text)


def insert_tokens_in_json(text):
    try:
        return json.dumps(append_token(json.loads(text)))
    except ValueError:
        return text


def test_tokens_in_every_text_field_and_path_are_redacted(workspace):
    fixtures = PROJECT / "tests/fixtures/raw"
    for path in filter(os.path.isfile, fixtures.rglob("*")):
        name = path.relative_to(fixtures)
        workspace.write_file(f"in_paths/{TOKEN}/{name}", path.read_bytes())
        workspace.write_file(f"in_fields/{name}", insert_tokens(path))
    workspace.write_file(f"{TOKEN}.json", json.dumps(make_vllm_result())[:-9])
    workspace.write_file(f"{TOKEN}.log", "text")
    workspace.write_settings('[[paths]]\nmatch = "in_paths/ghp_{suffix}/**"\n')
    commands = (["ingest"], ["status", "--all"], ["ingest", TOKEN], ["check", TOKEN])
    results = [workspace.run_command(*command) for command in commands]
    assert [result.status for result in results] == [1, 0, 1, 2]
    assert "***.json: " in results[0].err
    assert workspace.fetch_rows(
        "select distinct labels['suffix'] from sources where path like 'in_paths/***/%'"
    ) == [("***",)]
    texts = read_output_files(workspace) | {"console": str(results)}
    assert find_token_leaks(texts) == {}


def test_runs_with_different_secrets_are_not_pooled(workspace):
    variants = {
        "label": [{"api_key_prod": "one"}, {"api_key_prod": "two"}],
        "same": [{"api_key_prod": "one", "duration": duration} for duration in (8, 9)],
        "model": [{"model_id": f"m-{token}"} for token in (TOKEN, OTHER_TOKEN)],
        "routing": [{"routing_key": "session"}, {"routing_key": "random"}],
    }
    for name, results in variants.items():
        for rep, values in enumerate(results):
            workspace.write_file(f"{name}/rep{rep}/result.json", make_vllm_result(**values))
    for index, token in enumerate((TOKEN, OTHER_TOKEN)):
        workspace.write_file(f"path/{token}/result.json", make_vllm_result(duration=20 + index))
    workspace.ingest()
    counts = workspace.fetch_rows("""
        select regexp_extract(config, '^[a-z]+'), count(distinct config), count(*)
        from runs group by all order by all
    """)
    assert counts == [
        *(("label", 2, 2), ("model", 2, 2), ("path", 2, 2)),
        *(("routing", 2, 2), ("same", 1, 2)),
    ]
    assert workspace.fetch_scalar("select max(labels['routing_key']) from runs") == "session"


def test_ingest_tracks_files_with_redacted_paths(workspace, monkeypatch):
    paths = [
        workspace.write_file(f"a/{token}/result.json", make_vllm_result(duration=20 + index))
        for index, token in enumerate((TOKEN, OTHER_TOKEN))
    ]
    first = workspace.ingest()
    second = workspace.ingest()
    assert (first.read, second.read, second.version) == (2, 0, first.version)
    paths[0].write_text(json.dumps(make_vllm_result(duration=300)))
    assert workspace.ingest().read == 1
    run_ids = workspace.fetch_rows("select run_id from runs order by 1")

    def deny_directory(list_directory):
        def list_permitted_directory(path):
            if str(path).endswith("raw/a"):
                raise PermissionError(13, "Permission denied")
            return list_directory(path)

        return list_permitted_directory

    for name in ("scandir", "listdir"):
        monkeypatch.setattr(os, name, deny_directory(getattr(os, name)))
    assert workspace.ingest().failed
    monkeypatch.undo()
    assert workspace.fetch_rows("select run_id from runs order by 1") == run_ids
    assert set(workspace.fetch_rows("select path from sources")) == {("a",), ("a/***/result.json",)}


def insert_tokens_in_format_1_store(workspace):
    """Add the secrets that format 1 stored to the labels, paths and text columns of a store."""
    directory = workspace.store / "_versions/000001"
    manifest = read_manifest(directory)
    labels = [("github_pat", TOKEN), ("failed_requests", json.dumps([{"error": PROMPT}]))]
    for path in directory.glob("*/*.parquet"):
        table = pq.read_table(path)
        rows = table.to_pylist()
        for row in rows:
            for name in row.keys() & {"path", "reason", "config", "capture", "instance"}:
                row[name] = row[name] and f"{TOKEN}/{row[name]}"
            if "labels" in row and "run_id" in row:
                row["labels"] = (row["labels"] or []) + labels
        pq.write_table(pa.Table.from_pylist(rows, table.schema), path)
        part = manifest.parts[int(path.stem.partition("-")[2])]
        part.files[path.parent.name] = compute_file_checksum(path)
    for root in manifest.roots:
        root.files = {f"{TOKEN}/{path}": record for path, record in root.files.items()}
    (directory / "manifest.json").write_bytes(msgspec.json.encode(manifest))


def test_migration_redacts_format_1(workspace):
    expected = install_store(workspace, 1)
    insert_tokens_in_format_1_store(workspace)
    assert len(find_token_leaks(read_output_files(workspace))) > 5
    tables = workspace.fetch_tables()
    assert find_token_leaks({name: str(rows) for name, rows in tables.items()}) == {}
    assert {name: len(tables[name]) + 1 for name in expected} == {
        name: len(rows) for name, rows in expected.items()
    }
    assert "migrated" in workspace.run_command("ingest").err
    assert find_token_leaks(read_output_files(workspace)) == {}
    assert workspace.fetch_tables() == tables


def test_secrets_in_launch_lines_and_run_tables_are_not_stored(workspace):
    token = "hf_" + "Ab1" * 12
    server = (
        f"HF_TOKEN={SECRET} vllm serve https://user:{SECRET}@host/demo --api-key a {SECRET} -tp 2 "
        f"--speculative-config.model {token} --dtype {token} --chat-template '{SECRET}'"
    )
    client = (
        f"vllm bench serve --header Authorization={SECRET} --base-url http://u:{SECRET}@host:1 "
        f"--dataset-name hf --dataset-path org/chat?key={SECRET} --tokenizer {token}"
    )
    printed_lines = [
        "non-default args: " + str({"api_key": [SECRET], "speculative_config": {"model": token}}),
        f"server_args=ServerArgs(model_path='{token}', api_key='{SECRET}', tp_size=2)",
    ]
    for index, line in enumerate([server, *printed_lines]):
        workspace.write_file(f"{index}/job.log", [line, client, build_result_block(10 + index)])
    workspace.write_file("3/a.json", build_vllm_result())
    workspace.write_file(
        "runs.csv", f"file,server_command,command,notes\n3/a.json,{server},{client},{SECRET}\n"
    )
    workspace.ingest()
    assert workspace.fetch_rows("select gpu_count from runs order by 1") == [(1,), *[(2,)] * 3]
    stored_text = "".join(map(read_as_text, workspace.store.glob("_current/*/*.parquet")))
    assert "speculative_model" in stored_text
    assert SECRET not in stored_text
    assert token not in stored_text
