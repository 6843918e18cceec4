"""Parsing of echoed shell commands and printed Python objects. Nothing is evaluated."""

import re
import shlex
from dataclasses import dataclass

_PROGRAM = re.compile(
    r"(?<![\w-])(?:(?P<vllm_server>vllm serve|vllm\.entrypoints\.openai\.api_server)"
    r"|(?P<sglang_server>sglang serve|sglang\.launch_server)"
    r"|(?P<vllm_client>vllm bench serve|benchmark_serving\.py)"
    r"|(?P<sglang_client>(?:sglang\.)?bench_serving(?:\.py)?)) "
)
_LINE_CONTINUATION = re.compile(r"\\[ \t]*\r?\n(?:[ \t]*>(?= +-))?")
_SHELL_ARGUMENT = re.compile(r"""\s-l?c\s+(["'])""")
_WORD = re.compile(r"""(?:[^\s"'|&;<>]++|"(?:\\.|[^"\\])*+"|'[^']*+')++|\S""")
_OPTION = re.compile(r"--?([A-Za-z][\w.-]*)(?:=(.*))?", re.DOTALL)
_REPR_TOKEN = re.compile(r""""(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|[][(){},]""")
_REPR_ENTRY = re.compile(r"""\s*["']?([\w-]+)["']?\s*[:=]\s*(.*?)\s*""", re.DOTALL)


@dataclass(frozen=True)
class Command:
    """A command that starts a server or a benchmark client.

    Attributes:
        engine: `vllm` or `sglang`.
        program: The program as it was written, such as `vllm serve`.
        options: The first value of each option, by its name with underscores. A flag has `true`.
            The first positional argument is `model`. Values can be secrets.
        has_variables: An argument is an unexpanded shell variable, or an ellipsis.
    """

    engine: str
    is_server: bool
    program: str
    options: dict[str, str]
    has_variables: bool


def parse_command(text: str) -> Command | None:
    """Parse the command in the first line of `text` and its continuation lines.

    Return None if the line has no command, or only quotes one, as warnings and prompts do.
    """
    line = _LINE_CONTINUATION.sub(" ", text).partition("\n")[0]
    if not (match := _PROGRAM.search(line)):
        return None
    prefix, arguments = line[: match.start()], line[match.end() :]
    if shell := _SHELL_ARGUMENT.search(prefix):
        prefix, arguments = prefix[shell.end() :], arguments.partition(shell[1])[0]
    if any(prefix.count(quote) % 2 for quote in "`'\""):
        return None
    engine, role = str(match.lastgroup).split("_")
    words = _split_arguments(arguments)
    options = {}
    if role == "server" and words and not words[0].startswith("-"):
        options["model"] = words.pop(0)
    if not (_OPTION.fullmatch(words[0]) if words else "/" in options.get("model", "")):
        return None
    for word, following in zip(words, [*words[1:], "--end"], strict=False):
        if option := _OPTION.fullmatch(word):
            value = option[2] or ("true" if _OPTION.fullmatch(following) else following)
            options[option[1].replace("-", "_")] = value
    has_variables = any(word.startswith("$") or word == "..." for word in words)
    return Command(engine, role == "server", match[0].strip(), options, has_variables)


def _split_arguments(text: str) -> list[str]:
    """Return the unquoted words before the first shell operator or comment."""
    words = []
    for word in _WORD.findall(text):
        if word[0] in "|&;<>#":
            break
        # `set -x` quotes JSON, but `echo` prints it without the shell's quotes.
        try:
            words.append(word if word[0] == "{" else "".join(shlex.split(word)))
        except ValueError:
            break
    return words


def parse_printed_object(text: str) -> dict[str, str] | None:
    """Return the entries of the first `Name(a=1)` or `{'a': 1}` in `text`, without their quotes.

    A nested object stays text. Return None if there is no object, or it is truncated.
    """
    entries = {}
    depth = start = 0
    for token in _REPR_TOKEN.finditer(text):
        if token[0] in "([{":
            depth += 1
            start = token.end() if depth == 1 else start
        elif token[0] in ",)]}":
            if depth == 1:
                if entry := _REPR_ENTRY.fullmatch(text, start, token.start()):
                    entries[entry[1]] = entry[2].strip("'\"")
                start = token.end()
            depth -= token[0] != ","
            if depth <= 0:
                return entries
    return None
