"""The table from a TensorFlow op's type to the function that computes it with `keras.ops`."""

import enum
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from tf1_compat.convert.ops import values

Function = TypeVar("Function", bound=Callable[..., Any])


class Host(enum.Enum):
    """When a lowering gives a NumPy array, which later ops can take as a shape."""

    NEVER = enum.auto()
    ARRAYS = enum.auto()  # when all its inputs are arrays
    SIZES = enum.auto()  # the same, even if they hold a `Size`
    ALWAYS = enum.auto()  # It reads only its input's shape.


@dataclass(frozen=True, slots=True)
class Lowering:
    """Positional parameters are the op's inputs, and keyword-only ones its attributes.

    A parameter named `run` takes the current call's variables and seed. Several outputs are a list.
    """

    function: Callable[..., Any]
    host: Host
    forms: tuple[tuple[Any, ...], ...]  # each input's annotation. The last serves any further inputs.
    attributes: frozenset[str]
    takes_run: bool

    def form(self, index: int) -> tuple[Any, ...]:
        return self.forms[min(index, len(self.forms) - 1)]

    def runs_on_host(self, inputs: Sequence[Any]) -> bool:
        if self.host in (Host.NEVER, Host.ALWAYS) or not all(map(values.is_host, inputs)):
            return False
        return all(
            value.dtype != object or (self.host is Host.SIZES and self.is_data(index))
            for index, value in enumerate(inputs)
        )

    def on_host(self, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> list[Any]:
        arguments = [x if self.is_data(i) else self.form(i)[0](x) for i, x in enumerate(inputs)]
        with np.errstate(all="ignore"):  # As in TensorFlow, 1 / 0 is infinite, and no error.
            results = self.function(*arguments, **attributes)
        return [
            values.settle(result) if isinstance(result, np.ndarray | np.generic | values.Size) else result
            for result in (results if isinstance(results, list) else [results])
        ]

    def is_data(self, index: int) -> bool:
        return self.form(index)[0] in (values.as_tensor, values.as_operand, values.as_is)


LOWERINGS: dict[str, Lowering] = {}


def lowers(*op_types: str, host: Host = Host.NEVER) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        parameters = inspect.signature(function).parameters.values()
        forms = tuple(p.annotation.__metadata__ for p in parameters if p.kind is not p.KEYWORD_ONLY)
        keywords = frozenset(p.name for p in parameters if p.kind is p.KEYWORD_ONLY)
        lowering = Lowering(function, host, forms, keywords - {"run"}, "run" in keywords)
        LOWERINGS.update(dict.fromkeys(op_types, lowering))
        return function

    return register
