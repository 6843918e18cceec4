"""SQL that casts text to typed values, with an error message for each invalid value.

By default DuckDB rounds 3.7 into an integer column and Polars makes it null. JSON and CSV values
are therefore read as text or as doubles, and validated here. A quoted number is valid as a number.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from pipeline.database.quoting import quote_literal


class Check(NamedTuple):
    """SQL for a condition that rejects a record, and for the reason."""

    condition: str
    message: str


def build_problem_sql(checks: Iterable[Check], *, is_strict: bool = False) -> str:
    """Build SQL for the message of the first check that applies, or null.

    A strict read only has to stop, so it omits the messages, which are slow to plan.
    """
    if is_strict:
        return f"if({' or '.join(f'({check.condition})' for check in checks)}, 'invalid', null)"
    return (
        f"case {' '.join(f'when {check.condition} then {check.message}' for check in checks)} end"
    )


@dataclass(frozen=True)
class FieldType:
    """How to cast and validate a field. In the SQL, `{0}` is the text and `{1}` the cast value.

    Attributes:
        expected: The description of the type in error messages.
        value: SQL for the cast.
        fits: SQL that is true if the value is valid.
        json: The type to request from `json_transform`.
        is_rarely_0_or_1: A strict read can take the value as a double, which is faster than text,
            and leave 0 and 1 to the second pass: DuckDB reads `false` and `true` as those.
    """

    expected: str
    value: str
    fits: str
    json: str | tuple[str] = "varchar"
    is_rarely_0_or_1: bool = False

    @property
    def is_number(self) -> bool:
        """Whether this is a numeric scalar type."""
        return self.json == "varchar" and "as double" in self.value + self.fits


TEXT = FieldType("text", "{0}", "true")
NUMBER = FieldType("a number", "try_cast({0} as double)", "isfinite({1})")
DURATION = FieldType("a duration", NUMBER.value, "{1} between 0 and 1e15")
CLOCK = FieldType(
    "a time in seconds", NUMBER.value, "{1} between 0 and 1e11", is_rarely_0_or_1=True
)
INTEGER = FieldType("a whole number", "try_cast({0} as bigint)", "{1} = try_cast({0} as double)")
COUNT = FieldType("a count", INTEGER.value, INTEGER.fits + " and {1} >= 0")
FLAG = FieldType("true or false", "try_cast({0} as boolean)", "{1} is not null")
INTEGERS = FieldType(
    "a list of whole numbers",
    "try_cast({0} as bigint[])",
    "len(list_filter({0}, lambda item: "
    "(try_cast(item as bigint) = try_cast(item as double)) is not true)) = 0",
    json=("varchar",),
)
# With the item type null, the parser counts items of any type without copying them.
LIST_LENGTH = FieldType("a list", "len({0})", "true", json=("null",))
FIELD_TYPE_BY_SQL_TYPE = {"varchar": TEXT, "bigint": INTEGER, "bigint[]": INTEGERS}


@dataclass(frozen=True)
class Field:
    """A value to extract from each JSON record or CSV row."""

    name: str
    kind: FieldType
    required: bool = False
    path: tuple[str, ...] = ()  # The JSON key path or CSV column name. The default is `name`.

    @property
    def keys(self) -> tuple[str, ...]:
        """The key path of the field in the input."""
        return self.path or (self.name,)

    def build_cast_sql(self, text: str) -> str:
        """Build SQL that casts the expression `text` to the type of the field."""
        return self.kind.value.format(text)

    def build_checks(self, text: str, value: str, cause: str = "null") -> Iterable[Check]:
        """Yield the checks of the expression `text`.

        `value` is the column of the cast value. A non-null `cause` replaces the message.
        """
        if self.required:
            yield Check(f"{text} is null", quote_literal(f"{self.name} is missing"))
        if self.kind.fits != "true":
            # Quote only numeric text in the message: other text may be a prompt or a secret.
            excerpt = f"regexp_extract({text}::varchar, '^[-+.,\\deE]{{1,24}}$|^NaN$|^-?Infinity$')"
            message = f"coalesce({cause}, {self.type_error_sql})"
            is_valid = self.kind.fits.format(text, value)
            yield Check(
                f"{text} is not null and ({is_valid}) is not true",
                f"concat_ws(': ', {message}, nullif({excerpt}, ''))",
            )

    @property
    def type_error_sql(self) -> str:
        """The message for a value of the wrong type, as an SQL literal."""
        return quote_literal(f"{self.name} is not {self.kind.expected}")


def build_unix_time_sql(clock_s: str) -> str:
    """Build SQL for `clock_s` as a timestamp. Null before 2001, which implies another epoch."""
    return f"case when {clock_s} between 1e9 and 1e11 then to_timestamp({clock_s}) end"
