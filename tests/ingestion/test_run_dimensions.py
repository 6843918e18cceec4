"""Model, config, workload, load, labels and sweep, from synthetic directories with no settings."""

import io
import itertools
import json
import os
import random
import shutil
from datetime import datetime, timedelta

import pytest

from tests.support.workspace import PROJECT

START = datetime(2026, 5, 27, 9)
DIMENSIONS = "config, workload, sweep, rep, input_length, output_length, effective_concurrency"
_sequence = itertools.count()


def make_result(count=100, lengths=(1024, 128), cap=None, rate="inf", hours=0, **changes):
    """Build a vLLM summary whose metrics differ from those of every other."""
    index = next(_sequence)
    completed = changes.pop("completed", count)
    return {
        "date": f"{START + timedelta(hours=hours, seconds=index % 60):%Y%m%d-%H%M%S}",
        "backend": "openai",
        "model_id": "acme/Falcon-9.1-7B",
        "num_prompts": count,
        "request_rate": rate,
        "max_concurrency": cap,
        "duration": 10 + index / 1000,
        "completed": completed,
        "total_input_tokens": round(lengths[0] * completed),
        "total_output_tokens": round(lengths[1] * completed),
        "request_throughput": completed / 10,
        "output_throughput": lengths[1] * completed / 10,
        "mean_ttft_ms": 50.0,
    } | changes


def write_root(root, files):
    for name, result in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / f"{name}.json").write_text(json.dumps(result))
    return root


def test_smoke_test_is_not_the_current_value_of_a_curve_across_sweeps(workspace):
    files = {
        "a/2026-05-27/c2": make_result(200, cap=2),
        "a/2026-05-28/c2": make_result(10, cap=2, hours=24),
        "a/2026-05-28/c8": make_result(200, cap=8, hours=24),
    }
    write_root(workspace.raw, files)
    workspace.ingest()
    assert workspace.fetch_rows("""
        select concurrency, request_count from config_summary
        where is_current and not is_auxiliary order by all
    """) == [(2, 200), (8, 200)]


def test_path_states_system_labels_and_rules_compose_them(workspace):
    workspace.write_file("8xH100-SXM/TP4_DP2_fp8.json", make_result())
    workspace.write_file("3P-1D/prefill_tp2_decode_tp4.json", make_result())
    workspace.ingest()
    workspace.write_settings("""
        [[paths]]
        labels = { config = "{gpu_count}x{gpu_type}" }
        [[paths]]
        match = "no/such/directory"
    """)
    assert workspace.ingest().read == 0
    columns = ", ".join(f"labels['{name}']" for name in ("tp", "dp", "precision", "decode_count"))
    assert workspace.fetch_rows(f"select config, gpu_count, {columns} from runs order by 1") == [
        ("3P-1D/prefill_tp2_decode_tp4", None, None, None, None, "1"),
        ("8xH100", 8, "4", "2", "fp8", None),
    ]
    assert "match no file: no/such/directory." in workspace.run_command("status").out


def test_status_groups_explains_roles_and_separations(workspace):
    files = {f"a/rep{n}": make_result() for n in (1, 2)}
    write_root(workspace.raw, files | {f"b/rep{n}": make_result(draft=str(n)) for n in (1, 2)})
    workspace.ingest()
    lines = workspace.run_command("status", "--groups").out.splitlines()
    assert lines[:4] == [
        "Experiment falcon-9.1-7b",
        "a  (model acme/Falcon-9.1-7B, tool vllm)",
        "  ~1024/128  loads: burst of 100; repetitions: 2; sweeps: 1",
        "  example: a/rep1.json",
    ]
    assert "  kept apart from other runs of b: draft=1 differs" in lines
    assert "  repetition  rep#: its spelling" in lines


