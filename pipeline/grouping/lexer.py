"""Split a path into fields: words, numbers with their keys, times and identifiers."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec

from pipeline.grouping.times import TIME_MARK, extract_times
from pipeline.grouping.vocabulary import (
    Atom,
    Spelling,
    SpellingIndex,
    load_default_words,
    split_atoms,
)

SEPARATORS = "-_ ,.#@="

_MAX_REPETITION_NUMBER = 100_000
_LITERAL_LABELS = ("gpu_type", "precision", "quantization")  # `a100` and `a1` are unrelated.
_PROCESS_WORDS = ("server", "serve", "client", "launch", "stdout", "stderr")
_OPAQUE_TEXT = re.compile(
    rf"(?P<time>{TIME_MARK})|(?<![^\W_])(?:(?P<uuid>[\da-f]{{8}}(?:-[\da-f]{{4}}){{3}}-[\da-f]{{12}})"
    r"|(?P<hash>[\da-f]{6,40}))(?![^\W_]|\.\d)|(?<= )(?P<copy>\(\d\))$"
)
_KEYED_NUMBERS = re.compile(r"(?:c\d+){3,}")  # `c1c2c4c8` is not a hash.


class Field(msgspec.Struct, frozen=True, eq=False, gc=False):
    """A word, or a number with its key, as in `tp4`, `prompt_320` and `24C`.

    Attributes:
        separator: The text between the previous field and this one.
        word: The text in lower case, without separators.
        shape: Equal for fields that differ only in their number.
        kind: A `hash` may also be a long number or a word. A `copy` is the `(1)` of a download.
        is_rounded: `4k` may be 4,000 or 4,096.
        replaced_text: The words for which a `same_as` rule has put this field.
    """

    text: str
    separator: str
    word: str
    shape: str
    amount: float | None = None
    spelling: Spelling | None = None
    kind: Literal["text", "time", "uuid", "hash", "copy"] = "text"
    is_rounded: bool = False
    replaced_text: str = ""

    @property
    def is_generic(self) -> bool:
        """Whether the field is a word such as `results`."""
        return bool(self.spelling and self.spelling.category == "generic")

    @property
    def is_repetition_marker(self) -> bool:
        """Whether the spelling alone makes the field a repetition number, as in `rep2`."""
        spelling = self.spelling
        is_certain = spelling and spelling.role == "repetition" and spelling.certainty == "certain"
        return bool(is_certain) and (self.amount or 0) < _MAX_REPETITION_NUMBER


Component = tuple[Field, ...]  # A directory name or file name.


class Lexer:
    """Splits each distinct directory name and file name once."""

    def __init__(self, user_words: SpellingIndex) -> None:
        self.user_words = user_words
        self.split_component = functools.cache(self._split_component)

    def split_path(self, path: str) -> list[Component]:
        """Split a path that `extract_times` returned."""
        return [self.split_component(name) for name in path.split("/")]

    def _split_component(self, name: str) -> Component:
        fields: list[Field] = []
        position = 0
        for start, end, spelling in self._find_user_words(name):
            fields += split_text(name[position:start])
            separator = _find_trailing_separator(name[position:start])
            text = name[start:end]
            if spelling.same_as is None:
                fields.append(_build_field(text, separator, split_atoms(text), spelling))
            else:
                aliases = split_text(separator + spelling.same_as)
                fields += [msgspec.structs.replace(each, replaced_text=text) for each in aliases]
            position = end
        fields += split_text(name[position:])
        # Punctuation such as the `+` of `tp4+` can be all that distinguishes two names.
        punctuation = _find_trailing_separator(name).rstrip(SEPARATORS)
        if punctuation and not (fields and fields[-1].kind == "copy"):
            fields.append(Field(punctuation, "", "", punctuation))
        return tuple(fields)

    def _find_user_words(self, name: str) -> Iterator[tuple[int, int, Spelling]]:
        atoms = split_atoms(name) if self.user_words else []
        # A pattern of digits alone matches a number that has no key.
        bare_numbers = {field.text for field in split_text(name) if field.text[0].isdigit()}
        index = 0
        while index < len(atoms):
            start = atoms[index].start
            for end_index, spelling in self.user_words.find_matches(atoms, index):
                end = atoms[end_index - 1].end
                text = name[start:end]
                if _is_whole_word(name, start, end) and (
                    text in bare_numbers or not text.isdigit()
                ):
                    yield start, end, spelling
                    index = end_index - 1
                    break
            index += 1


def split_words(text: str) -> list[str]:
    """Return the words and keyed numbers of `text` in lower case, without its times."""
    return [field.word for field in split_text(extract_times(text)[0]) if field.word]


def list_file_stems(path: str) -> list[str]:
    """Return the file's name without words such as `server`, then without each trailing load.

    `tp2_server` gives `tp2`, and `bench_tp2_c8_run1` gives `tp2 c8 run1`, `tp2 c8` and `tp2`.
    """
    fields = split_text(extract_times(path.rpartition("/")[2])[0])
    words: list[str] = []
    stems: list[str] = []
    for field in fields:
        if field.word and not (field.is_generic or field.word in _PROCESS_WORDS):
            if not field.spelling or field.spelling.role in ("system", "auxiliary"):
                stems = []
            words.append(field.word)
            stems.append(" ".join(words))
    return stems[::-1]


def _is_whole_word(name: str, start: int, end: int) -> bool:
    """A word also ends where a number meets the key of the next one, as in `tp4dp2`."""
    before, after = name[start - 1 : start], name[end : end + 1]
    return (
        not before.isalpha()
        and not (after.isalnum() and not name[end - 1].isdigit())
        and TIME_MARK not in name[start:end]
    )


def _find_trailing_separator(text: str) -> str:
    end = len(text)
    while end and not text[end - 1].isalnum() and text[end - 1] != TIME_MARK:
        end -= 1
    return text[end:]


@functools.lru_cache(maxsize=65536)
def split_text(text: str) -> Component:
    """Split one name by the default spellings alone."""
    fields: list[Field] = []
    position = 0
    for match in _OPAQUE_TEXT.finditer(text):
        if _KEYED_NUMBERS.fullmatch(word := match[0]):
            continue
        preceding = text[position : match.start()]
        fields += _split_plain_text(preceding)
        separator = _find_trailing_separator(preceding)
        if match["time"]:
            fields.append(Field(word, separator, "", word, kind="time"))
        elif match["uuid"]:
            fields.append(Field(word, separator, word, "<uuid>", kind="uuid"))
        elif match["copy"]:
            fields.append(Field(word, separator, word, "<copy>", kind="copy"))
        else:
            amount = float(word) if word.isdigit() else None
            fields.append(Field(word, separator, word, "<hash>", amount, kind="hash"))
        position = match.end()
    return (*fields, *_split_plain_text(text[position:]))


def _split_plain_text(text: str) -> Iterator[Field]:
    atoms = [atom for atom in split_atoms(text) if atom.text != "#"]
    index = position = 0
    while index < len(atoms):
        end_index, spelling = _find_default_word(atoms, index) or (
            _find_unknown_word(atoms, index),
            None,
        )
        start, end = atoms[index].start, atoms[end_index - 1].end
        yield _build_field(text[start:end], text[position:start], atoms[index:end_index], spelling)
        index, position = end_index, end


def _is_attached(atoms: Sequence[Atom], index: int) -> bool:
    """Return whether no separator precedes the atom at `index`."""
    return 0 < index < len(atoms) and atoms[index].start == atoms[index - 1].end


def _is_bare(atoms: Sequence[Atom], index: int) -> bool:
    """Return whether the atom at `index` is a number that no key follows."""
    if index == len(atoms) or not atoms[index].is_number:
        return False
    return _find_unknown_word(atoms, index) == index + 1 and not _find_default_word(atoms, index)


def _find_default_word(atoms: Sequence[Atom], start: int) -> tuple[int, Spelling] | None:
    for end, spelling in load_default_words().find_matches(atoms, start):
        first, last = atoms[start], atoms[end - 1]
        is_split = not all(_is_attached(atoms, index) for index in range(start + 1, end))
        # `1024_out128` is not `1024_out`, and `a_100` is not a GPU.
        is_suffix = first.is_number and not last.is_number
        has_own_number = _is_attached(atoms, end) or (is_split and _is_bare(atoms, end))
        takes_next_key = is_suffix and has_own_number
        is_short_key = len(first.text) == 1 and not first.is_number and spelling.role == "system"
        is_short_suffix = first.is_number and len(last.text) == 1 and end == start + 2
        # In `gpu_8xH100` and `test_7b`, the number belongs to the letters that follow it.
        takes_next_number = is_split and last.is_number and _is_attached(atoms, end)
        if not (
            takes_next_key
            or takes_next_number
            or (is_split and (is_short_key or is_short_suffix) and spelling.label != "quantization")
        ):
            return end, spelling
    return None


def _find_unknown_word(atoms: Sequence[Atom], start: int) -> int:
    """Return the end index of a word with its number (`lgc750`), or a number with its unit."""
    end = start + 1
    if not atoms[start].is_number and _is_attached(atoms, end) and atoms[end].is_number:
        end += 1
    if atoms[end - 1].is_number and _is_attached(atoms, end) and not atoms[end].is_number:
        is_last = not _is_attached(atoms, end + 1)
        is_unit = end == start + 1 and (is_last or atoms[end].text == "x")
        if is_unit or (is_last and len(atoms[end].text) == 1):
            end += 1
    return end


def _build_field(
    text: str, separator: str, atoms: Sequence[Atom], spelling: Spelling | None
) -> Field:
    word = "".join(atom.text for atom in atoms)
    numbers = [atom.text for atom in atoms if atom.is_number]
    if len(numbers) != 1 or numbers[0].count(".") > 1:
        return Field(text, separator, word, word, spelling=spelling)
    [number] = numbers
    is_rounded = number.endswith("k")
    amount = float(number.removesuffix("k").replace("p", ".")) * (1024 if is_rounded else 1)
    shape = "".join("#" if atom.is_number else atom.text for atom in atoms)
    if spelling and (spelling.is_from_user or spelling.label in _LITERAL_LABELS):
        shape = f"<{word}>"
    return Field(text, separator, word, shape, amount, spelling, is_rounded=is_rounded)
