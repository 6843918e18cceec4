"""The per-request arrays of vLLM and SGLang. They share one index, and times are in seconds.

"input_lens": [465, 451], "output_lens": [3, 0], "ttfts": [0.12, 0.0], "itls": [[0.03, 0.04], []],
"errors": ["", "Traceback ..."]
"""

from collections import defaultdict
from itertools import compress, repeat
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from pipeline.readers.parsing.batch_queries import query_batches
from pipeline.readers.parsing.json_documents import BadRecordError, Document
from pipeline.readers.parsing.reader_output import ReaderOutput
from pipeline.readers.parsing.record_validation import validate_records
from pipeline.readers.parsing.source import Source
from pipeline.readers.shared.request_metrics import TPOT_SQL, MetricValues, build_error_kind_sql
from pipeline.tables import REQUESTS

# One query converts the requests of many runs, or one slice of a large run.
REQUESTS_PER_QUERY = 32_768
ITLS_PER_QUERY = 1 << 21
MAX_SECONDS = 1e15
# A client that repeats TTFT as the first ITL reads the clock twice, microseconds apart.
DUPLICATE_TOLERANCE_S = 5e-5
SAMPLE_REQUEST_COUNT = 100

_Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 53)]
_Seconds = Annotated[float, msgspec.Meta(ge=0, le=MAX_SECONDS)]


class _ArraySpec(NamedTuple):
    item_type: Any
    expected: str
    arrow_type: pa.DataType


_ARRAY_SPECS = {
    "input_lens": _ArraySpec(_Count | None, "a count", pa.int64()),
    "output_lens": _ArraySpec(_Count | None, "a count", pa.int64()),
    "cached_tokens": _ArraySpec(_Count | None, "a count", pa.int64()),
    "start_times": _ArraySpec(_Seconds | None, "a time in seconds", pa.float64()),
    "ttfts": _ArraySpec(_Seconds | None, "a duration", pa.float64()),
    "latencies": _ArraySpec(_Seconds | None, "a duration", pa.float64()),
    "errors": _ArraySpec(str | None, "text", pa.string()),
}
_ITLS_SPEC = _ArraySpec(list[_Seconds] | None, "a list of durations", pa.list_(pa.float64()))
_SCALAR_SCHEMA = pa.schema(
    {"run_id": pa.string(), "source_id": pa.string(), "line": pa.int64(), "position": pa.int64()}
    | {"ok": pa.bool_(), "problem": pa.string()}
    | {name: spec.arrow_type for name, spec in _ARRAY_SPECS.items()}
)

# The producer writes 0 for unmeasured values of a failed request or a response without text.
_SELECT = f"""
    select
        run_id, source_id, line, position, ok, problem, cached_tokens,
        case when not ok then {build_error_kind_sql("errors")} end as error_kind,
        false as is_warmup,
        nullif(start_times, 0) as clock_s,
        nullif(input_lens, 0) as input_tokens,
        if(ok, output_lens, nullif(output_lens, 0)) as output_tokens,
        nullif(ttfts, 0) as ttft_s,
        coalesce(
            nullif(latencies, 0),
            case when ok and (itl_sum_s > 0 or output_lens <= 1) then ttft_s + itl_sum_s end
        ) as latency_s,
        {TPOT_SQL} as tpot_s
    from arrays
"""


