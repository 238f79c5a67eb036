"""Takes back an eager step, from copies that are made just before each variable is written."""

from collections.abc import Iterable
from typing import Any

from keras_initkit.signal import backends
from keras_initkit.signal.backends import Tensor
from keras_initkit.signal.python_state import PythonState
from keras_initkit.signal.recorder import Recorder
from keras_initkit.signal.walk import Selector


class Journal:
    def __init__(self, model: Any, *, on_host: bool) -> None:
        self.python = PythonState(model)
        self._on_host, self._backend = on_host, backends.load()
        self._copies: dict[int, tuple[Any, Tensor]] = {}

    @property
    def variables(self) -> list[Any]:
        return [variable for variable, _ in self._copies.values()]

    def save(self, variables: Iterable[Any]) -> None:
        copy = self._backend.snapshot_on_host if self._on_host else self._backend.snapshot
        for variable in variables:
            if id(variable) not in self._copies:
                self._copies[id(variable)] = variable, copy(variable)

    def snapshot(self, variable: Any) -> Tensor:
        """A copy on the device, which serves both to measure the step and to take it back."""
        if self._on_host:
            return self._backend.snapshot(variable)
        self.save([variable])
        return self._copies[id(variable)][1]

    def undo(self) -> None:
        while self._copies:
            self._backend.restore(*self._copies.popitem()[1])
        self.python.restore()

    def clear(self) -> None:
        self._copies.clear()


class JournalingRecorder(Recorder):
    """Keeps `journal` as well. An optimizer's state is copied last, when the activations have been freed."""

    def __init__(self, model: Any, select: Selector | None, journal: Journal) -> None:
        self._journal = journal
        super().__init__(model, select, snapshot=journal.snapshot)

    def on_assign(self, variable: Any) -> None:
        self._journal.save([variable])

    def on_update(self, optimizer: Any, gradients: list[Any], variables: list[Any]) -> None:
        super().on_update(optimizer, gradients, variables)
        self._journal.save([*variables, *optimizer.variables])
