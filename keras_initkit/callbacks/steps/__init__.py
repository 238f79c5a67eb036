"""Runs the batches of one execution, the sampled ones through a second, tapped training step.

Where the tapped step would not train exactly as the model's own does, it is only rehearsed: it
runs, its effects are taken back, and the model's own step trains on the batch.
"""

import abc
import gc
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from keras_initkit.signal import backends
from keras_initkit.signal.layout import Array, Layouts
from keras_initkit.signal.recorder import Recorder
from keras_initkit.signal.walk import Selector

_STOPPED = "can't measure this model, and has stopped sampling"
_OUT_OF_MEMORY = (
    "can't measure this model in the memory that is left. The batch was trained once, unmeasured. "
    "Later samples will take less, and stop if they run out too. `layers=` measures fewer layers"
)
STALE = (
    "logs only the weights, since tracing the step again gives another program than the one that trains. "
    "If you changed the model after it was first fitted, compile it again"
)


class Clock(Protocol):
    def until_sample(self) -> float:
        """How many batches come before the next one to sample."""

    def advance(self, batches: int, vectors: Array | None = None) -> None:
        """Count batches that ran. A sampled one comes with each replica's vector."""


class Outcome(NamedTuple):
    """Of a tapped step."""

    vectors: Array | None = None
    trained: bool = False  # If not, the model is as the step found it.
    result: Any = None
    fault: "Fault | None" = None


class Fault(NamedTuple):
    """What is kept of an error. Its traceback would keep the step's tensors alive."""

    text: str
    out_of_memory: bool

    @classmethod
    def of(cls, error: BaseException) -> "Fault":
        return cls(f"{type(error).__name__}: {error}", backends.load().is_out_of_memory(error))


class Steps(abc.ABC):
    """Stands in for `model.train_function`. It lasts until the model is compiled again."""

    def __init__(self, model: Any, select: Selector | None) -> None:
        self.model, self.select, self.plain = model, select, model.train_function
        self.layouts = Layouts()
        self.stopped = False
        self.warnings: dict[str, str] = {}  # with the cause of each
        self._frugal = False  # A sample has run out of memory, so later ones spend time to save some.

    @abc.abstractmethod
    def execute(self, clock: Clock, *args: Any) -> Any:
        """Do what `self.plain(*args)` does, and tell `clock` of each batch."""

    @abc.abstractmethod
    def _tapped(self, *args: Any) -> Outcome:
        """Measure one batch. It raises only where the step can be neither finished nor taken back."""

    @property
    def is_chief(self) -> bool:
        """Whether this is the one process that writes."""
        return True

    def begin_fit(self) -> None:  # noqa: B027  Most backends have nothing to do.
        """Called before the first step of each `fit`."""

    def from_chief(self, number: int) -> int:
        """The chief's `number`, in every process. Call it only after a step."""
        return number

    def _sample(self, clock: Clock, plain: Callable[..., Any], *args: Any) -> Any:
        """Measure one batch and train on it once, through `plain` unless the tapped step has."""
        vectors, trained, result, fault = self._tapped(*args)
        if fault and fault.out_of_memory:
            gc.collect()  # The failed step's tensors lie in cycles with its frames.
        if not trained:
            result = plain(*args)  # If the fault is the model's own, this raises it.
        self._note(fault)
        clock.advance(1, vectors)
        return result

    def _note(self, fault: Fault | None) -> None:
        if fault and fault.out_of_memory:
            self.warnings[_OUT_OF_MEMORY] = fault.text
            self.stopped, self._frugal = self._frugal, True
        elif fault:
            self.warnings[_STOPPED] = fault.text
            self.stopped = True

    def _pack(self, recorder: Recorder) -> Any:
        """The vector of a step that can still be given up, because it is being traced."""
        vector = recorder.pack(self.layouts)
        if recorder.error:
            raise recorder.error
        return vector


def steps_for(model: Any, select: Selector | None) -> Steps:
    return backends.import_for_backend(__name__).BackendSteps(model, select)
