"""`pipeline.toml`: optional settings, validated on load."""

import logging
import os
from pathlib import Path

import msgspec

from pipeline.core.errors import PipelineError, format_error_cause
from pipeline.settings.base import SettingsSection
from pipeline.settings.mappings import FormatMapping
from pipeline.settings.path_rules import PathRule, compile_path_pattern
from pipeline.settings.regression_check import CheckSettings
from pipeline.settings.slo import Slo
from pipeline.settings.word_rules import WordRule

log = logging.getLogger(__name__)

DEFAULT_SETTINGS_FILE = Path("pipeline.toml")


class Settings(SettingsSection, frozen=True):
    """The top-level table of `pipeline.toml`."""

    memory_limit: str | None = None
    paths: tuple[PathRule, ...] = ()
    words: tuple[WordRule, ...] = ()
    mappings: tuple[FormatMapping, ...] = ()
    slo: Slo = Slo()
    check: CheckSettings = CheckSettings()
    timezone: str | None = None  # Applies to timestamps that a producer writes without an offset.
    ignore: tuple[str, ...] = ()  # Patterns of the raw paths that `ingest` does not open.

    def __post_init__(self) -> None:
        if self.timezone is not None:
            # The first path rule reaches SQL in `sources.labels`, and later rules override it.
            default_rule = PathRule(labels={"timezone": self.timezone})
            msgspec.structs.force_setattr(self, "paths", (default_rule, *self.paths))
        for name in {rule.labels["timezone"] for rule in self.paths if "timezone" in rule.labels}:
            _validate_timezone(str(name))
        for pattern in self.ignore:
            if not pattern.strip("/") or "{" in pattern:
                raise ValueError(
                    f"`ignore` has {pattern!r}, expected a path pattern without `{{name}}` fields"
                )

    def is_ignored(self, absolute_path: str, relative_path: str) -> bool:
        """Return whether a pattern of `ignore` matches. One without `/` matches at any depth."""
        return any(
            compile_path_pattern(pattern if "/" in pattern.rstrip("/") else f"**/{pattern}").match(
                absolute_path if pattern.startswith("/") else relative_path
            )
            for pattern in self.ignore
        )


def _validate_timezone(name: str) -> None:
    import zoneinfo

    try:
        zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise ValueError(
            f"`timezone` is {name!r}, expected an IANA name such as 'Asia/Shanghai'"
        ) from error


def find_settings_file(
    explicit_path: str | Path | None, stored_path: str | None = None, *, must_exist: bool = False
) -> Path | None:
    """Return the settings file to use, or None if there is none.

    In order of precedence: `explicit_path`, `pipeline.toml` in the working directory, and
    `stored_path`, the file that the store was built with.

    Raises:
        PipelineError: `stored_path` is needed and missing, and `must_exist` is set. Otherwise that
            is a warning, so that a store can be queried on another machine.
    """
    if explicit_path is not None:
        return Path(explicit_path).absolute()
    if DEFAULT_SETTINGS_FILE.is_file():
        return DEFAULT_SETTINGS_FILE.absolute()
    if stored_path is None:
        return None
    if os.path.exists(stored_path):  # noqa: PTH110 (pathlib raises where access is denied)
        return Path(stored_path)
    message = (
        f"{stored_path}: the store's settings file is missing; restore it, or pass --config with "
        f"its new path, or with {os.devnull} for the default settings"
    )
    if must_exist:
        raise PipelineError(message)
    log.warning("%s", message)
    return None


def load_settings(path: Path | None) -> Settings:
    """Parse and validate the file at `path`, or return the defaults if `path` is None.

    Raises:
        PipelineError: The file is unreadable or invalid.
    """
    if path is None:
        return Settings()
    try:
        return msgspec.toml.decode(path.read_text(encoding="utf-8-sig"), type=Settings)
    except (OSError, UnicodeDecodeError, msgspec.MsgspecError) as error:
        raise PipelineError(f"{path}: {format_error_cause(error)}") from error
