"""Redaction of Arrow batches. Python sees only the distinct values that may hold a secret."""

import re
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.secrets.labels import compute_secrets_digest, list_label_secrets, safe_labels
from pipeline.secrets.names import is_possible_secret, is_private_map
from pipeline.secrets.values import (
    CANDIDATE_PATTERN,
    MASK,
    Redaction,
    split_path_secrets,
    split_secrets,
)

_LOCATION_COLUMNS = ("root", "path", "folder", "root_origin", "piece", "tagged_config")
_PATH_COLUMNS = (*_LOCATION_COLUMNS, "config", "sweep", "capture", "result_path")
# Ids and enumerations that the readers generate.
_GENERATED_COLUMN = re.compile(r"(source|run|probe)_id|\w+_digest|stage_key|status|kind|layout")
# Up to this many distinct values, cached Python calls take less time than compiling the filter.
_MAX_UNFILTERED_VALUES = 32
# The parts of a secret that identify it, even after a path has been split within the secret.
_SECRET_FRAGMENT = re.compile(r"[A-Za-z\d]{12,}")
_MIN_SECRET_LENGTH = 6


def list_text_columns(schema: pa.Schema) -> list[str]:
    """Return the names of the string columns that can hold text from a raw file or its path."""
    return [
        f.name for f in schema if f.type == pa.string() and not _GENERATED_COLUMN.fullmatch(f.name)
    ]


def split_column_secrets(column_name: str, text: str) -> Redaction:
    """Separate a value of the column `column_name` from its secrets."""
    return split_path_secrets(text) if column_name in _PATH_COLUMNS else split_secrets(text)


def find_redactions(column_name: str, values: pa.Array) -> dict[str, Redaction]:
    """Return the redaction of each of `values` that holds a secret."""
    # Hashing costs more than the filter if values rarely repeat, as with request ids.
    has_repeats = len(pc.unique(values[: 2 * _MAX_UNFILTERED_VALUES])) <= _MAX_UNFILTERED_VALUES
    candidates = (pc.unique(values) if has_repeats else values).drop_null()
    if len(candidates) > _MAX_UNFILTERED_VALUES:
        candidates = candidates.filter(pc.match_substring_regex(candidates, CANDIDATE_PATTERN))
    redactions = {text: split_column_secrets(column_name, text) for text in candidates.to_pylist()}
    return {text: redaction for text, redaction in redactions.items() if redaction.secrets}


def redact_batch(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Redact the text columns and `labels`, and update `redacted_digest` if `batch` has it."""
    redactions = {
        name: found
        for name in list_text_columns(batch.schema)
        if (found := find_redactions(name, batch[name]))
    }
    # Only the tables with a row per file or run have labels, so the loop is short.
    if "labels" in batch.schema.names and (redactions or _has_label_secrets(batch["labels"])):
        rows = [_redact_row(row, redactions) for row in batch.to_pylist()]
        return pa.RecordBatch.from_pylist(rows, schema=batch.schema)
    for name, found in redactions.items():
        indexes = pc.index_in(batch[name], pa.array(list(found)))
        texts = pa.array([redaction.text for redaction in found.values()]).take(indexes)
        index = batch.schema.get_field_index(name)
        batch = batch.set_column(index, batch.schema.field(name), pc.coalesce(texts, batch[name]))
    return batch


def _has_label_secrets(labels: pa.MapArray) -> bool:
    names = [
        name
        for name in pc.unique(labels.keys).to_pylist()
        if is_possible_secret(name) or is_private_map(name)
    ]
    is_named = pc.is_in(labels.keys, pa.array(names, pa.string()))
    entries = pa.table([labels.keys, labels.items], ["name", "value"]).filter(is_named)
    distinct_entries = set(zip(*entries.to_pydict().values(), strict=True))
    return any(list_label_secrets(safe_labels({k: v})) for k, v in distinct_entries) or any(
        find_redactions("labels", values) for values in (labels.keys, labels.items)
    )


def _redact_row(row: dict[str, Any], redactions: dict[str, dict[str, Redaction]]) -> dict[str, Any]:
    path_secrets: list[str] = []
    setting_secrets: list[str] = []
    for name, found in redactions.items():
        if redaction := found.get(row[name]):
            row[name] = redaction.text
            (path_secrets if name in _LOCATION_COLUMNS else setting_secrets).extend(
                redaction.secrets
            )
    if row["labels"]:
        row["labels"] = safe_labels(dict(row["labels"]))
        setting_secrets += list_label_secrets(row["labels"])
    # A directory layout or a `[[paths]]` capture can separate a secret from its prefix or name.
    for fragment in _list_fragments(path_secrets):
        for name in ("sweep", "config"):
            if fragment in (row.get(name) or ""):
                row[name] = row[name].replace(fragment, MASK)
                setting_secrets.append(fragment)
        if row["labels"]:
            row["labels"] = {k: v.replace(fragment, MASK) for k, v in row["labels"].items()}
    if setting_secrets and "redacted_digest" in row:
        row["redacted_digest"] = compute_secrets_digest(
            filter(None, [*setting_secrets, row["redacted_digest"]])
        )
    return row


def _list_fragments(secrets: Iterable[str]) -> list[str]:
    return [
        fragment
        for secret in secrets
        for fragment in (secret, *_SECRET_FRAGMENT.findall(secret))
        if len(fragment) >= _MIN_SECRET_LENGTH
    ]
