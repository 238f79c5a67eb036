"""The report of `initialize`, which is measured when it is first read."""

import functools
from collections.abc import Callable
from typing import Any

from keras_initkit_reports.report import Finding, LayerStats, Report


class DeferredReport(Report):
    """Most callers never read it, and its backward pass costs several times what `initialize` does."""

    def __init__(self, measure: Callable[[], Report], left_alone: dict[str, str]) -> None:
        self._measure, self.left_alone, self.step = measure, left_alone, None

    @functools.cached_property
    def _measured(self) -> Report:
        report = self._measure()
        del self._measure  # It holds the batch, and a copy of the weights.
        return report

    @functools.cached_property
    def layers(self) -> list[LayerStats]:  # type: ignore[override]
        return self._measured.layers

    @functools.cached_property
    def findings(self) -> list[Finding]:  # type: ignore[override]
        return self._measured.findings

    def __reduce__(self) -> tuple[Any, ...]:
        return Report, (self.layers, self.findings, self.step, self.left_alone)
