"""Tables and figures."""

from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.figure import Figure
from rich.console import Console
from rich.table import Column, Table

console = Console(markup=False, highlight=False)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Floats get three significant digits."""
    columns = (
        Column(name, justify="right" if i else "left", overflow="fold") for i, name in enumerate(header)
    )
    table = Table(*columns, title=title)
    for row in rows:
        table.add_row(*(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row))
    console.print("", table)


def panels(
    rows: int, columns: int, size: tuple[float, float] = (4, 3.3), **options: Any
) -> tuple[Figure, Any]:
    """A figure and its grid of axes, each of this size in inches."""
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), dpi=90, layout="constrained")
    grid = figure.subplots(rows, columns, **options)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, grid
