"""A report against depth, as a figure. It does without pyplot and its global state."""

import io
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from keras_initkit_reports.report import LayerStats, Report, printable

_SICK, _HEALTHY = "#c62828", "#2e7d32"
_COLOURS = {"activation": "#1565c0", "gradient": "#ef6c00"}
_LEAST_DECADES = 8  # so that a level curve looks level


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """Show in a notebook even if pyplot, which registers figures there, was never imported."""
        out = io.BytesIO()
        self.savefig(out, format="png")
        return out.getvalue()


def full_figure(report: Report) -> Figure:
    figure = _Figure(figsize=(10, 8.5), layout="constrained")
    top, *others = figure.subplots(3, sharex=True, height_ratios=[3, 2, 2])
    _draw_variances(top, report)
    for axes, signal in zip(others, _COLOURS, strict=True):
        _draw_histograms(axes, _measured(report), signal)
    _label_layers(others[-1], report, most=40, length=30)
    return figure


def overview_png(report: Report) -> tuple[bytes, int, int]:
    """Variance against depth, small enough for a TensorBoard card, with its width and height."""
    figure = Figure(figsize=(4.4, 2.5), dpi=170)  # twice the size that the card shows
    axes = figure.add_axes((0.16, 0.27, 0.81, 0.61))
    _draw_variances(axes, report)
    _label_layers(axes, report, most=9, length=12)
    canvas, out = FigureCanvasAgg(figure), io.BytesIO()
    canvas.print_png(out)  # type: ignore[no-untyped-call]
    return out.getvalue(), *canvas.get_width_height()


def _measured(report: Report) -> list[LayerStats]:
    return [layer for layer in report.layers if layer.activation_variance is not None]


def _draw_variances(axes: Axes, report: Report) -> None:
    layers = _measured(report)
    for signal, colour in _COLOURS.items():
        variances = np.array([getattr(layer, f"{signal}_variance") for layer in layers], float)
        with np.errstate(all="ignore"):
            decades = np.log10(variances)
        axes.plot(decades, "o-", color=colour, markersize=4 if len(layers) < 50 else 2, label=f"{signal}s")
    low, high = axes.get_ylim()
    margin = max(0, _LEAST_DECADES - (high - low)) / 2
    axes.set_ylim(low - margin, high + margin)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.yaxis.set_major_formatter(lambda decade, _: f"1e{decade:.0f}" if decade else "1")
    axes.set_ylabel("variance")
    axes.grid(axis="y", alpha=0.3)

    title, colour = "No findings", _HEALTHY
    if report.findings:
        cause = report.findings[0]
        title, colour = f"{cause.kind.replace('_', ' ').capitalize()} from {_short(cause.layer, 16)}", _SICK
        if cause.layer in (names := [layer.name for layer in layers]):
            label = None if cause.step in (None, report.step) else f"seen at step {cause.step}"
            axes.axvline(names.index(cause.layer), color=_SICK, linestyle="--", label=label)
    axes.legend(frameon=False, fontsize=8, labelspacing=0.2)
    axes.set_title(title, color=colour, weight="bold", size=10.5, y=1, parse_math=False)


def _draw_histograms(axes: Axes, layers: list[LayerStats], signal: str) -> None:
    """A violin for each layer, on a common scale."""
    outlines = []
    for depth, layer in enumerate(layers):
        buckets: Any = getattr(layer, f"{signal}_histogram")
        if buckets is not None and buckets[:, 2].any():
            widths = np.repeat(0.45 * buckets[:, 2] / buckets[:, 2].max(), 2)
            heights = buckets[:, :2].ravel()
            outlines.append(np.c_[depth + np.r_[widths, -widths[::-1]], np.r_[heights, heights[::-1]]])
    axes.add_collection(PolyCollection(outlines, color=_COLOURS[signal]))
    axes.autoscale_view()
    axes.set_ylabel(f"{signal}s")


def _label_layers(axes: Axes, report: Report, *, most: int, length: int) -> None:
    names = [layer.name for layer in _measured(report)]
    depths = range(0, len(names), 1 + (len(names) - 1) // most or 1)
    labels = [_short(names[depth], length) for depth in depths]
    axes.set_xticks(depths, labels, rotation=35, ha="right", rotation_mode="anchor", size=9, parse_math=False)


def _short(name: str, limit: int) -> str:
    name = printable(name)
    return name if len(name) <= limit else "…" + name[1 - limit :]