class RequestArrays:
    """The validated arrays of one run.

    Attributes:
        ok: Whether each request succeeded. Empty if the arrays do not identify the successes.
        scalars: The arrays that are present, except `itls`.
        itls: The ITL lists, or None if the run has none.
        errors: The reason for rejecting a request, by index.
        repeats_ttft: Whether the first ITL duplicated the TTFT, and was removed.
    """

    def __init__(self, document: Document, *, is_streamed: bool, has_chunk_itls: bool) -> None:
        self.line, self.has_chunk_itls = document.line, has_chunk_itls
        self.errors: dict[int, str] = {}
        present_names = sorted(_ARRAY_SPECS.keys() & document.values.keys())
        arrays = {name: items for name in present_names if (items := document.get_list(name))}
        itls = document.values.get("itls")
        if not isinstance(itls, pa.ListArray):
            itls = document.get_list("itls") or ()
        if len({len(items) for items in (*arrays.values(), itls)} - {0}) > 1:
            raise BadRecordError("the per-request arrays differ in length")
        self.scalars = {
            name: _validate_array(name, _ARRAY_SPECS[name], items, self.errors)
            for name, items in arrays.items()
        }
        self.ok = (
            _infer_successes(self.scalars, document.get_integer("completed")) if arrays else []
        )
        self.itls = _validate_itls(itls, self.errors) if self.ok and len(itls) else None
        self.repeats_ttft = self.itls is not None and self._has_duplicate_ttft(self.itls)
        if self.repeats_ttft:
            self.itls = _drop_first_items(self.itls)
        if not is_streamed and "ttfts" in self.scalars:
            self.scalars["latencies"] = self.scalars.pop("ttfts")

    @property
    def has_unmeasured_ttft(self) -> bool:
        """Whether a successful request has a TTFT of 0."""
        return 0.0 in compress(self.scalars.get("ttfts", ()), self.ok)

    def compute_mean_input_tokens(self) -> float | None:
        """Return the mean input length of the successful requests that have one."""
        lengths = list(filter(None, compress(self.scalars.get("input_lens", ()), self.ok)))
        return sum(lengths) / len(lengths) if lengths else None

    def _has_duplicate_ttft(self, itls: pa.ListArray) -> bool:
        """Return whether the first ITL duplicates the TTFT, other than as a constant ITL."""
        if not {"ttfts", "output_lens"} <= self.scalars.keys():
            return False
        offsets, values = itls.offsets.to_numpy(), itls.values.to_numpy()
        indexes = np.flatnonzero(offsets[1:] > offsets[:-1])[:SAMPLE_REQUEST_COUNT]
        starts, stops = offsets[indexes], offsets[indexes + 1]
        ttfts_s, token_counts = (
            np.array([self.scalars[name][index] or 0 for index in indexes.tolist()], np.float64)
            for name in ("ttfts", "output_lens")
        )
        is_duplicate = (abs(values[starts] - ttfts_s) < DUPLICATE_TOLERANCE_S) & (
            (stops - starts >= token_counts)
            | (abs(values[stops - 1] - ttfts_s) >= DUPLICATE_TOLERANCE_S)
        )
        is_duplicate = is_duplicate[(ttfts_s > 0) & (token_counts > 0)]
        return bool(np.count_nonzero(is_duplicate) > 0.75 * len(is_duplicate))


def summarize_queue_times(document: Document) -> MetricValues:
    """Return the mean and maximum time that requests waited in the client, if it is recorded."""
    items = document.values.get("queue_times")
    if not isinstance(items, list):
        return {}
    items = _validate_array("queue_times", _ARRAY_SPECS["latencies"], items, {})
    if times_s := [time_s for time_s in items if time_s is not None]:
        return {("queue_s", "mean"): sum(times_s) / len(times_s), ("queue_s", "max"): max(times_s)}
    return {}


def _validate_itls(itls: Any, errors: dict[int, str]) -> pa.ListArray:
    """Convert `itls`, a list or an Arrow array. An invalid item is null and adds to `errors`."""
    if isinstance(itls, pa.ListArray):
        values = itls.values.to_numpy()
        if values.min(initial=0) >= 0 and values.max(initial=0) <= MAX_SECONDS:
            return itls
        itls = itls.to_pylist()
    return pa.array(_validate_array("itls", _ITLS_SPEC, itls, errors), _ITLS_SPEC.arrow_type)


def _drop_first_items(lists: pa.ListArray) -> pa.ListArray:
    import pyarrow.compute as pc  # Slow to import, and few clients need this correction.

    return pc.list_slice(lists, 1)


