"""Result blocks in Markdown files."""

import pytest

from pipeline.readers.logs.markdown import parse_runs
from pipeline.readers.parsing.source import SkipFileError, Source
from tests.support.log_builders import build_result_block, build_vllm_result


def build_fenced_block(duration_s, commands=""):
    return f"```text\n# A comment, not a heading\n{commands}{build_result_block(duration_s)}```\n"


def parse_markdown(directory, text, name="README.md"):
    (directory / name).write_text(text)
    return [run.partial_run for run in parse_runs(Source(directory, name))]


def test_parse_runs_separates_blocks_by_their_headings_and_launches(tmp_path):
    text = "# Results\n## [One node](#a)\n### Low load\n"
    text += build_fenced_block(10, "$ vllm serve org/demo -tp 2\n")
    text += "## Two nodes\n### Low load\n" + build_fenced_block(20) + build_fenced_block(30)
    text += "**After tuning**\n" + build_fenced_block(40)
    runs = parse_markdown(tmp_path, text)
    assert [(run.labels["section"], run.gpu_count) for run in runs] == [
        ("One node / Low load", 2),
        ("Two nodes / Low load", None),
        ("Two nodes / Low load (2)", None),
        ("Two nodes / Low load / After tuning", None),
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("README.md", build_fenced_block(10)),
        (
            "usage.md",
            "If successful, you will see the following output:\n" + build_fenced_block(10),
        ),
        ("usage.md", "## Example\n" + build_fenced_block(10) + build_fenced_block(20)),
        ("notes.md", build_fenced_block(10).replace("Successful requests", "...")),
    ],
    ids=["readme", "introduction", "heading", "abridged"],
)
def test_parse_runs_skips_documentation(tmp_path, name, text):
    with pytest.raises(SkipFileError, match="examples or incomplete"):
        parse_markdown(tmp_path, text, name)


def test_block_that_repeats_a_result_file_is_a_duplicate(workspace):
    workspace.write_file(
        "README.md", "".join(f"## {size}\n{build_fenced_block(size)}" for size in (10, 20, 30))
    )
    workspace.write_file("results/saved.json", build_vllm_result(0, 10))
    workspace.write_file("results/console.txt", build_result_block(20))
    workspace.ingest()
    assert workspace.fetch_rows("""
        select path, runs.labels['section'] from runs join sources using (source_id) order by all
    """) == [("README.md", "30"), ("results/console.txt", None), ("results/saved.json", None)]
