"""Resolves the selectors of `compare` to sides: named lists of runs that do not mix systems."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple

from pipeline.analysis.verdicts import create_query_tables
from pipeline.core.errors import PipelineError
from pipeline.core.text import build_natural_sort_key, format_truncated_list
from pipeline.database import run_selectors
from pipeline.database.run_selectors import format_selector

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Selector = Mapping[str, str]
# Ranking by one of these keys is a request to compare different experiments.
CROSS_EXPERIMENT_KEYS = ("model", "model_key", "experiment")


class Side(NamedTuple):
    """The base or a candidate. `name` is a selector for it."""

    name: str
    run_ids: list[str]


class _System(NamedTuple):
    """What runs must share to be one curve. The fields are selector keys."""

    config: str
    tool: str
    origin: str | None
    model: str | None = None  # Only in a ranking, where it alone separates two systems.


class _RunGroup(NamedTuple):
    """The selected runs of one system, model, workload, sweep and value of the ranked key."""

    system: _System
    model: str | None
    scope: str | None  # The experiment in a ranking within experiments, otherwise `model_key`.
    workload: str | None
    sweep: str | None
    ranked_value: str | None
    run_ids: list[str]


def select_sides(
    connection: DuckDBPyConnection, selectors: Sequence[Selector], where: Selector
) -> list[Side]:
    """Return the base, then the candidates. A candidate with `*` gives one side per config."""
    create_query_tables(connection, "_run_recency")
    base_selector, *candidate_selectors = selectors
    base, *candidates = (_fetch_groups(connection, selector, where) for selector in selectors)
    all_candidates = [group for groups in candidates for group in groups]
    resolved_base = _resolve_systems(base_selector, base, all_candidates)
    sides = [_build_side(base_selector, resolved_base)]
    base_run_ids = set(sides[0].run_ids)
    for selector, groups in zip(candidate_selectors, candidates, strict=True):
        if _has_wildcard(selector):
            matched_sides = _split_by_system(selector, _settle_origins(groups, resolved_base))
        else:
            matched_sides = [
                _build_side(selector, _resolve_systems(selector, groups, resolved_base))
            ]
        new_sides = [side for side in matched_sides if set(side.run_ids) != base_run_ids]
        if not new_sides:
            raise PipelineError(
                f"{sides[0].name} and {format_selector(selector)} select the same runs"
            )
        sides += [side for side in new_sides if side not in sides]
    return sides


def select_ranked_sides(connection: DuckDBPyConnection, key: str, where: Selector) -> list[Side]:
    """Return one side per value of `key`, or per config where several configs have that value."""
    create_query_tables(connection, "_run_recency")
    groups_by_value = defaultdict(list)
    for group in _fetch_groups(connection, {key: "*"}, where, ranked_key=key):
        groups_by_value[group.ranked_value or ""].append(group)
    sides = [
        side
        for value in sorted(groups_by_value, key=build_natural_sort_key)
        for side in _split_by_system({key: value}, _separate_models(groups_by_value[value]))
    ]
    if len(sides) < 2:
        raise PipelineError(f"--by {key} needs two values, but all runs have {sides[0].name}")
    return sides


def count_omitted_auxiliary_runs(
    connection: DuckDBPyConnection,
    selectors: Sequence[Selector],
    where: Selector,
    sides: Sequence[Side],
) -> int:
    """Return the number of auxiliary runs that match a selector but are in no side."""
    filters = " or ".join(f"({run_selectors.build_filter_sql(terms)})" for terms in selectors)
    rows = connection.execute(f"""
        select run_id from runs
        where is_auxiliary and not is_warmup and ({filters})
            and {run_selectors.build_filter_sql(where)}
    """).fetchall()
    return len({run_id for (run_id,) in rows}.difference(*(side.run_ids for side in sides)))


def _fetch_groups(
    connection: DuckDBPyConnection,
    selector: Selector,
    where: Selector,
    ranked_key: str | None = None,
) -> list[_RunGroup]:
    """Return the runs that match both selectors, newest first.

    Auxiliary runs are returned only if nothing else matches.
    """
    is_within_experiment = ranked_key and ranked_key not in CROSS_EXPERIMENT_KEYS
    scope_columns = "experiment, workload_group" if is_within_experiment else "model_key, workload"
    rows = connection.execute(f"""
        select
            is_auxiliary, (config, tool, origin), model, {scope_columns}, sweep,
            {run_selectors.build_key_sql(ranked_key or "config")}::varchar,
            list(run_id order by run_id)
        from runs
        inner join _run_recency using (run_id)
        where {run_selectors.build_filter_sql(selector)} and {run_selectors.build_filter_sql(where)}
        group by all
        order by max(recency_index) desc
    """).fetchall()
    if not rows:
        for terms in (where, selector, {**where, **selector}):
            run_selectors.require_match(connection, terms)
        scope = f"no run of --where {format_selector(where)}, or " if where else ""
        raise PipelineError(f"{format_selector(selector)} matches {scope}only warm-up runs")
    has_only_auxiliary_runs = all(row[0] for row in rows)
    if has_only_auxiliary_runs and ranked_key and not where:
        raise PipelineError(
            f"--by {ranked_key} matches only auxiliary runs; "
            "add --where is_auxiliary=true to rank them"
        )
    return [
        _RunGroup(_System(*system), *columns)
        for is_auxiliary, system, *columns in rows
        if has_only_auxiliary_runs or not is_auxiliary
    ]


def _separate_models(groups: list[_RunGroup]) -> list[_RunGroup]:
    """Add the model to each system that has several in one scope."""
    models = defaultdict(set)
    for group in groups:
        models[group.scope, group.system].add(group.model)
    return [
        group._replace(system=group.system._replace(model=group.model))
        if len(models[group.scope, group.system]) > 1
        else group
        for group in groups
    ]


def _has_wildcard(selector: Selector) -> bool:
    return any("*" in value for value in selector.values())


def _partition_by_curve(groups: list[_RunGroup]) -> list[list[_RunGroup]]:
    """Partition by scope and workload: within these, a side must have a single system."""
    # Two origins can name one workload differently, so their workloads do not separate them.
    has_one_origin = len({group.system.origin for group in groups}) == 1
    partitions = defaultdict(list)
    for group in groups:
        partitions[group.scope, group.workload if has_one_origin else None].append(group)
    return list(partitions.values())


def _settle_origins(groups: list[_RunGroup], other_groups: list[_RunGroup]) -> list[_RunGroup]:
    """Of a config that occurs in several origins, keep the one that the other side is in.

    An origin in which both sides select the same runs has nothing to compare, and is dropped.
    """
    run_ids, other_run_ids = map(_index_run_ids_by_origin, (groups, other_groups))
    other_origins = {origin for origin, ids in other_run_ids.items() if ids != run_ids.get(origin)}
    groups = [
        group
        for group in groups
        if group.system.origin in other_origins or group.system.origin not in other_run_ids
    ] or groups
    settled_configs = {
        (group.scope, group.system.config)
        for group in groups
        if group.system.origin in other_origins
    }
    return [
        group
        for group in groups
        if group.system.origin in other_origins
        or (group.scope, group.system.config) not in settled_configs
    ]


def _index_run_ids_by_origin(groups: list[_RunGroup]) -> dict[str | None, set[str]]:
    run_ids = defaultdict(set)
    for group in groups:
        run_ids[group.system.origin].update(group.run_ids)
    return run_ids


def _resolve_systems(
    selector: Selector, groups: list[_RunGroup], other_groups: list[_RunGroup]
) -> list[_RunGroup]:
    """Keep one system per model and workload, or raise an error that lists the choices."""
    shared_models = {group.scope for group in groups} & {g.scope for g in other_groups}
    resolved = []
    for partition in _partition_by_curve(_settle_origins(groups, other_groups)):
        newest = partition[0]
        current_configs = {
            (group.system.config, group.system.tool)
            for group in partition
            if group.sweep == newest.sweep or _has_wildcard(selector)
        }
        current = [g for g in partition if (g.system.config, g.system.tool) in current_configs]
        systems = {group.system for group in current}
        if len(systems) > 1 and (newest.scope in shared_models or not shared_models):
            choices = sorted(map(format_selector, _build_distinguishing_terms(systems).values()))
            raise PipelineError(
                f"{format_selector(selector)} matches {len(systems)} configurations, which cannot "
                f"be pooled as repetitions. Add one of: {format_truncated_list(choices)}"
            )
        resolved += current
    return resolved


def _split_by_system(selector: Selector, groups: list[_RunGroup]) -> list[Side]:
    """Return one side, or one per system if two systems have the same model and workload."""
    if all(len({group.system for group in part}) == 1 for part in _partition_by_curve(groups)):
        return [_build_side(selector, groups)]
    terms_by_system = _build_distinguishing_terms({group.system for group in groups})
    sides = [
        _build_side({**selector, **terms}, [group for group in groups if group.system == system])
        for system, terms in terms_by_system.items()
    ]
    return sorted(sides, key=lambda side: build_natural_sort_key(side.name))


def _build_distinguishing_terms(systems: set[_System]) -> dict[_System, dict[str, str]]:
    """Return the selector terms that tell each of `systems` from the others."""
    origins = {system.origin or "" for system in systems}
    has_unique_names = len({PurePath(origin).name for origin in origins}) == len(origins)
    terms_by_system = {}
    for system in systems:
        terms, matching = {}, systems
        for index, (key, value) in enumerate(system._asdict().items()):
            narrowed = {other for other in matching if other[index] == value}
            if narrowed != matching and (value or key != "model"):
                is_abbreviated = key == "origin" and has_unique_names
                terms[key] = PurePath(value or "").name if is_abbreviated else value or ""
            matching = narrowed
        terms_by_system[system] = terms
    return terms_by_system


def _build_side(selector: Selector, groups: Iterable[_RunGroup]) -> Side:
    run_ids = sorted(run_id for group in groups for run_id in group.run_ids)
    return Side(format_selector(selector), run_ids)
