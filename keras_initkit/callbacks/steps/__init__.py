"""Runs the batches of one execution, the sampled ones through a second, tapped training step."""

import abc
from collections.abc import Callable
from typing import Any, Protocol

from keras_initkit.signal import backends
from keras_initkit.signal.layout import Array, Layouts
from keras_initkit.signal.recorder import Recorder
from keras_initkit.signal.walk import Selector


class Clock(Protocol):
    def until_sample(self) -> float:
        """How many batches come before the next one to sample."""

    def advance(self, batches: int, vectors: Array | None = None) -> None:
        """Count batches that ran. A sampled one comes with each replica's vector."""


class Untraceable(Exception):
    """The tapped step failed before it changed anything, so the plain one can take its place."""


class Steps(abc.ABC):
    """Stands in for `model.train_function`. It lasts until the model is compiled again."""

    def __init__(self, model: Any, select: Selector | None) -> None:
        self.model, self.select, self.plain = model, select, model.train_function
        self.layouts = Layouts()
        self.error: BaseException | None = None  # Once this is set, nothing more is sampled.

    @abc.abstractmethod
    def execute(self, clock: Clock, *args: Any) -> Any:
        """Do what `self.plain(*args)` does, and tell `clock` of each batch."""

    @property
    def is_chief(self) -> bool:
        """Whether this is the one process that writes."""
        return True

    def from_chief(self, number: int) -> int:
        """The chief's `number`, in every process."""
        return number

    def _sample_or(
        self, clock: Clock, tapped: Callable[..., Any], plain: Callable[..., Any], *args: Any
    ) -> Any:
        """Run one batch through `tapped`, which returns `(result, vectors)`, or failing that `plain`."""
        try:
            result, vectors = tapped(*args)
        except Untraceable as failure:
            result, vectors = plain(*args), None  # If the fault is the model's own, this raises it.
            self.error = failure.args[0]  # tf.function strips __cause__
        clock.advance(1, vectors)
        return result

    def _pack(self, recorder: Recorder) -> Any:
        vector = recorder.pack(self.layouts)
        self.error = self.error or recorder.error
        return vector


def steps_for(model: Any, select: Selector | None) -> Steps:
    return backends.import_for_backend(__name__).BackendSteps(model, select)
