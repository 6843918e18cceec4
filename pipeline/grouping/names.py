"""The fields of a path whose role is `system`, and the config name that they spell."""

import functools
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

import msgspec

from pipeline.grouping.lexer import SEPARATORS, Component, Field, Lexer


class NameField(NamedTuple):
    """A field of a name. `follows_gap` if the path has a removed field directly before it."""

    field: Field
    separator: str
    follows_gap: bool


class Name(msgspec.Struct, frozen=True, eq=False, gc=False):
    """A config name, with the fields of each of its components."""

    text: str
    components: tuple[tuple[NameField, ...], ...]

    def list_fields(self) -> list[Field]:
        """Return the fields of all components."""
        return [entry.field for component in self.components for entry in component]


EMPTY_NAME = Name("", ())


def select_fields(component: Component, removed: Container[int] = ()) -> tuple[NameField, ...]:
    """Return the fields of `component`, except those at the indexes in `removed`."""
    entries = [NameField(field, field.separator, False) for field in component]
    return _remove_entries(entries, removed)


def _remove_entries(entries: Sequence[NameField], removed: Container[int]) -> tuple[NameField, ...]:
    kept: list[NameField] = []
    gap_separator = None
    for index, entry in enumerate(entries):
        if index in removed:
            gap_separator = gap_separator or entry.separator
        elif gap_separator is None:
            kept.append(entry)
        else:
            kept.append(NameField(entry.field, gap_separator or entry.separator or "_", True))
            gap_separator = None
    return tuple(kept)


def parse_name(text: str, lexer: Lexer) -> Name:
    """Return the name that has every field of `text`."""
    return Name(text, tuple(map(select_fields, lexer.split_path(text))))


def build_name(components: Iterable[tuple[NameField, ...]]) -> Name:
    """Join `components`, without the empty ones and those that repeat their parent."""
    kept: list[tuple[NameField, ...]] = []
    texts: list[str] = []
    for component in components:
        text = format_fields(component)
        if text and [text] != texts[-1:]:
            kept.append(component)
            texts.append(text)
    return Name("/".join(texts), tuple(kept))


@functools.lru_cache(maxsize=4096)
def format_fields(entries: tuple[NameField, ...]) -> str:
    """Return the text of consecutive fields."""
    return "".join(entry.separator + entry.field.text for entry in entries).lstrip(SEPARATORS)


def remove_fields(name: Name, fields: Container[Field]) -> Name:
    """Return `name` without `fields`."""
    return build_name(
        _remove_entries(entries, {i for i, entry in enumerate(entries) if entry.field in fields})
        for entries in name.components
    )


def list_phrases(name: Name, fields: Container[Field]) -> list[str]:
    """Return each longest sequence of `fields` that is contiguous in the path."""
    phrases: list[list[NameField]] = []
    for entries in name.components:
        is_open = False
        for index, entry in enumerate(entries):
            if entry.field in fields:
                if entry.follows_gap or not is_open:
                    # The `A` of `sessionA` is not a whole word.
                    is_attached = not entry.separator and entry.field.text.isalpha()
                    phrases.append(list(entries[max(0, index - is_attached) : index]))
                phrases[-1].append(entry)
            is_open = entry.field in fields
    return [format_fields(tuple(phrase)) for phrase in phrases]
