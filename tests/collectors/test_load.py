import itertools
import json
import os
import signal
import threading
import time

import psutil
import pytest

from pipeline.collectors.systemone.load_metrics import compute_request_metrics
from pipeline.collectors.systemone.load_worker import RequestRecord
from tests.support.fake_systemone_server import RESPONSE, serve_in_background

QUESTIONS = {"a": {"type": "noul", "instructions": "a private question"}}


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("TYPESAFE_API_KEY", raising=False)
    with serve_in_background() as server:
        yield server


def run_load(workspace, url, levels, request_count, *arguments):
    result = workspace.run_command(
        "load", url, "--levels", levels, "--n", request_count, "--procs", 1, *arguments
    )
    assert not workspace.ingest().rejects
    return result


def fetch_metric_values(workspace, metric):
    sql = f"""
        select value from runs left join (from reported_metrics where metric = '{metric}')
        using (run_id) order by started_at
    """
    return [value for (value,) in workspace.fetch_rows(sql)]


def test_load_records_one_run_per_level_and_reuses_connections(workspace, server):
    result = run_load(workspace, server.url, "1,5", 23, "--procs", 2)

    assert result.status == 0
    assert workspace.fetch_rows("""
        select tool, model, config, concurrency, n_requests, n_success, mean_input_tokens
        from run_summary order by concurrency
    """) == [
        ("load", "synthetic-1.0", f"load/127.0.0.1_{server.server_port}", clients, 23, 23, 120)
        for clients in (1, 5)
    ]
    assert (
        workspace.fetch_scalar("select count(*) from requests")
        == len(server.requests)
        == 2 * 23 + 2 * (1 + 5)
    )
    assert len({address for address, *_ in server.requests}) == 1 + 5
    assert fetch_metric_values(workspace, "input_tokens_per_question") == [60, 60]
    rate, questions = (
        fetch_metric_values(workspace, "requests_per_s")[1],
        fetch_metric_values(workspace, "questions_per_s")[1],
    )
    assert questions == pytest.approx(2 * rate)
    assert f"{rate:.2f} req/s" in result.out.splitlines()[1]
    for reported, computed in workspace.fetch_rows("""
        select reported.latency_p90_s, computed.latency_p90_s
        from reported_figures as reported join recomputed_figures as computed using (run_id)
    """):
        assert reported == pytest.approx(computed)


