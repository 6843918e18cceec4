"""`[[words]]`: the role of words in paths, or another spelling for them.

[[words]]
match = ["r#", "take#"]
role = "repetition"
"""

from typing import Literal

from pipeline.settings.base import SettingsSection

Role = Literal["system", "workload", "load", "repetition", "sweep", "auxiliary", "ignored"]


class WordRule(SettingsSection, frozen=True):
    """One `[[words]]` entry. In `match`, `#` is a number, and letter case is ignored."""

    match: tuple[str, ...] | str
    role: Role | None = None
    same_as: str | None = None

    def __post_init__(self) -> None:
        if (self.role is None) == (self.same_as is None):
            raise ValueError("[[words]] needs either `role` or `same_as`")
        if not self.patterns:
            raise ValueError("`match` is empty, expected at least one word")
        for text in (*self.patterns, "#" if self.same_as is None else self.same_as):
            if not any(character.isalnum() or character == "#" for character in text):
                raise ValueError(f"[[words]] has {text!r}, expected a letter, a digit or `#`")

    @property
    def patterns(self) -> tuple[str, ...]:
        """The entries of `match`."""
        return (self.match,) if isinstance(self.match, str) else self.match
