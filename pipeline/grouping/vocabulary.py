"""The spellings that the lexer recognizes: the user's `[[words]]`, then `default_words.toml`."""

import functools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from pipeline.settings.word_rules import Role, WordRule

Quantity = Literal[
    "concurrency", "request_rate", "request_count", "input_length", "output_length", "seed"
]

_ATOM = re.compile(
    r"(?P<number>#"
    r"|(?<![v\d])\d+p\d+(?![\d.]|d(?![a-z]))"  # `0p5`, but neither `v5p32` nor `1p1d`.
    r"|\d+(?:\.\d+)*(?:k(?![a-z]{3})(?!v))?"
    r"|(?:(?<![a-z])|(?<=(?<![a-z])r)|(?<=rate)|(?<=qps))inf(?=qps|rps|[\W_]|$))"
    r"|(?<=\d)x"  # `1024x128` and `8xH100`.
    r"|(?<![a-z])(?:r|rate|qps)(?=inf(?![a-z]))"
    r"|[a-z]+?(?=(?:run|rep|trial)\d)"
    r"|(?-i:[a-z]{3,}(?=[A-Z](?![A-Za-z])))"  # `sessionA`
    r"|[^\W\d_]+",
    re.IGNORECASE,
)


class Spelling(msgspec.Struct, frozen=True, eq=False):
    """The meaning of the words that one entry matches.

    Attributes:
        quantities: What the number may restate.
        certainty: A `certain` spelling needs no confirmation, a `likely` one needs runs that
            confirm its value, and a `possible` one needs that for every value.
        label: The property of a system that the word states.
        category: Why a word is no evidence that two systems differ.
    """

    match: tuple[str, ...]
    role: Role = "system"
    same_as: str | None = None
    quantities: tuple[Quantity, ...] = ()
    certainty: Literal["certain", "likely", "possible"] = "certain"
    label: str | None = None
    category: Literal["counter", "revision", "filler", "traffic", "generic"] | None = None
    is_from_user: bool = False


class Atom(NamedTuple):
    """A run of letters or a number, in lower case, with its offsets in the text."""

    text: str
    start: int
    end: int
    is_number: bool


def split_atoms(text: str) -> list[Atom]:
    """Split `text` at separators, and between letters and digits."""
    return [
        Atom(match[0].lower(), *match.span(), match["number"] is not None)
        for match in _ATOM.finditer(text)
    ]


class SpellingIndex:
    """Finds the longest spelling at an atom. Separators between atoms are not compared."""

    def __init__(self, spellings: Iterable[Spelling]) -> None:
        self._spellings = {
            "".join(map(_format_atom, split_atoms(pattern))): spelling
            for spelling in spellings
            for pattern in spelling.match
        }
        self._prefixes = {key[:end] for key in self._spellings for end in range(1, len(key) + 1)}

    def __bool__(self) -> bool:
        return bool(self._spellings)

    def find_matches(self, atoms: Sequence[Atom], start: int) -> list[tuple[int, Spelling]]:
        """Return the end index and spelling of each match at `start`, longest first."""
        matches, keys = [], [""]
        for index in range(start, len(atoms)):
            atom = atoms[index]
            suffixes = ("#", _format_atom(atom)) if atom.is_number else (atom.text,)
            keys = [k + suffix for k in keys for suffix in suffixes if k + suffix in self._prefixes]
            if not keys:
                break
            matches += [(index + 1, self._spellings[k]) for k in keys if k in self._spellings]
        return matches[::-1]

    def get_spelling(self, name: str | None) -> Spelling | None:
        """Return the spelling that matches the whole of `name`."""
        atoms = split_atoms(name) if name and self else []
        matches = self.find_matches(atoms, 0)
        return matches[0][1] if matches and matches[0][0] == len(atoms) else None


def _format_atom(atom: Atom) -> str:
    return f"<{atom.text}>" if atom.is_number and atom.text != "#" else atom.text


def index_user_words(rules: Iterable[WordRule]) -> SpellingIndex:
    """Index the `[[words]]` entries. A later entry overrides an earlier one."""
    return SpellingIndex(
        Spelling(rule.patterns, rule.role or "system", rule.same_as, is_from_user=True)
        for rule in rules
    )


@functools.cache
def load_default_words() -> SpellingIndex:
    """Index `default_words.toml`."""
    content = Path(__file__).with_name("default_words.toml").read_bytes()
    return SpellingIndex(msgspec.toml.decode(content, type=dict[str, list[Spelling]])["words"])
