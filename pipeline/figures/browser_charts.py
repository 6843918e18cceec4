"""Render a `FigureSpec` in the browser with plotly.js, embedded so that the page works offline.

The library is a data file of the `plotly` package, which is never imported.
"""

import base64
import dataclasses
import gzip
import html
import importlib.util
from collections.abc import Iterable
from pathlib import Path
from string import Template
from typing import Any

import msgspec

from pipeline.core.errors import PipelineError
from pipeline.figures import chart_spec
from pipeline.figures.chart_spec import FigureSpec
from pipeline.figures.columns import Columns

_TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")


def render_standalone_page(spec: FigureSpec, columns: Columns) -> str:
    """Return a self-contained HTML page with the interactive figure of `spec` and `columns`."""
    names = spec.select_column_names(columns)
    figure = {
        "spec": spec,
        "axes": describe_axes(names),
        "columns": {name: list(columns[name]) for name in names},
    }
    return Template(_read_template("figure.html")).substitute(
        head=render_head(),
        title=html.escape(spec.title or ", ".join(map(chart_spec.format_title, spec.y))),
        note=html.escape(spec.note),
        figure=encode_payload(figure),
        library=encode_library(),
    )


def render_head() -> str:
    """Return the `<head>` elements of a page with charts. They define the global `charts`.

    The page must also contain `encode_library()` in an element with the id `chart-library`.
    """
    theme = {"colors": chart_spec.COLORS, "flagLabels": chart_spec.FLAG_LABELS}
    return Template(_read_template("head.html")).substitute(
        style=_read_template("charts.css"),
        theme=msgspec.json.encode(theme).decode(),
        script=_read_template("charts.js"),
    )


def describe_axes(column_names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Return the `axes` argument of `charts.drawFigure`."""
    return {name: dataclasses.asdict(chart_spec.describe_axis(name)) for name in column_names}


def encode_payload(value: object) -> str:
    """Encode `value` for `charts.readPayload`. The result is base64, so it needs no escaping."""
    content = msgspec.json.Encoder(decimal_format="number").encode(value)
    return _compress_to_base64(content, level=4)


def encode_library() -> str:
    """Return plotly.js, compressed. A higher level would save 15% and take 3 times as long."""
    package = importlib.util.find_spec("plotly")
    if package is None or package.origin is None:
        raise PipelineError("the package plotly is not installed; run `pip install plotly`")
    path = Path(package.origin).with_name("package_data") / "plotly.min.js"
    return _compress_to_base64(path.read_bytes(), level=1)


def _compress_to_base64(content: bytes, level: int) -> str:
    return base64.b64encode(gzip.compress(content, level, mtime=0)).decode()


def _read_template(name: str) -> str:
    return (_TEMPLATE_DIRECTORY / name).read_text(encoding="utf-8")
