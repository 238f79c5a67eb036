"""Under gradient accumulation, follows a sample to the later step that applies its gradients."""

from dataclasses import dataclass

import numpy as np

from keras_initkit.signal.layout import Array
from keras_initkit.signal.sample import Sample


@dataclass(frozen=True)
class AwaitedUpdates:
    step: int  # the next that updates one of the weights
    weights: Array  # whether each is awaited

    @classmethod
    def after(cls, sample: Sample) -> "AwaitedUpdates | None":
        return cls._soonest(sample, sample.until_update)

    def take(self, later: Sample) -> tuple[Array, "AwaitedUpdates | None"]:
        """The awaited update ratios that `later` has, NaN for the others, and what is still awaited."""
        waits = later.until_update + later.skipped  # A batch that the loss scaler drops does not count.
        ratios = np.where(self.weights, later.update_ratio, np.nan)
        return ratios, self._soonest(later, np.where(self.weights, waits, 0))

    @classmethod
    def _soonest(cls, sample: Sample, waits: Array) -> "AwaitedUpdates | None":
        awaited = waits > 0
        return cls((sample.step or 0) + int(waits[awaited].min()), awaited) if awaited.any() else None
