"""The text of a question's examples and of its setting."""

import json
import os
import re
import string
from collections.abc import Iterable, Sequence

from pipeline.grouping.lexer import SEPARATORS

_MAX_EXAMPLE_COUNT = 3


def build_words_setting(patterns: Iterable[str], key: str, value: str) -> str:
    """Return a `[[words]]` rule, or an empty text if no pattern has a word."""
    match = ", ".join(
        _quote_toml(each) for each in sorted(set(patterns)) if re.search(r"[^\W_]|#", each)
    )
    return f"[[words]]\nmatch = [{match}]\n{key} = {_quote_toml(value)}\n" if match else ""


def build_repetitions_setting(paths: Sequence[str], origin: str | None) -> str:
    """Return a rule for `paths` and their future reruns. It is absolute if `origin` is set."""
    prefix = os.path.commonprefix(paths)  # noqa: RUF071 (A part of a name is intended.)
    prefix = prefix.rstrip(string.digits + SEPARATORS)
    pattern = re.sub("[{}*]", "?", f"{origin}/{prefix}" if origin else prefix) + "*"
    return f"[[paths]]\nmatch = {_quote_toml(pattern)}\nlabels = {{ repetitions = true }}\n"


def format_examples(names: Iterable[str]) -> str:
    """Return the first few distinct `names` as a list in a sentence."""
    distinct = [f"`{name}`" for name in dict.fromkeys(names)]
    if len(distinct) > _MAX_EXAMPLE_COUNT + 1:
        distinct[_MAX_EXAMPLE_COUNT:] = [f"{len(distinct) - _MAX_EXAMPLE_COUNT} more"]
    return " and ".join(filter(None, (", ".join(distinct[:-1]), distinct[-1])))


def _quote_toml(text: str) -> str:
    """Return `text` as a TOML string."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
