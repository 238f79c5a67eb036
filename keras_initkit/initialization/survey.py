"""Finds how a model's weighted layers are connected, by watching one pass.

A subclassed model has no graph to read. So each layer's output is replaced by a probe, and each
layer's input is compared with the probes before it. It is a function of one probe where only an
activation lies in between, and a sum of several where a residual branch joins its stream.
"""

import collections
import itertools
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from keras_initkit.gains import Vector
from keras_initkit.initialization import probes
from keras_initkit.initialization.curves import Curve
from keras_initkit.initialization.draft import Draft
from keras_initkit.initialization.parts import Activation, Norm, Part, Run, Table, View, to_host
from keras_initkit.initialization.passes import Pass
from keras_initkit.initializers.sampling import Array

_REMEMBERED = 32  # signals of each width: more than any residual branch has
_RECTIFIERS = (keras.activations.relu, keras.activations.relu6)


class Link(NamedTuple):
    """An input that is an elementwise function of one call's output, before its activation."""

    source: "Call"
    curve: Curve
    runs: int  # how many times the source's channels come side by side, as after `Flatten`


@dataclass(eq=False)
class Call:
    part: Part
    level: int  # how many layers come before it, residual branches aside
    link: Link | None
    readers: list["Call"] = field(default_factory=list)
    curve: Curve | None = None  # what its output goes through
    norm_before: Norm | None = None  # that curve
    norm_after: Norm | None = None
    is_rectified: bool = False  # Its output goes through a function that is flat below zero.
    is_gate: bool = False  # Its output only multiplies another's.
    branch: list["Call"] = field(default_factory=list)  # the residual branch that it ends, last first

    @property
    def normalized(self) -> bool:
        return bool(self.norm_before or self.norm_after)

    def lineage(self) -> list["Call"]:
        """This call and those that feed it through activations alone, nearest first."""
        calls = [self]
        while link := calls[-1].link:
            calls.append(link.source)
        return calls


class _Signal(NamedTuple):
    fingerprint: Vector
    level: int
    call: Call | None  # whose output it is, or is a function of
    is_output: bool


class Survey:
    def __init__(self, forward: Pass, draft: Draft, x: Any) -> None:
        self.calls: list[Call] = []
        self.tied: set[int] = set()  # the ids of weights that other layers than their own read
        self._examples = len(keras.tree.flatten(x)[0])
        self._rng = np.random.default_rng(0)
        self._probes = collections.deque[tuple[probes.Probe, Call]](maxlen=_REMEMBERED)
        self._signals: dict[int, collections.deque[_Signal]] = collections.defaultdict(
            lambda: collections.deque(maxlen=_REMEMBERED)
        )
        draft.on_read = lambda variable: None if forward.inside else self.tied.add(id(variable))
        for output in keras.tree.flatten(forward.run(x, self._on_call, training=False)):
            if ops.is_tensor(output):
                self._explain(self._look_at(output, View()))

    def _on_call(self, part: Part, x: Any, run: Run) -> Any:
        if isinstance(part, Norm):  # It changes no connection, so the probes go through as they are.
            if link := self._link(self._look_at(x, part.reads)):
                straight = link.curve.plain.bend[0] < 1e-3
                setattr(link.source, "norm_before" if straight else "norm_after", part)
            return x
        if isinstance(part, Activation):
            outputs = run()
            if link := self._link(self._look_at(outputs, self.calls[-1].part.writes) if self.calls else None):
                link.source.is_rectified |= link.curve.rectifies
            return outputs
        level, link = (0, None) if isinstance(part, Table) else self._explain(self._look_at(x, part.reads))
        call = Call(part, level + 1, link)
        self.calls.append(call)
        if link:
            link.source.readers.append(call)
        outputs = run()
        first, *others = keras.tree.flatten(outputs) or [None]
        if not ops.is_tensor(first) or not self._has_examples(first, part.writes):
            return outputs
        probe = probes.Probe(self._examples, part.writes.channels(first.shape), self._rng)
        self._probes.append((probe, call))
        self._remember(probe.values, call.level, call, is_output=True)
        probed = part.activate(
            ops.convert_to_tensor(part.writes.fill(probe.values, first.shape), first.dtype)
        )
        if getattr(part.layer, "activation", None) in _RECTIFIERS:
            call.is_rectified = True
        return keras.tree.pack_sequence_as(outputs, [probed, *others])

    def _explain(self, seen: Array | None) -> tuple[int, Link | None]:
        """The level of a signal, and its link if it has one. Notes the branches that end in it."""
        level = self.calls[-1].level if self.calls else 0
        if seen is None:
            return level, None
        if link := self._link(seen) or self._link_through_gate(seen):
            level = link.source.level
            link.source.curve = link.source.curve or link.curve
            link.source.is_rectified |= link.curve.rectifies
        else:
            signals = self._signals[seen.shape[1]]
            chosen = probes.summands(probes.fingerprint(seen), [signal.fingerprint for signal in signals])
            if chosen:
                shortcut, *others = sorted((signals[index] for index in chosen), key=lambda s: s.level)
                level, upstream = shortcut.level, set(shortcut.call.lineage() if shortcut.call else ())
                for end in others:
                    if end.is_output and end.call and end.level > level and not end.call.branch:
                        end.call.branch = [call for call in end.call.lineage() if call not in upstream]
        self._remember(seen, level, link.source if link else None, is_output=False)
        return level, link

    def _link(self, seen: Array | None) -> Link | None:
        for probe, call in reversed(self._probes):
            if seen is not None and (curve := probe.trace(seen)):
                return Link(call, curve, seen.shape[1] // probe.values.shape[1])
        return None

    def _link_through_gate(self, seen: Array) -> Link | None:
        """If `seen` is one output times a function of another, the link with that gate at rest."""
        for (probe, call), (gating, gate) in itertools.permutations(list(self._probes)[-4:], 2):
            if call.level == gate.level and seen.shape == probe.values.shape == gating.values.shape:
                output = to_host(call.part.activate(ops.convert_to_tensor(probe.values)))
                opening = gating.trace(seen / output) if output.all() else None
                if opening and opening.offset > 0.1 and (curve := probe.trace(output * opening.offset)):
                    gate.is_gate = True
                    return Link(call, curve, 1)
        return None

    def _remember(self, seen: Array, level: int, call: Call | None, *, is_output: bool) -> None:
        self._signals[seen.shape[1]].append(_Signal(probes.fingerprint(seen), level, call, is_output))

    def _look_at(self, x: Any, view: View) -> Array | None:
        """The channels of each example at a position in the middle, clear of any padding."""
        if not self._has_examples(x, view):
            return None
        values = view.channels_last(ops.convert_to_numpy(x))
        for _ in values.shape[2:]:
            values = values[:, values.shape[1] // 2]
        positions = values.reshape(self._examples, -1, values.shape[-1])  # folded into the batch
        return positions[:, positions.shape[1] // 2].astype("float32")

    def _has_examples(self, x: Any, view: View) -> bool:
        is_float = keras.backend.is_float_dtype(x.dtype)
        return (
            is_float and len(x.shape) > view.axes and math.prod(x.shape) > 0 and not len(x) % self._examples
        )
