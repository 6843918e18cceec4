"""The dates and times in a path."""

import functools
import re
from datetime import UTC, datetime
from typing import NamedTuple

TIME_MARK = "\0"  # Stands for a time, so that the paths of all nights are lexed once.

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME = f"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}"
_MONTH, _DAY = "(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_TIME = re.compile(
    rf"(?<![^\W_])(?:date[-_=])?(?P<text>(?:(?P<ymd>20\d\d[-_.]?{_MONTH}[-_.]?{_DAY}"
    rf"|(?<![^/])20\d\d/{_MONTH}/{_DAY}(?![^/]))"
    r"|(?P<unordered>[0-3]\d[-.]?[0-3]\d[-.]?20[23]\d)"
    rf"|(?P<named>[0-3]?\d[-_ ]?{_MONTH_NAME}[-_ ]?20\d\d|{_MONTH_NAME}[-_ ]?[0-3]?\d[-_ ]20\d\d)"
    rf"|(?<![^/])(?P<short>2[3-9]{_MONTH}{_DAY})(?![^/]))"
    r"(?P<clock>[-_T ]?(?:[01]\d|2[0-3])[-_:]?[0-5]\d(?:[-_:]?[0-5]\d(?:\.?\d{3}|[._-]?\d{6})?)?Z?"
    r"|/[012]\d-[0-5]\d-[0-5]\d(?![^/]))?"
    r"|(?P<unix>1[6-9]\d{8})(?:\d{3}|\.\d+)?)(?![^\W_]|\.\d)",
    re.IGNORECASE,
)
_YEAR = re.compile(r"20\d\d|\d{6}")  # Most paths without a time are rejected by this alone.
_MAX_YEAR_OFFSET = len("date_september_30_")


class PathTime(NamedTuple):
    """A time in a path. `readings_s` has two Unix times if day and month can be swapped."""

    text: str
    readings_s: tuple[float, ...]
    has_clock: bool
    is_in_directory: bool

    @property
    def is_day_first(self) -> bool:
        """Whether the text starts with a number that is too large for a month."""
        return bool(re.match(r"(1[3-9]|2[1-9]|3[01])[-.]?\d\d[-.]?20", self.text))


def extract_times(path: str) -> tuple[str, list[PathTime]]:
    """Return `path` with `TIME_MARK` for each time, and the times."""
    file_name = path.rpartition("/")[2]
    if file_name[:1].isdigit() or _YEAR.search(file_name):
        return _extract_times(path)
    directory, times = _extract_directory_times(path.removesuffix(file_name))
    return directory + file_name, times


@functools.lru_cache(maxsize=4096)
def _extract_directory_times(directory: str) -> tuple[str, list[PathTime]]:
    return _extract_times(directory)


def _extract_times(path: str) -> tuple[str, list[PathTime]]:
    if not (year := _YEAR.search(path)):
        return path, []
    times: list[PathTime] = []
    pieces, position, directory_days = [], 0, None
    file_offset = path.rfind("/")
    for match in _TIME.finditer(path, max(0, year.start() - _MAX_YEAR_OFFSET)):
        start, end = match.span()
        readings_s = _parse_time(match)
        has_clock = bool(match["clock"] or match["unix"])
        days = {time_s // 86400 for time_s in readings_s}
        is_component = path[start - 1 : start] in "/" and path[end : end + 1] in "/"
        # Below `2026-05-27/`, the other day in `build-20260520` is a version.
        is_extra = directory_days is not None and not has_clock and not is_component
        if not readings_s or (is_extra and days.isdisjoint(directory_days or ())):
            continue
        if is_component and directory_days is None:
            directory_days = days
        if not is_extra:
            text = match["text"].replace("/", "-")
            times.append(PathTime(text, readings_s, has_clock, end <= file_offset))
        pieces += [path[position:start], TIME_MARK]
        position = end
    return "".join([*pieces, path[position:]]), times


def _parse_time(match: re.Match[str]) -> tuple[float, ...]:
    if match["unix"]:
        return (float(match["unix"]),)
    days_s = _parse_date(*match.group("ymd", "unordered", "named", "short"))
    if not match["clock"]:
        return days_s
    time = _extract_digits(match["clock"]).ljust(6, "0")
    offset_s = 3600 * int(time[:2]) + 60 * int(time[2:4]) + int(time[4:6])
    return tuple([day_s + offset_s for day_s in days_s])


@functools.lru_cache(maxsize=4096)
def _parse_date(*groups: str | None) -> tuple[float, ...]:
    ymd, unordered, named, short = groups
    digits = _extract_digits(ymd or unordered or named or f"20{short}")
    if named:
        month = next(n for n, name in enumerate(_MONTHS, 1) if name in named.lower())
        dates = [(int(digits[-4:]), month, int(digits[:-4]))]
    elif unordered:
        year, first, second = int(digits[4:]), int(digits[:2]), int(digits[2:4])
        dates = [(year, first, second), (year, second, first)]
    else:
        dates = [(int(digits[:4]), int(digits[4:6]), int(digits[6:]))]
    readings_s = []
    for date in dates:
        try:
            readings_s.append(datetime(*date, tzinfo=UTC).timestamp())
        except ValueError:
            continue
    return tuple(readings_s)


def _extract_digits(text: str) -> str:
    return "".join(filter(str.isdigit, text))