def test_request_rate_equals_client_count_divided_by_latency():
    rounds = [
        RequestRecord("r", 0.2 * (index // 256), 0.2, "200", answered=2) for index in range(2000)
    ]
    assert compute_request_metrics(rounds, 256)["requests_per_s"] == pytest.approx(1280)


def test_request_rate_is_not_inflated_by_clients_blocked_in_warmup():
    one_client = [
        RequestRecord("r", 0.01 * index, 0.01, "200", answered=2) for index in range(1000)
    ]
    assert compute_request_metrics(one_client, 256)["requests_per_s"] == pytest.approx(
        100, rel=0.002
    )


def test_load_excludes_warmup_and_keeps_concurrency_constant(workspace, server):
    barrier, request_counter = threading.Barrier(4, timeout=60), itertools.count()

    def handle_post(body):
        barrier.wait()
        time.sleep(0.3 if next(request_counter) < 4 else 0.01)
        return 200, RESPONSE

    server.handle_post = handle_post
    run_load(workspace, server.url, "4", 12)

    [(spent_s, span_s, first_s)] = workspace.fetch_rows("""
        select sum(latency_s) / 4, max(clock_s) - min(clock_s), min(clock_s)
        from requests where not is_warmup
    """)
    assert fetch_metric_values(workspace, "requests_per_s") == [
        pytest.approx(12 / max(spent_s, span_s))
    ]
    slow_count_sql = (
        f"select count(*) from requests where latency_s >= 0.3 and clock_s < {first_s - 0.29}"
    )
    assert workspace.fetch_scalar(f"{slow_count_sql} and is_warmup") >= 1
    assert workspace.fetch_scalar(f"{slow_count_sql} and not is_warmup") == 0


def test_load_starts_measuring_after_last_client_group_starts(workspace, server):
    run_load(workspace, server.url, "64", 10)
    first_s = "select min(clock_s) - epoch(min(runs.started_at)) from measured_requests, runs"
    assert workspace.fetch_scalar(first_s) >= 7 * 0.004
    assert workspace.fetch_scalar("select count(*) from measured_requests") == 10


def test_load_fails_with_zero_throughput_when_all_responses_are_429(workspace, server):
    server.handle_post = lambda body: (429, {})
    result = run_load(workspace, server.url, "2", 10)

    assert result.status == 1
    assert " 0.00 req/s" in result.out and "{429: 10}" in result.out
    assert len(server.requests) == 10 + 2 * 2
    assert workspace.fetch_rows("select requests_per_s, latency_p50_s from run_summary") == [
        (0, None)
    ]


def test_load_keeps_previous_model_when_level_has_no_response(workspace, server):
    server.handle_post = lambda body: (200, RESPONSE) if len(server.requests) < 4 else (429, {})
    run_load(workspace, server.url, "1,2", 2)
    assert workspace.fetch_rows(
        "select model, n_success from run_summary order by concurrency"
    ) == [
        ("synthetic-1.0", 2),
        ("synthetic-1.0", 0),
    ]


def test_load_counts_failures_by_type_without_retrying_or_measuring_them(workspace, server):
    failures = [(503, {}), (307, {}), (200, b"<html>"), (200, {"answers": {}}), (None, None)]
    responses = iter([(200, RESPONSE), *failures, (200, RESPONSE), "hang", (200, RESPONSE)])

    def handle_post(body):
        response = next(responses)
        return server.shutdown_event.wait() and (None, None) if response == "hang" else response

    server.handle_post = handle_post
    result = run_load(workspace, server.url, "1", 7, "--timeout", 1.5)

    assert result.status == 0
    assert len(server.requests) == 9
    assert (
        "{InvalidReply: 2, 503: 1, 307: 1, ServerDisconnectedError: 1, 200: 1, TimeoutError: 1}"
    ) in result.out
    [run] = workspace.fetch_dicts("from run_summary")
    assert run["requests_per_s"] == pytest.approx(1 / run["wall_clock_s"])
    assert run["latency_p99_s"] == workspace.fetch_scalar("select latency_s from measured_requests")


def test_batching_metrics_are_null_unless_both_health_samples_are_valid(workspace, server):
    def make_health_response(calls, busy_key="gpu_s"):
        return 200, {"batching": {"calls": calls, "rows": 3 * calls, busy_key: calls / 1e4}}

    levels = [
        (make_health_response(1000), make_health_response(1010)),
        (make_health_response(1000, "busy_s"), make_health_response(1010, "busy_s")),
        ((500, {}), make_health_response(1e6)),
        (
            make_health_response(1000),
            (None, None),
            (None, None),
        ),  # aiohttp retries a dropped GET once.
        (make_health_response(1000), make_health_response(5)),
        ((200, {"status": "ok"}), (200, b"ok")),
    ]
    health_responses = (response for level in levels for response in level)
    server.handle_health = lambda: next(health_responses)
    result = run_load(workspace, server.url, "1,1,1,1,1,1", 2)

    assert fetch_metric_values(workspace, "rows_per_forward") == [3, 3, None, None, None, None]
    busy_fractions = fetch_metric_values(workspace, "forward_busy_frac")
    assert min(busy_fractions[:2]) > 0 and busy_fractions[2:] == [None] * 4
    assert result.out.count("rows/forward     -  in forward   - %") == 4


def test_load_flags_client_saturation(workspace, server):
    # This response is much more expensive to parse than to send.
    large_response = json.dumps({"answers": dict.fromkeys(map(str, range(100_000)), 1)}).encode()
    server.handle_post = lambda body: (200, large_response)
    result = workspace.run_command("load", server.url, "--levels", 8, "--n", 8, "--procs", 1)
    assert "saturated" in result.err

    server.handle_post = lambda body: time.sleep(0.2) or (200, RESPONSE)
    assert "saturated" not in run_load(workspace, server.url, "1", 1).err
    flags = workspace.fetch_rows("select labels['client_saturated'] from runs order by started_at")
    assert flags == [("true",), (None,)]


def test_load_sends_cases_and_api_key_without_storing_them(workspace, server, monkeypatch):
    monkeypatch.setenv("TYPESAFE_API_KEY", "private-key\n")
    cases = [{"state": f"private state {index}", "questions": QUESTIONS} for index in range(5)]
    path = workspace.write_file("../tickets.jsonl", cases)
    result = run_load(workspace, f"{server.url}/v1/", "1", 3, "--cases", path, "--model", "m")

    assert [body["state"][-1] for *_, body in server.requests] == list("30124")
    sent = {
        (request_path, headers["Authorization"], body["model"])
        for _, request_path, headers, body in server.requests
    }
    assert sent == {("/v1/systemone", "Bearer private-key", "m")}
    [file] = workspace.raw.rglob("*.jsonl")
    assert "private" not in file.read_text() + result.out + result.err
    assert workspace.fetch_scalar("select workload from runs").startswith("tickets ")


def test_load_sends_url_credentials_without_storing_them(workspace, server):
    server.handle_post = lambda body: (401, {"detail": "private"})
    result = run_load(
        workspace, server.url.replace("//", "//private:private@") + "?k=private", "1", 1
    )

    _, path, headers, _ = server.requests[0]
    assert path == "/v1/systemone?k=private" and headers["Authorization"].startswith("Basic ")
    [file] = workspace.raw.rglob("*.jsonl")
    assert "private" not in f"{file}{file.read_text()}{result.out}{result.err}"


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_load_keeps_requests_and_terminates_workers_on_signal(workspace, server, signal_number):
    request_counter = itertools.count()
    server.handle_post = lambda body: (
        (200, RESPONSE) if next(request_counter) < 6 else (server.shutdown_event.wait(), {})
    )
    arguments = (
        "load",
        server.url,
        "--levels",
        "1,2",
        "--procs",
        2,
        "--output",
        "data/raw/a.jsonl",
    )
    file = workspace.raw / "a.jsonl"
    with workspace.start_command(*arguments, start_new_session=True) as process:
        while process.poll() is None and not (file.exists() and file.read_text().count("\n") > 6):
            time.sleep(0.02)
        children = psutil.Process(process.pid).children()
        (os.killpg if signal_number == signal.SIGINT else os.kill)(process.pid, signal_number)
        out, err = process.communicate(timeout=60)  # Waits for the children to close the pipes.

    assert len(children) >= 2 and "Traceback" not in err
    workspace.ingest()
    [run] = workspace.fetch_dicts("from run_summary")
    assert run["n_success"] == 5
    if signal_number == signal.SIGINT:
        assert (process.returncode, run["labels"]["interrupted"]) == (130, "true")
        assert "ok=5 " in out


def test_load_does_not_overwrite_existing_output(workspace, server):
    existing_file = workspace.write_file("a.jsonl", "measured\n")
    result = workspace.run_command("load", server.url, "--output", existing_file)
    assert (result.status, existing_file.read_text(), server.requests) == (1, "measured\n", [])


@pytest.mark.parametrize("arguments", [("--levels", "1,0"), ("--n", "-1"), ("--timeout", "nan")])
def test_load_rejects_invalid_numeric_options(workspace, server, arguments):
    assert workspace.run_command("load", server.url, *arguments).status == 2


def test_load_rejects_url_without_scheme_and_does_not_print_it(workspace, server):
    result = workspace.run_command("load", f"me:private@127.0.0.1:{server.server_port}")
    assert result.status == 2 and "private" not in result.err
