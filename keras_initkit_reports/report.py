"""The statistics of each layer and the findings about them, as text, HTML, JSON or a figure."""

import dataclasses
import html
import io
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Histogram = NDArray[np.float64]  # one row for each bucket: left edge, right edge, count

_LISTED = 20  # weights that are named in print, for each reason to leave them alone
_COLUMNS = {
    "activation_mean": ("Mean", ".2g"),
    "activation_variance": ("Variance", ".2e"),
    "gradient_variance": ("Gradient variance", ".2e"),
    "dead_fraction": ("Dead", ".0%"),
    "saturated_fraction": ("Saturated", ".0%"),
}


@dataclass(frozen=True)
class Finding:
    """Something wrong, and the first layer where it shows."""

    kind: str
    layer: str
    message: str  # the numbers, the likely cause and `fix`
    fix: str  # a line of code
    step: int | None = None  # when it was first seen in training

    def __str__(self) -> str:
        return self.message if self.step is None else f"Step {self.step}: {self.message}"


@dataclass
class WeightStats:
    weight_variance: float | None = None
    weight_gradient_variance: float | None = None
    update_ratio: float | None = None
    weight_histogram: Histogram | None = field(default=None, repr=False, compare=False)


@dataclass
class LayerStats:
    """One output of one call of a layer. A field is None where it has no meaning."""

    name: str
    type: str
    activation_mean: float | None = None
    activation_variance: float | None = None
    gradient_variance: float | None = None
    dead_fraction: float | None = None
    saturated_fraction: float | None = None
    weights: dict[str, WeightStats] = field(default_factory=dict)
    activation_histogram: Histogram | None = field(default=None, repr=False, compare=False)
    gradient_histogram: Histogram | None = field(default=None, repr=False, compare=False)


@dataclass(repr=False)
class Report:
    """`layers` are in depth order. `findings` are at most one of each kind, the root cause first."""

    layers: list[LayerStats]
    findings: list[Finding]
    step: int | None = None  # the training step that `layers` describe
    left_alone: dict[str, str] = field(default_factory=dict)  # why `initialize` did not set a weight

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """Draw variance and histograms against depth, and save the figure if given a `path`."""
        from keras_initkit_reports.plot import full_figure

        figure = full_figure(self)
        if path is not None:
            figure.savefig(path)
        return figure

    def to_dict(self) -> dict[str, Any]:
        """Plain data for strict JSON, without histograms. NaN and infinity become strings."""

        def plain(items: list[tuple[str, Any]]) -> dict[str, Any]:
            return {
                key: str(value) if isinstance(value, float) and not math.isfinite(value) else value
                for key, value in items
                if not key.endswith("_histogram")
            }

        return dataclasses.asdict(self, dict_factory=plain)

    def __repr__(self) -> str:
        from rich import box
        from rich.console import Console
        from rich.table import Column, Table
        from rich.text import Text

        header, *rows = self._cells()
        columns = (Column(title, justify="left" if i < 2 else "right") for i, title in enumerate(header))
        table = Table(*columns, box=box.MARKDOWN, show_edge=False, pad_edge=False)
        for row in rows:
            table.add_row(*map(Text, row))
        out = io.StringIO()
        Console(file=out, width=10_000, color_system=None, force_jupyter=False).print(table)
        return "\n".join([out.getvalue(), *self._verdicts()])

    def _repr_html_(self) -> str:
        def row(tag: str, cells: list[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        header, *rows = self._cells()
        verdicts = "".join(f"<p>{html.escape(verdict)}</p>" for verdict in self._verdicts())
        return f"{verdicts}<table>{row('th', header)}{''.join(row('td', cells) for cells in rows)}</table>"

    def _verdicts(self) -> list[str]:
        verdicts = [str(finding) for finding in self.findings] or ["No findings."]
        for reason in dict.fromkeys(self.left_alone.values()):
            names = [printable(name) for name, why in self.left_alone.items() if why == reason]
            more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
            verdicts.append(f"Left alone ({reason}): {', '.join(names[:_LISTED])}{more}.")
        return verdicts

    def _cells(self) -> list[list[str]]:
        layers = [layer for layer in self.layers if layer.activation_variance is not None]
        columns = [["Layer", *(printable(layer.name) for layer in layers)]]
        columns.append(["Type", *(printable(layer.type) for layer in layers)])
        for name, (title, spec) in _COLUMNS.items():
            values = [getattr(layer, name) for layer in layers]
            if any(value is not None for value in values):
                columns.append([title, *("" if value is None else format(value, spec) for value in values)])
        return [list(row) for row in zip(*columns, strict=True)]


def assemble(
    types: dict[str, str], values: Iterable[tuple[str, Any]], findings: list[Finding], step: int | None
) -> Report:
    """The report on layers of these `types`, from `values` by their tags."""
    layers = {name: LayerStats(name, kind) for name, kind in types.items()}
    for tag, value in values:
        field, _, path = tag.partition("/")
        if field in WeightStats.__annotations__:
            layer, _, weight = path.rpartition("/")
            setattr(layers[layer].weights.setdefault(weight, WeightStats()), field, value)
        else:
            setattr(layers[path], field, value)
    return Report(list(layers.values()), list(findings), step)


def printable(name: str) -> str:
    """`name` with newlines and terminal escapes spelled out."""
    return name if name.isprintable() else repr(name)[1:-1]
