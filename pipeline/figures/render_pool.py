"""Render figures in worker processes, which load matplotlib while the parent runs queries."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from pipeline.core.atomic_files import replace_atomically
from pipeline.core.errors import PipelineError
from pipeline.core.process_pool import create_process_pool
from pipeline.figures.columns import Columns

log = logging.getLogger(__name__)


class RenderPool:
    """Submits figures to worker processes and collects their results."""

    def __init__(self, executor: ProcessPoolExecutor) -> None:
        self._executor = executor
        self._outputs_by_future: dict[Future[bool], Sequence[Path]] = {}

    def submit_figure(
        self, name: str, columns: Columns, output_paths: Sequence[Path], subject: str = ""
    ) -> None:
        """Start rendering the figure `name`. Each output path's extension selects its format."""
        future = self._executor.submit(_render_figure, name, columns, output_paths, subject)
        self._outputs_by_future[future] = output_paths

    def find_missing_glyph_outputs(self) -> list[Path]:
        """Wait for all figures, and return the outputs with a character that no font has."""
        outputs = self._outputs_by_future.items()
        return [path for future, paths in outputs if not future.result() for path in paths]


@contextmanager
def open_render_pool(max_count: int = 1, initial_count: int = 1) -> Iterator[RenderPool]:
    """Yield a pool, and wait for its figures when the block exits without an exception.

    It starts `initial_count` processes at once, and up to `max_count` while all are busy.
    """
    executor = create_process_pool(max_count, _initialize_worker)
    render_pool = RenderPool(executor)
    try:
        for _ in range(initial_count):
            executor.submit(int)  # The executor starts a process only for a submitted task.
        yield render_pool
        if render_pool.find_missing_glyph_outputs():
            from pipeline.figures.fonts import MISSING_GLYPH_WARNING  # Imports matplotlib.

            log.warning("%s", MISSING_GLYPH_WARNING)
    except BrokenExecutor as error:
        raise PipelineError(
            "a figure rendering process terminated unexpectedly, possibly out of memory"
        ) from error
    finally:
        executor.shutdown(cancel_futures=True)


def _initialize_worker() -> None:
    from pipeline.figures import layout, registry  # noqa: F401 (preloads the charts)

    layout.preload_renderer()


def _render_figure(name: str, columns: Columns, output_paths: Sequence[Path], subject: str) -> bool:
    """Write the figure to each output path, and return whether the fonts had every glyph."""
    from pipeline.figures import fonts, layout, registry

    labels = {value for values in columns.values() for value in values if isinstance(value, str)}
    has_all_glyphs = fonts.select_fonts("".join([subject, *labels]))
    figure = registry.FIGURES[name].draw_figure(columns)
    layout.add_subject(figure, subject)
    for output_path in output_paths:
        with replace_atomically(output_path) as temporary_path:
            layout.save_figure(figure, temporary_path)
    return has_all_glyphs