def _validate_array(
    name: str, spec: _ArraySpec, items: list[Any], errors: dict[int, str]
) -> list[Any]:
    """Convert `items`. An invalid item becomes None and adds a message to `errors`, by index."""
    invalid_items: list[tuple[int, str]] = []
    values: list[Any] = [None] * len(items)
    for index, segment in validate_records(items, spec.item_type, invalid_items):
        values[index : index + len(segment)] = segment
    for index, _ in invalid_items:
        if items[index] == items[index]:  # NaN means not measured, and is not an error.
            errors[index] = f"request {index + 1}: {name} item is not {spec.expected}"
    return values


def _infer_successes(arrays: dict[str, list[Any]], completed: int | None) -> list[bool]:
    """Infer `ok`: a failed request has no output, and an error message that may be empty."""
    errors, lengths = arrays.get("errors"), arrays.get("output_lens")
    if errors:
        ok = [not error for error in errors]
        if not lengths or sum(ok) == completed:
            return ok
        return [
            has_no_error and length != 0 for has_no_error, length in zip(ok, lengths, strict=True)
        ]
    if lengths:
        return [length != 0 for length in lengths]
    ok = [bool(latency_s) for latency_s in arrays.get("latencies", ())]
    return ok if sum(ok) == completed else []


class RequestBuffer:
    """Buffers the arrays of many runs, so that one query converts them to `requests` rows."""

    def __init__(self, output: ReaderOutput) -> None:
        self._output = output
        self._columns: dict[str, list[Any]] = defaultdict(list)
        self._itls: list[pa.ListArray] = []
        self._itl_sums_s: list[np.ndarray] = []
        self._itl_count = 0

    def add_requests(self, source: Source, run_id: str, requests: RequestArrays) -> None:
        """Buffer the requests of one run, and flush when the buffer is full."""
        constants: dict[str, Any] = {
            "run_id": run_id,
            "source_id": source.id,
            "line": requests.line,
        }
        for start in range(0, len(requests.ok), REQUESTS_PER_QUERY):
            stop = min(start + REQUESTS_PER_QUERY, len(requests.ok))
            columns: dict[str, list[Any]] = {
                name: items[start:stop] for name, items in requests.scalars.items()
            } | {
                "ok": requests.ok[start:stop],
                "position": list(range(start + 1, stop + 1)),
            }
            if requests.errors:
                columns["problem"] = list(map(requests.errors.get, range(start, stop)))
            for name in _SCALAR_SCHEMA.names:
                self._columns[name] += columns.get(name) or repeat(
                    constants.get(name), stop - start
                )
            self._add_itls(requests, start, stop)
            if len(self._columns["ok"]) >= REQUESTS_PER_QUERY or self._itl_count >= ITLS_PER_QUERY:
                self.flush()

    def _add_itls(self, requests: RequestArrays, start: int, stop: int) -> None:
        if requests.itls is None:
            self._itl_sums_s.append(np.zeros(stop - start))
        else:
            offsets = requests.itls.offsets.to_numpy()[start : stop + 1]
            values = requests.itls.values.to_numpy()[offsets[0] : offsets[-1]]
            list_indexes = np.repeat(np.arange(stop - start), np.diff(offsets))
            self._itl_sums_s.append(np.bincount(list_indexes, values, minlength=stop - start))
            self._itl_count += len(values)
        if requests.itls is not None and requests.has_chunk_itls:
            self._itls.append(requests.itls[start:stop])
        else:
            self._itls.append(pa.nulls(stop - start, _ITLS_SPEC.arrow_type))

    def flush(self) -> None:
        """Convert the buffered requests and add them to the output."""
        if not self._columns:
            return
        scalars = pa.table(dict(self._columns), _SCALAR_SCHEMA).append_column(
            "itl_sum_s", pa.array(np.concatenate(self._itl_sums_s, dtype=np.float64))
        )
        # The ITL lists bypass the query, which would only copy them twice.
        itls = pa.concat_arrays(self._itls)
        self._columns, self._itls, self._itl_sums_s, self._itl_count = defaultdict(list), [], [], 0
        with query_batches(_SELECT, arrays=scalars) as batches:
            rows = batches.read_all().append_column("itl_s", itls)
        self._output.add_validated_rows(REQUESTS, rows.to_reader())
