"""The reasons for the grouping of `runs`, and its doubts."""

from pipeline.tables.declaration import INTEGER, TEXT, Column, Table

FIELD_ROLES = Table(
    "field_roles",
    "field of the paths and reason for its role. Any other field has the role `system`",
    (
        Column("field", TEXT, "The word in lower case, with `#` for its number."),
        Column("role", TEXT, "See [roles](grouping.md#roles)."),
        Column("reason", TEXT, "Why the field has that role."),
        Column("run_count", INTEGER, "Number of occurrences in the paths of the runs."),
    ),
    primary_key=("field", "role", "reason"),
)

GROUPING_QUESTIONS = Table(
    "grouping_questions",
    "doubt about the grouping, the one that affects most runs first",
    (
        Column("question", TEXT, "One sentence, with examples."),
        Column("run_count", INTEGER, "Number of runs that the answer affects."),
        Column("setting", TEXT, "The TOML to append to `pipeline.toml` to answer yes."),
    ),
    primary_key=("setting",),
)
