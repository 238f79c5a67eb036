"""Random inputs for the check. Nothing says how large a free axis or an id may be, so several are tried."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tf1_compat.convert import limits
from tf1_compat.convert.program import Spec

_FREE_SIZES = (32, 224, 8)
_ID_BOUNDS = (64, 8, 2, 1)
_SMALL_BATCH = 2


@dataclass(frozen=True)
class Recipe:
    """How to draw an array for each input."""

    specs: Sequence[Spec]
    free_size: int
    id_bounds: tuple[int, ...]  # for each input
    batch_size: int | None = None  # None is that of an input that has one, or else a small one
    signed: bool = False
    seed: int = 0

    def draw(self) -> list[Any]:
        rng, arrays = np.random.default_rng(self.seed), []
        fixed_sizes = [spec.shape[0] for spec in self.specs if spec.shape and spec.shape[0]]
        batch_size = self.batch_size or next(iter(fixed_sizes), _SMALL_BATCH)
        for spec, bound in zip(self.specs, self.id_bounds, strict=True):
            free = [batch_size] + [self.free_size] * len(spec.shape or ())
            shape = [
                guess if size is None else size for size, guess in zip(spec.shape or (), free, strict=False)
            ]
            limits.require_tensor(spec.name, shape)
            values: Any
            if "float" in spec.dtype:
                values = rng.standard_normal(shape) if self.signed else rng.random(shape)
            else:
                values = rng.integers(2 if spec.dtype == "bool" else bound, size=shape)
            arrays.append(np.asarray(values, spec.dtype))
        return arrays


def first_guesses(specs: Sequence[Spec]) -> Iterator[Recipe]:
    """Small and positive inputs, which most graphs take."""
    if shapeless := [spec.name for spec in specs if spec.shape is None]:
        raise ValueError(
            f"The graph doesn't give the shape of {shapeless[0]!r}. Pass inputs for the check (--data)."
        )
    has_free_axis = any(None in (spec.shape or ())[1:] for spec in specs)
    has_ids = any("int" in spec.dtype for spec in specs)
    for size in _FREE_SIZES if has_free_axis else _FREE_SIZES[:1]:
        for bound in _ID_BOUNDS if has_ids else _ID_BOUNDS[:1]:
            yield Recipe(specs, size, (bound,) * len(specs))
