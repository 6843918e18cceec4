"""`[[paths]]`: labels for the runs whose files match a pattern.

[[paths]]
match = "h100/{config}/take{rep}"
labels = { gpu_type = "H100", gpu_count = 8, system = "{gpu_count}x{gpu_type}" }
"""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pipeline.core.text import format_truncated_list
from pipeline.settings.base import SettingsSection

_INTEGER_PATTERN = r"\d{1,9}"
_DECIMAL_PATTERN = r"\d+(?:\.\d+)?"
# The numeric labels, and the pattern that each value must match.
_NUMERIC_LABEL_PATTERNS = {
    "rep": _INTEGER_PATTERN,
    "concurrency": _INTEGER_PATTERN,
    "request_count": _INTEGER_PATTERN,
    "gpu_count": _INTEGER_PATTERN,
    "request_rate": f"{_DECIMAL_PATTERN}|inf",
    "price_per_gpu_hour": _DECIMAL_PATTERN,
}
_RESERVED_LABELS = {"run_id", "source_id", "started_at", "labels", "is_warmup"}
_WILDCARD_PATTERNS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_TOKEN_PATTERN = re.compile(r"\{(\w+)\}|\*\*/?|.", re.DOTALL)
_MIN_INDEXED_RULE_COUNT = 50  # Fewer rules take less time to try than the index takes to build.


class PathRule(SettingsSection, frozen=True):
    """One `[[paths]]` entry: a path pattern and the labels of the files that match it."""

    match: str = "**"
    labels: dict[str, str | int | float | bool] = {}  # noqa: RUF012 (msgspec copies it)

    def __post_init__(self) -> None:
        try:
            pattern = compile_path_pattern(self.match)
        except re.error as error:
            raise ValueError(f"`match` is not a pattern: {self.match!r}: {error.msg}") from error
        if reserved := _RESERVED_LABELS & {*self.labels, *pattern.groupindex}:
            raise ValueError(f"[[paths]] cannot set `{min(reserved)}`, a reserved name")
        for key, value in self.labels.items():
            value_pattern = _NUMERIC_LABEL_PATTERNS.get(key)
            if value_pattern and not re.fullmatch(rf"{value_pattern}|\{{\w+\}}", str(value)):
                raise ValueError(
                    f"label `{key}` cannot be {value!r}: it must match {value_pattern}"
                )


def _match_path_rules(
    rules: Sequence[PathRule], file_locations: Sequence[tuple[str, str]]
) -> Iterator[tuple[PathRule, dict[int, dict[str, str]]]]:
    """Yield each rule, with the labels that it captures by index in `file_locations`.

    A location is a `(root, relative_path)` pair.
    """
    if not rules:
        return
    relative_paths = [path for _, path in file_locations]
    absolute_paths = ["/".join(location) for location in file_locations]
    # Trying every rule on every file would be quadratic with a rule per file.
    indexes_by_trigram: dict[str, list[int]] = defaultdict(list)
    is_indexed = len(rules) >= _MIN_INDEXED_RULE_COUNT
    if is_indexed:
        for index, path in enumerate(absolute_paths):
            for trigram in _list_trigrams(path):
                indexes_by_trigram[trigram].append(index)
    for rule in rules:
        pattern = compile_path_pattern(rule.match)
        paths = absolute_paths if rule.match.startswith("/") else relative_paths
        trigrams = _find_required_trigrams(rule.match) if is_indexed else ()
        candidates: list[Sequence[int]] = [indexes_by_trigram[trigram] for trigram in trigrams]
        indexes = min(candidates, key=len, default=range(len(paths)))
        yield rule, {i: match.groupdict() for i in indexes if (match := pattern.match(paths[i]))}


def _list_trigrams(text: str) -> set[str]:
    return {text[start : start + 3] for start in range(len(text) - 2)}


def _find_required_trigrams(pattern: str) -> set[str]:
    """Return the substrings of three characters that every path matching `pattern` contains."""
    prefixes, rest = _split_absolute_prefix(pattern)
    literals = re.split(r"\{\w+\}|\*\*/?|[*?]", rest)
    return set.intersection(*map(_list_trigrams, prefixes)).union(*map(_list_trigrams, literals))


def apply_path_rules(
    rules: Sequence[PathRule], file_locations: Sequence[tuple[str, str]]
) -> list[dict[str, str]]:
    """Return the labels of each `(root, relative_path)`. A later rule overrides an earlier one."""
    labels: list[dict[str, str]] = [{} for _ in file_locations]
    for rule, captures_by_index in _match_path_rules(rules, file_locations):
        rule_labels = {key: _format_label_value(value) for key, value in rule.labels.items()}
        for index, captures in captures_by_index.items():
            labels[index] |= captures | rule_labels
    return labels


def describe_unmatched_rules(
    rules: Sequence[PathRule], file_locations: Sequence[tuple[str, str]]
) -> str | None:
    """Return a message that lists the rules that match no file, if there are any."""
    matches = _match_path_rules(rules, file_locations)
    patterns = [rule.match for rule, captures in matches if not captures and rule.match != "**"]
    if not patterns:
        return None
    return (
        f"[[paths]] rules that match no file: {format_truncated_list(patterns, 5)}. "
        "A pattern is relative to the ingested directory unless it starts with /"
    )


def _format_label_value(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


@functools.cache
def compile_path_pattern(pattern: str) -> re.Pattern[str]:
    """Compile a path pattern. One that matches a directory matches every file below it."""

    def translate_token(token: re.Match[str]) -> str:
        if name := token[1]:
            return f"(?P<{name}>{_NUMERIC_LABEL_PATTERNS.get(name, '[^/]+?')})"
        return _WILDCARD_PATTERNS.get(token[0]) or re.escape(token[0])

    prefixes, rest = _split_absolute_prefix(pattern)
    prefix_regex = "|".join(map(re.escape, prefixes))
    return re.compile(f"(?:{prefix_regex}){_TOKEN_PATTERN.sub(translate_token, rest)}(?:/|$)")


def _split_absolute_prefix(pattern: str) -> tuple[list[str], str]:
    """Return the spellings of the literal absolute path that starts `pattern`, and the rest."""
    pattern = pattern.rstrip("/")
    if prefix := re.match(r"(?:/[^/*?{]+)+(?=/|$)", pattern):
        # The store holds resolved roots, and the pattern may name one through a symbolic link.
        return sorted({prefix[0], os.path.realpath(prefix[0])}), pattern[prefix.end() :]
    return [""], pattern