def test_status_confirm_appends_the_accepted_setting_and_regroups(workspace, monkeypatch):
    write_root(workspace.raw, {name: make_result(cap=2) for name in ("01/a", "02/a")})
    workspace.write_settings("memory_limit = '1GB'")
    workspace.ingest()
    assert "Are `01/a` and `02/a` repetitions" in workspace.run_command("status", "--groups").out
    monkeypatch.setattr("sys.stdin", io.StringIO("maybe\ny\n"))
    assert workspace.run_command("status", "--groups", "--confirm").status == 0
    assert (workspace.directory / "pipeline.toml").read_text() == (
        "memory_limit = '1GB'\n\n# Are `01/a` and `02/a` repetitions of one system?\n"
        '[[words]]\nmatch = ["01", "02"]\nrole = "repetition"\n'
    )
    assert workspace.fetch_rows("select config, n_reps from config_summary") == [("a", 2)]
    assert workspace.fetch_rows("from grouping_questions") == []


def test_status_confirm_changes_nothing_without_a_yes(workspace, monkeypatch):
    write_root(workspace.raw, {name: make_result(cap=2) for name in ("01/a", "02/a")})
    workspace.ingest()
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    result = workspace.run_command("status", "--groups", "--confirm")
    assert (result.status, result.out.count("[y/n/q]")) == (0, 2)
    assert not (workspace.directory / "pipeline.toml").exists()


def test_changed_grouping_code_regroups_the_stored_runs(workspace, tmp_path):
    workspace.write_file("acme9/result.json", make_result())
    workspace.ingest()
    for name in ("pipeline", "sql"):
        shutil.copytree(PROJECT / name, tmp_path / name)
    path = tmp_path / "pipeline/grouping/default_words.toml"
    path.write_text(path.read_text().replace('"a10",', '"a10", "acme9",'))
    workspace.start_command("ingest").communicate()
    assert workspace.fetch_scalar("select gpu_type from runs") == "ACME9"


def make_random_files(rng, model):
    files = {}
    for index in range(30):
        cap, count = rng.choice([2, 4, 8]), rng.choice([10, 40, 200])
        name = rng.choice(["tp{0}/c{1}/rep{2}", "tp{0}_{1}C/result_{2}", "run{2}/tp{0}-{1}"])
        length = rng.choice([500, 1000]) * rng.uniform(0.9, 1.1)
        files[f"{model}/{name.format(rng.choice([2, 4]), cap, index)}"] = make_result(
            count, (length, rng.uniform(100, 200)), cap, hours=rng.uniform(0, 60), model_id=model
        )
    return files


@pytest.mark.parametrize("seed", range(2))
def test_dimensions_ignore_ingest_order_unrelated_runs_and_copies(workspace, seed):
    rng = random.Random(seed)
    files = make_random_files(rng, "subject")
    sql = f"""
        select run_id, {DIMENSIONS}, set_id from runs join repetitions using (run_id)
        where model = 'subject' and parse_filename(origin) = 'raw' order by run_id
    """
    write_root(workspace.raw, files)
    workspace.ingest()
    expected = workspace.fetch_rows(sql)
    assert len(expected) == len(files)

    shutil.rmtree(workspace.store)
    shutil.rmtree(workspace.raw)
    names = rng.sample(sorted(files), len(files))
    write_root(workspace.raw, {name: files[name] for name in names[:15]})
    write_root(workspace.raw, make_random_files(rng, "unrelated"))
    workspace.ingest()
    write_root(workspace.raw, {name: files[name] for name in names[15:]})
    shutil.copytree(workspace.raw / "subject", workspace.raw / "subject.bak")
    workspace.ingest(write_root(workspace.directory / "a", make_random_files(rng, "subject")))
    assert workspace.fetch_rows(sql) == expected


def test_later_copy_with_shorter_name_does_not_rename_the_original(workspace):
    original = workspace.write_file("tuned/result.json", make_result())
    os.utime(original, (0, 1_779_900_000))
    workspace.write_file("best/result.json", original.read_bytes())
    workspace.ingest()
    assert workspace.fetch_rows("select config from runs") == [("tuned",)]
