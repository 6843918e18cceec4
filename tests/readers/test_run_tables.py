"""Run tables, whose rows describe the result files that they name."""

import json

from tests.support.log_builders import SECRET, build_vllm_result

TP_SQL = "select path, runs.labels['tp'] from runs join sources using (source_id) order by all"


def write_results(workspace, *paths):
    for index, path in enumerate(paths):
        workspace.write_file(path, build_vllm_result(100 * index))


def test_run_table_applies_known_columns_and_options_only(workspace):
    write_results(workspace, "out/a.json", "out/b.json")
    workspace.write_file(
        "manifest.csv",
        "Model,TP,rep,command,result_json,notes,throughput\n"
        f"other,2,3,vllm bench serve --dataset-name sharegpt --seed 7 --header {SECRET},"
        "out/a.json,slow,9.5\n"
        "other,4.0,,vllm bench serve --random-input-len 500 --random-output-len 100 "
        "--max-concurrency 8 --result-dir out --result-filename b.json,,,\n"
        "other,8,1,,out/deleted.json,,\n",
    )
    workspace.ingest()
    assert workspace.fetch_rows(
        "select model, rep, concurrency, workload, labels from runs order by started_at"
    ) == [
        (
            *("org/demo", 3, None, "~500/100 sharegpt"),
            {"tp": "2", "dataset_name": "sharegpt", "seed": "7"},
        ),
        ("org/demo", None, 8, "random 500/100", {"tp": "4", "dataset_name": "random"}),
    ]


def test_run_table_row_applies_only_to_a_path_that_it_names_unambiguously(workspace):
    paths = ["a/same.json", "a/unique.json", "b/conflict.json", "b/moved.json", "b/same.json"]
    paths += ["c/near.json", "d/near.json", "d/other.json"]
    write_results(workspace, *paths)
    rows = [("same.json", 1), ("unique.json", 2), ("/home/user/b/moved.json", 3)]
    rows += [("b/conflict.json", 4), ("b/conflict.json", 5), ("near.json", 6), ("e/other.json", 7)]
    workspace.write_file("c/runs.tsv", "file\ttp\n" + "".join(f"{p}\t{tp}\n" for p, tp in rows))
    workspace.ingest()
    expected = [None, "2", None, "3", None, "6", None, None]
    assert workspace.fetch_rows(TP_SQL) == list(zip(paths, expected, strict=True))
    (workspace.raw / "c/runs.tsv").unlink()
    workspace.ingest()
    assert workspace.fetch_rows(TP_SQL) == [(path, None) for path in paths]


def test_json_run_table_applies_to_every_run_of_a_directory(workspace):
    write_results(workspace, "a/1.json", "a/2.json", "b/1.json")
    runs = [{"dir": "results/a", "server_command": "vllm serve org/demo -tp 2", "concurrency": 4}]
    workspace.write_file("manifest.json", json.dumps({"runs": runs}))
    workspace.ingest()
    assert workspace.fetch_rows("select gpu_count, concurrency from runs order by started_at") == [
        *((2, None), (2, None), (None, None))
    ]


def test_run_table_gives_the_size_of_a_deployment_of_several_servers(workspace):
    write_results(workspace, "a/result.json", "b/result.json")
    for directory in "ab":
        workspace.write_file(f"{directory}/command.txt", "vllm serve org/demo -tp 2\n")
    workspace.write_file("runs.csv", "dir;gpus;replicas;pp\na;6,0;;1\nb;;4;1\n")
    workspace.ingest()
    assert workspace.fetch_rows("select gpu_count, labels from runs order by 1") == [
        (6, {"tp": "2"}),
        (8, {"tp": "2", "replicas": "4"}),
    ]
