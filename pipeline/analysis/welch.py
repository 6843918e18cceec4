"""Welch's 95% confidence interval for the difference of two means, and the verdict on it."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from pipeline.core.thresholds import CONFIDENCE_FRAC
from pipeline.database import sql_catalog
from pipeline.database.quoting import quote_literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_OPTIONAL_COLUMNS = {
    "cause": "varchar",  # Gives the verdict `not comparable`.
    "is_unconfirmed": "boolean",  # Gives the verdict `unconfirmed`.
    "family_id": "varchar",  # Each family is corrected for multiple comparisons separately.
    "difference_variance": "double",  # Of paired repetitions.
    "noise_frac": "double",  # The relative standard deviation of a run, if neither side shows it.
    "curve_pair_id": "bigint",  # Equal for the loads whose agreement is evidence.
    "is_reversed": "boolean",  # The row's sides are swapped relative to its curve pair.
}


def compute_welch_intervals(connection: DuckDBPyConnection, source: str) -> None:
    """Create the table `welch_intervals` from the relation named `source`.

    `source` must have the columns `metric`, `higher_is_better`, `base`, `base_variance`,
    `base_reps` and the same three for `candidate`. Its other columns are passed through, and those
    in `_OPTIONAL_COLUMNS` are inputs.
    """
    queries = sql_catalog.load_queries("compare")
    defaults = ", ".join(
        f"null::{sql_type} as {name}" for name, sql_type in _OPTIONAL_COLUMNS.items()
    )
    connection.execute(f"""
        create or replace view welch_inputs as
        from {source} union all by name select {defaults} where false
    """)
    connection.execute(queries["welch_moments"].build_create_sql("table"))
    _create_t_distribution_values(connection)
    connection.execute(queries["welch_intervals"].build_create_sql("table"))


def _create_t_distribution_values(connection: DuckDBPyConnection) -> None:
    """Tabulate each row's critical value and p-value, since DuckDB has no t distribution."""
    [(test_ids, welch_dfs, moderated_dfs, t_statistics)] = connection.execute("""
        select
            list(test_id), list(coalesce(degrees_of_freedom, 'nan')),
            list(coalesce(moderated_df, 'nan')), list(coalesce(-moderated_t, 'nan'))
        from welch_moments where standard_error is not null
    """).fetchall()
    columns: list[list[float]] = [[], [], []]
    if test_ids:
        # Imported lazily, and instead of `scipy.stats`: even this takes as long as the queries.
        from scipy.special import stdtr, stdtrit

        p_values = 2 * stdtr(moderated_dfs, t_statistics)
        columns = [
            test_ids,
            stdtrit(welch_dfs, (1 + CONFIDENCE_FRAC) / 2).tolist(),
            p_values.tolist(),
        ]
    # Literals, because DuckDB converts a list parameter element by element.
    ids, critical_values, p_values = (quote_literal(json.dumps(values)) for values in columns)
    connection.execute(f"""
        create or replace table t_distribution_values as
        select test_id, nullif(critical_t, 'nan') as critical_t, nullif(p_value, 'nan') as p_value
        from (
            select
                unnest({ids}::bigint[]) as test_id,
                unnest({critical_values}::double[]) as critical_t,
                unnest({p_values}::double[]) as p_value
        )
    """)
