import pytest

from tests.support.history_builders import make_nightly_result


@pytest.mark.parametrize("directory_template", ["build-{}/tp4", "tp4/run_{}"])
def test_check_fails_when_newest_numbered_directory_has_no_usable_run(
    workspace, directory_template
):
    for index in range(5):
        name = f"{directory_template.format(95 + index)}/result.json"
        workspace.write_file(name, make_nightly_result(index))
    workspace.write_file(f"{directory_template.format(100)}/result.json", "")
    workspace.ingest()
    result = workspace.run_command("check")
    assert (result.status, "no usable run in" in result.err) == (1, True)

    workspace.write_file(f"{directory_template.format(101)}/result.json", make_nightly_result(6))
    workspace.ingest()
    assert workspace.run_command("check").status == 0


def test_check_does_not_treat_constant_directory_number_as_build_number(workspace):
    for index, name in enumerate(["a", "b"]):
        workspace.write_file("run1/result.json", make_nightly_result(index, hostname=name))
        workspace.write_file("run2/server.log", "out of memory")
        workspace.ingest()
    assert workspace.fetch_rows("select max(night) from history") == [(2,)]
    assert workspace.run_command("check").status == 0


def test_finding_without_sweep_is_described_as_undated(workspace):
    result = make_nightly_result(0, completed=50)
    del result["date"]
    workspace.write_file("tp4/result.json", result)
    workspace.ingest()
    messages = workspace.run_command("check").err
    assert "invalid since an undated sweep" in messages
    assert "None" not in messages
