"""Console result blocks and server statistics in logs."""

import random

import pytest

from pipeline.readers.parsing.line_blocks import BLOCK_BYTES
from tests.support.log_builders import (
    SECRET,
    SGLANG_ARGUMENTS,
    VLLM_ARGUMENTS,
    build_access_lines,
    build_launch_line,
    build_result_block,
    build_sglang_line,
    build_vllm_line,
    build_vllm_result,
)

SGLANG_START_LINE = "[2024-05-27 07:59:00 TP0] max_total_num_tokens=1000, context_len=4096\n"
VLLM_START_LINE = "INFO 05-27 07:59:00 [kv_cache_utils.py:1] GPU KV cache size: 85,888 tokens\n"
PEAKS_SQL = "select wall_clock_s, peak_pool_frac from run_summary order by all"


def test_result_block_is_read_at_any_offset_with_its_arguments(workspace):
    # The banner starts 10 bytes before the end of the first block that is read.
    padding = "unrelated\n" * ((BLOCK_BYTES - len(VLLM_ARGUMENTS)) // 10 - 1)
    workspace.write_file("a/client.log", VLLM_ARGUMENTS + padding + build_result_block())
    sglang_log = SGLANG_ARGUMENTS + build_result_block(25, is_sglang=True)
    workspace.write_file("b/client.txt", sglang_log.replace("\n", "\r"))
    workspace.write_file("README.md", build_result_block(10))
    workspace.write_file("unrelated.log", padding * 2)
    workspace.ingest()
    assert workspace.fetch_rows("""
        select tool, model, workload, concurrency, n_requests, n_success, requests_per_s,
            round(ttft_mean_s, 6), tpot_p50_s, latency_mean_s, started_at is null
        from run_summary order by tool
    """) == [
        ("sglang", "org/demo", "sharegpt", None, 42, 40, 1.6, 0.12046, 0.02, 2.1, True),
        ("vllm", "org/demo", "random 500/100", 8, 40, 40, 0.8, 0.12046, 0.02, 2.1, True),
    ]
    assert workspace.fetch_rows("select path from sources where status = 'skipped' order by 1") == [
        ("README.md",),
        ("unrelated.log",),
    ]
    assert SECRET not in str(workspace.fetch_tables())


def test_json_result_replaces_its_block_until_it_is_deleted(workspace):
    workspace.write_file("logs/first.log", VLLM_ARGUMENTS + build_result_block())
    workspace.write_file("logs/job.log", build_result_block() + build_result_block(ttft_ms=130))
    result_path = workspace.write_file("results/first.json", build_vllm_result())
    sql = """
        select path, round(1000 * ttft_mean_s, 3) from run_summary join sources using (source_id)
        order by 2
    """
    workspace.ingest()
    assert workspace.fetch_rows(sql) == [("results/first.json", 120.456), ("logs/job.log", 130)]
    result_path.unlink()
    workspace.ingest()
    assert workspace.fetch_rows(sql) == [("logs/first.log", 120.46), ("logs/job.log", 130)]


def test_server_log_without_result_gives_snapshots_and_no_dead_instance(workspace):
    queues = "#prealloc-req: 2, #transfer-req: 4, #retracted-req: 9, "
    hybrid_line = build_sglang_line(0, rank=2, extra_fields="mamba usage: 0.95, ")
    lines = [SGLANG_START_LINE, build_sglang_line(0, rank=1, extra_fields=queues)]
    lines += [hybrid_line.replace("#token", "#full token").replace("token u", "full token u")]
    lines += [build_sglang_line(elapsed_s, 900) for elapsed_s in range(20, 60)]
    workspace.write_file("a/sglang.log", "".join(lines))
    legacy_line = build_vllm_line(10, 50).replace("Waiting: 3", "Swapped: 1 reqs, Pending: 5")
    workspace.write_file("b/vllm.log", VLLM_START_LINE + build_vllm_line(0) + legacy_line)
    workspace.ingest()
    assert workspace.fetch_rows("""
        select instance, role, used_blocks, total_blocks, used_frac, running, waiting
        from kv_snapshots where line <= 3 order by instance, line
    """) == [
        ("a/sglang#1", "decode", 254, 1000, 0.254, 14, 9),
        ("a/sglang#2", None, 254, 1000, 0.254, 14, 3),
        ("b/vllm:7#0", None, None, 85_888, 0.25, 14, 3),
        ("b/vllm:7#0", None, None, 85_888, 0.5, 14, 6),
    ]
    assert workspace.fetch_rows('select distinct "check" from run_checks') == [("snapshots_alone",)]
    assert workspace.fetch_scalar("select count(left_clock_s) from kv_instances") == 0


@pytest.mark.parametrize("settings", ["", 'timezone = "Asia/Tokyo"'])
def test_vllm_log_is_assigned_by_local_time_in_the_year_of_the_results(workspace, settings):
    workspace.write_settings(settings)
    lines = [build_vllm_line(elapsed_s, 20) for elapsed_s in range(8, 50, 10)]
    lines += [build_vllm_line(elapsed_s, 90) for elapsed_s in range(608, 640, 10)]
    workspace.write_file("server.log", "".join(lines))
    workspace.write_file("light.json", build_vllm_result(0, 50))
    workspace.write_file("heavy.json", build_vllm_result(600, 45))
    workspace.write_file("next_day.json", build_vllm_result(86_400, 60))
    workspace.ingest()
    assert workspace.fetch_rows(PEAKS_SQL) == [(45, 0.9), (50, 0.2), (60, None)]
    assert workspace.fetch_rows("""
        select distinct min(epoch(sampled_at - started_at)), min(clock_s - epoch(started_at))
        from kv_snapshots join runs using (run_id) group by run_id
    """) == [(8, 8)]


def test_blocks_get_the_snapshots_before_them_unless_logs_were_concatenated(workspace):
    light = "".join(build_sglang_line(elapsed_s, 100) for elapsed_s in range(20))
    heavy = "".join(build_sglang_line(elapsed_s, 800) for elapsed_s in range(100, 130))
    blocks = [build_result_block(duration_s, is_sglang=True) for duration_s in (20, 30)]
    workspace.write_file("job.log", light + blocks[0] + heavy + blocks[1])
    # The result has no time of its own.
    result = build_vllm_result(0, 30.001) | {"total_output_tokens_retokenized": 4000}
    workspace.write_file("results/heavy.jsonl", [result])
    workspace.ingest()
    assert workspace.fetch_rows(PEAKS_SQL) == [(20, 0.1), (30.001, 0.8)]
    workspace.write_file("job.log", light + heavy + blocks[0] + blocks[1])
    workspace.ingest()
    assert workspace.fetch_rows(PEAKS_SQL) == [(20, None), (30.001, None), (None, 0.8)]


def test_logs_with_equal_stems_are_separate_instances(workspace):
    workspace.write_file("run.json", build_vllm_result())
    for index, name in enumerate(["a/server.log.1", "a/server.log.2", "b/server.log.1"]):
        workspace.write_file(name, build_sglang_line(10, index) + build_sglang_line(40))
    workspace.ingest()
    assert workspace.fetch_rows("select count(*), count(distinct run_id) from kv_instances") == [
        (3, 1)
    ]


def test_scrape_recording_takes_precedence_over_log(workspace):
    workspace.write_file("run.json", build_vllm_result())
    workspace.write_file("server.log", build_vllm_line(10) + build_vllm_line(20))
    workspace.write_file("kv.jsonl", [{"t_unix": 1716796810, "instance": "a", "used_frac": 0.3}])
    workspace.ingest()
    assert workspace.fetch_rows("""
        select distinct instance from kv_snapshots join runs using (run_id) where tool = 'vllm'
    """) == [("a",)]


def test_corrupt_logs_give_correct_rows_or_rejects(workspace):
    generator = random.Random(14)
    for index in range(150):
        build_line = generator.choice([build_vllm_line, build_sglang_line])
        block = build_result_block(is_sglang=build_line is build_sglang_line)
        data = (build_line(0) + build_line(1) + block).encode()
        offset = generator.randrange(len(data))
        suffix = generator.choice(
            [b"", b"\xff\x00" + data[offset + 1 :], b"?" + data[offset + 1 :], data]
        )
        workspace.write_file(f"{index}/job.log", data[:offset] + suffix)
    workspace.ingest()
    assert workspace.fetch_rows("select path from sources where status = 'failed'") == []
    assert workspace.fetch_scalar("select count(*) from rejects") > 30
    assert workspace.fetch_rows("""
        select distinct round(used_frac, 2), running, coalesce(waiting, 3) from kv_snapshots
    """) == [(0.25, 14, 3)]
    assert workspace.fetch_rows("""
        select distinct n_success, wall_clock_s, coalesce(round(ttft_mean_s, 5), 0.12046)
        from run_summary where tool != 'server_log'
    """) == [(40, 50, 0.12046)]


def test_log_goes_to_one_of_concurrent_runs_only_with_evidence(workspace):
    def write_machine(result_path, log_path, start_s, usage_percent, request_count, received_count):
        result = build_vllm_result(start_s, 50 + usage_percent / 100)
        workspace.write_file(result_path, result | {"num_prompts": request_count})
        launch = build_launch_line(start_s - 100, tensor_parallel_size=usage_percent)
        lines = [build_vllm_line(start_s + offset_s, usage_percent) for offset_s in (10, 40)]
        workspace.write_file(log_path, launch + build_access_lines(received_count) + "".join(lines))

    write_machine("east-gpu/c4.json", "east-gpu_server.log", 0, 10, 40, 0)
    write_machine("west-gpu/c4.json", "west-gpu_server.log", 0, 20, 40, 0)
    write_machine("few.json", "one.log", 1000, 30, 40, 41)
    write_machine("many.json", "two.log", 1000, 40, 80, 81)
    write_machine("a.json", "three.log", 2000, 50, 40, 41)
    write_machine("b.json", "four.log", 2000, 60, 40, 41)
    # Two clients of one server.
    write_machine("c.json", "five.log", 3000, 70, 40, 82)
    workspace.write_file("d.json", build_vllm_result(3000, 50.8) | {"num_prompts": 40})
    workspace.ingest()
    assert workspace.fetch_rows("""
        select round(100 * peak_pool_frac), gpu_count from run_summary where tool = 'vllm'
        order by wall_clock_s
    """) == [(10, 10), (20, 20), (30, 30), (40, 40), (None, None), (None, None), (70, 70), (70, 70)]
    assert workspace.fetch_scalar("select count(*) from runs where tool = 'server_log'") == 2
