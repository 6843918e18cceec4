"""Create the table `path_words`, by which `sql/commit/` links a log to the runs of its name."""

from __future__ import annotations

import json
import re
from typing import TYPE_CHECKING

from pipeline.grouping.lexer import list_file_stems, split_words

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_EXTENSIONS = re.compile(r"(\.[a-z]+)+$")


def create_path_words(connection: DuckDBPyConnection) -> None:
    """Split the path of each file with a run, in the roots that have logs or GPU samples."""
    paths = connection.execute("""
        select source_id, path from sources
        semi join _partial_runs using (source_id)
        where root in (
            select root from sources join _partial_runs using (source_id)
            where tool in ('server_log', 'server_launch', 'nvidia_smi')
        )
    """).fetchall()
    names = ((source_id, _EXTENSIONS.sub("", path)) for source_id, path in paths)
    rows = [
        {"source_id": source_id, "words": split_words(name), "stems": list_file_stems(name)}
        for source_id, name in names
    ]
    connection.execute(
        """
        create or replace temp table path_words as select unnest(path)
        from unnest(?::json::struct(source_id varchar, words varchar[], stems varchar[])[])
            as paths (path)
        """,
        [json.dumps(rows)],
    )
