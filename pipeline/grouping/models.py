"""What a model's name says: its key, its family, and how a path may mention it."""

import functools
import re
from typing import NamedTuple

from pipeline.grouping.lexer import Component, split_words

_MAX_NAME_WORD_COUNT = 32
_WORD = re.compile(r"[^\W_]+")
# In the Hugging Face cache, the last path component is a revision.
_LAST_COMPONENT = re.compile(r"(?:/models--[^/]+?--)?([^/]*)(?:/snapshots/[\da-f]+)?/*$")
_WELL_KNOWN_MODEL = re.compile(
    r"(?:llama|qwen|mi[sx]tral|gemma|deepseek|glm|gpt-oss|kimi|granite|nemotron|falcon)"
    r"(?:(?:[-_]?[a-z\d.]+){0,3}?[-_]?(?:\dx)?[\d.]+b|-?[rvk]?\d[\d.]*)"
)
_QUANTIZATION = re.compile(
    r"[-_.]((?:nv|mx)?fp\d+|bf16|int\d|w\da\d+|\d+bit|q\d_\w+|awq|gptq|gguf|bnb|autoround|marlin"
    r"|quantized|dynamic|static|block|g\d+|kv)(?![a-z\d])"
)
_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+")
_PLACEHOLDER_WORDS = frozenset({"model", "default", "llm", "benchmark", "served", "test"})
_SHARED_WORDS = frozenset({"instruct", "chat", "base", "meta", "coder"})


class ModelName(NamedTuple):
    """The parts of a model's name.

    Attributes:
        family: The key without its quantization, which a checkpoint shares with its original.
        is_hub_id: The name has the form `organization/model`, unlike a served alias.
    """

    key: str | None
    family: str | None
    quantization: frozenset[str] = frozenset()
    is_hub_id: bool = False


@functools.lru_cache(maxsize=4096)
def compute_model_key(model: str) -> str:
    """Return the last path component of `model`, in lower case."""
    match = _LAST_COMPONENT.search(model.lower())
    return match[1] if match else model.lower()


@functools.lru_cache(maxsize=4096)
def find_model_key(config: str) -> str | None:
    """Return the well-known model that `config` names, for a run whose files name none."""
    match = _WELL_KNOWN_MODEL.search(config.lower())
    return match[0] if match else None


@functools.lru_cache(maxsize=4096)
def parse_model_name(key: str | None, model: str | None, tokenizer: str | None) -> ModelName:
    """Parse a model's name. A served alias takes the family of the client's tokenizer."""
    if key is None:
        return ModelName(None, None)
    is_hub_id = bool(model and _HUB_ID.fullmatch(model))
    names = [key]
    if tokenizer and not is_hub_id:
        tokenizer_key = compute_model_key(tokenizer)
        sizes = [set(re.findall(r"(\d+)b\b", name)) for name in (key, tokenizer_key)]
        # Models of several sizes can be measured with one tokenizer, such as `gpt2`.
        if sizes[1] and sizes[0] <= sizes[1]:
            names.append(tokenizer_key)
    quantization = frozenset(word for name in names for word in _QUANTIZATION.findall(name))
    family = re.sub(r"[\W_]", "", _QUANTIZATION.sub("", names[-1]))
    return ModelName(key, family, quantization, is_hub_id)


@functools.lru_cache(maxsize=4096)
def may_be_same_model(first: ModelName, second: ModelName) -> bool:
    """Return whether two names may be one model, apart from its quantization."""
    if first.key is None or second.key is None or first.family == second.family:
        return True
    if first.is_hub_id and second.is_hub_id:
        return False
    (words, numbers), (other_words, other_numbers) = map(_split_key, (first.key, second.key))
    if any(each and each <= _PLACEHOLDER_WORDS for each in (words, other_words)):
        return True
    has_agreeing_numbers = numbers <= other_numbers or other_numbers <= numbers
    return bool(words & other_words and (numbers or other_numbers) and has_agreeing_numbers)


def is_abbreviation(alias: ModelName, original: ModelName) -> bool:
    """Return whether `alias` says nothing that `original` does not."""
    (words, numbers), (other_words, other_numbers) = (
        _split_key(name.key or "") for name in (alias, original)
    )
    is_subset = words - _PLACEHOLDER_WORDS <= other_words and numbers <= other_numbers
    return alias.family == original.family or (is_subset and may_be_same_model(alias, original))


def _split_key(key: str) -> tuple[set[str], set[str]]:
    text = re.sub(r"(?<=\d)[.p](?=\d)", "", _QUANTIZATION.sub("", key))
    return set(re.findall("[a-z]{3,}", text)) - _SHARED_WORDS, set(re.findall(r"\d+", text))


def find_mention(component: Component, name: str | None) -> set[int]:
    """Return the indexes of the fields that spell a model or dataset `name`, in any case."""
    spellings = _list_spellings(name) if name else {}
    indexes: set[int] = set()
    for start in range(len(component) if spellings else 0):
        text, end = "", None
        for index in range(start, len(component)):
            text += _normalize_name(component[index].word)
            if text not in spellings:
                break
            is_word_end = index + 1 == len(component) or component[index + 1].separator
            end = index + 1 if spellings[text] and is_word_end else end
        is_word_start = start == 0 or component[start].separator
        # `gpt-oss-20b` says more than the served name `gpt-oss` does.
        if end and is_word_start and [field.shape for field in component[end : end + 1]] != ["#b"]:
            indexes.update(range(start, end))
            if component[start].separator == "=":  # As in `model=...` and `dataset-name=...`.
                keys = {"model", "dataset", "name"}
                indexes.update(
                    i for i in (start - 2, start - 1) if i >= 0 and component[i].word in keys
                )
    return indexes


@functools.lru_cache(maxsize=4096)
def _normalize_name(word: str) -> str:
    return re.sub(r"\.|(?<=\d)p(?=\d)", "", word)


@functools.lru_cache(maxsize=256)
def _list_spellings(name: str) -> dict[str, bool]:
    """Return each prefix of a spelling, and whether it is a whole one.

    The spellings are the name with and without its organization, and each part that still names
    a family.
    """
    *_, organization, last_component = f"/{name.lower().rstrip('/')}".split("/")
    words = _WORD.findall(_normalize_name(last_component))[:_MAX_NAME_WORD_COUNT]
    spellings = {
        "".join(words),
        "".join([*map(_normalize_name, split_words(organization)), *words]),
    }
    for first, first_word in enumerate(words):
        for end in range(first + 2, len(words) + 1):
            text = "".join(words[first:end])
            if first_word[:3].isalpha() and any(map(str.isdigit, text)):
                spellings.add(text)
    prefixes = {text[:end]: False for text in spellings for end in range(len(text))}
    return prefixes | dict.fromkeys(spellings - {""}, True)
