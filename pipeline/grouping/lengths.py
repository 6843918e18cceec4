"""Decide which mean token lengths are the same length."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from pipeline.core.thresholds import INPUT_LENGTH_TOLERANCE_FRAC, LENGTH_SAMPLING_ERROR
from pipeline.grouping.run import group_by

T = TypeVar("T")

_MIN_SAMPLE_SIZE = 50


class Length(NamedTuple):
    """A length in tokens: declared, or the mean over `sample_size` requests."""

    tokens: float
    is_declared: bool = False
    sample_size: int = 0

    @property
    def is_fixed(self) -> bool:
        """The length was set. The mean of a few sampled lengths can be whole by coincidence."""
        if self.is_declared or not self.tokens.is_integer():
            return self.is_declared
        return not 0 < self.sample_size < _MIN_SAMPLE_SIZE or self.tokens % 8 == 0 or self.is_round

    @property
    def is_round(self) -> bool:
        """The length was probably set, and a tokenizer added or dropped a token or two."""
        error = min(abs(math.remainder(self.tokens, step)) for step in (100, 128))
        return self.is_declared or error <= max(2, 0.005 * self.tokens)


def are_lengths_equal(first: Length, second: Length, tolerance_frac: float) -> bool:
    """Return whether two lengths agree. `tolerance_frac` applies unless both were set."""
    if first.is_declared and second.is_declared:
        return first.tokens == second.tokens
    if first.is_fixed and second.is_fixed:
        tolerance_frac = INPUT_LENGTH_TOLERANCE_FRAC
    shorter, longer = sorted((first.tokens, second.tokens))
    return longer <= (1 + tolerance_frac) * shorter


def is_sampling_error(first: Length, second: Length) -> bool:
    """Return whether two means can be samples of one dataset."""
    if not (first.sample_size and second.sample_size and first.tokens and second.tokens):
        return False
    error = LENGTH_SAMPLING_ERROR * math.sqrt(1 / first.sample_size + 1 / second.sample_size)
    return abs(math.log(first.tokens / second.tokens)) <= min(math.log(2), error)


def cluster_by_length(
    items: Iterable[T],
    get_length: Callable[[T], Length],
    tolerance_frac: float,
    *,
    is_chained: bool = False,
) -> list[list[T]]:
    """Partition `items` into those of one length.

    Each length must agree with the shortest of its cluster, so that small steps do not add up. If
    `is_chained`, a sampled length need only agree with the previous one.
    """
    items_by_length = group_by(items, get_length)
    clusters: list[list[Length]] = []
    fixed: Length | None = None  # With `declared`: the first of its kind in the last cluster.
    declared: Length | None = None
    for length in sorted(items_by_length):
        cluster = clusters[-1] if clusters else []
        references = cluster[-1:] if is_chained else cluster[:1]
        if is_chained and references and _are_few_responses(references[0], length):
            references = []
        references += [each for each in (fixed, declared) if each and length.is_fixed]
        if not cluster or not all(are_lengths_equal(r, length, tolerance_frac) for r in references):
            clusters.append([])
            fixed = declared = None
        clusters[-1].append(length)
        fixed = fixed or (length if length.is_fixed else None)
        declared = declared or (length if length.is_declared else None)
    return [
        [item for length in cluster for item in items_by_length[length]]
        for cluster in _join_samples(clusters)
    ]


def _are_few_responses(shorter: Length, longer: Length) -> bool:
    """Return whether a few responses that ran on can explain the difference of two means."""
    sample_size = min(shorter.sample_size, longer.sample_size)
    if shorter.is_fixed or longer.is_fixed or not 0 < sample_size < _MIN_SAMPLE_SIZE:
        return False
    error = LENGTH_SAMPLING_ERROR * math.sqrt(2 / sample_size)
    return longer.tokens <= shorter.tokens * math.exp(error)


def _join_samples(clusters: Sequence[list[Length]]) -> list[list[Length]]:
    """Join the clusters of a dataset whose mean drifts with the number of requests.

    Two clusters with the same number of requests show that the lengths were chosen instead.
    """
    islands: list[list[list[Length]]] = []
    for cluster in clusters:
        previous = islands[-1][-1] if islands else None
        if previous and _may_be_one_dataset(previous, cluster):
            islands[-1].append(cluster)
        else:
            islands.append([cluster])
    joined: list[list[Length]] = []
    for island in islands:
        sizes = [size for cluster in island for size in {each.sample_size for each in cluster}]
        is_chosen = len(sizes) > len(set(sizes))
        joined += island if is_chosen else [[each for cluster in island for each in cluster]]
    return joined


def _may_be_one_dataset(shorter: Sequence[Length], longer: Sequence[Length]) -> bool:
    is_round = [all(each.is_round for each in cluster) for cluster in (shorter, longer)]
    is_fixed = [all(each.is_fixed for each in cluster) for cluster in (shorter, longer)]
    if all(is_round) or all(is_fixed) or any(map(all, zip(is_round, is_fixed, strict=True))):
        return False
    sizes = [max(each.sample_size for each in cluster) for cluster in (shorter, longer)]
    return is_sampling_error(
        Length(shorter[-1].tokens, sample_size=sizes[0]),
        Length(longer[0].tokens, sample_size=sizes[1]),
    )
