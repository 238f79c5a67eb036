"""Finds what switches a model between training and inference, by trying values and seeing what they do.

The same search serves a graph's placeholders and a function's parameters.
"""

import copy
import itertools
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tf1_compat.convert.capture.dataflow import DTYPES, Dataflow
from tf1_compat.convert.capture.endpoints import Endpoints
from tf1_compat.convert.capture.flattening import Operation
from tf1_compat.convert.capture.graph_def import PLACEHOLDERS, VARIABLES, fed
from tf1_compat.convert.capture.modes import find_modes
from tf1_compat.convert.capture.source import Source
from tf1_compat.convert.lowering import Capture
from tf1_compat.convert.passes.training_ops import Survey, survey
from tf1_compat.convert.program import Spec

FLAG_VALUES = (True, False)
RATE_VALUES = (0.5, 1.0, 0.0)  # one that drops, and those at which a keep probability and a rate don't

Settings = Mapping[str, Any]
Pairs = dict[str, tuple[Any, Any]]  # values in training and in inference


@dataclass(frozen=True)
class Candidate:
    """A placeholder, a variable or a parameter that may be a switch."""

    name: str
    values: tuple[Any, ...]  # to try
    has_default: bool
    is_named: bool = False  # Its name or the user says that it is the training flag.

    @property
    def is_rate(self) -> bool:
        return self.values == RATE_VALUES


DEFAULT: Any = object()  # in a pair: whatever the candidate has when it is given no value


@dataclass
class Search:
    """`probe` surveys the model under some settings, or gives None if it can't be built with them."""

    probe: Callable[[Settings], Survey | None]
    pairs: Pairs
    trainable: Collection[str]

    def find_flags(self, candidates: Iterable[Candidate], *, keep_defaults: bool) -> None:
        """Add to `pairs` each candidate that turns dropout or batch statistics on and off in inference.

        One that matters only in training, as a `freeze_batch_norm` does, is an option and no flag.
        With `keep_defaults`, inference stays as the defaults have it.
        """
        ordered = sorted(candidates, key=lambda x: (not x.is_named, x.has_default, x.is_rate))
        for candidate in ordered:
            unset = [x for x in ordered if not x.has_default and x.name not in self.pairs and x != candidate]
            for guess in (0, 1) if unset else (0,):
                settings = self.settings(training=False) | {x.name: x.values[guess] for x in unset}
                if pair := self._switch(candidate, settings):
                    break
            if candidate.is_named:
                self.pairs[candidate.name] = pair or (True, False)
            elif pair and (pair[0] is DEFAULT or not candidate.is_rate):
                stays = keep_defaults and candidate.has_default
                self.pairs[candidate.name] = (pair[0], DEFAULT) if stays else pair

    def as_flag(self, rate: Candidate) -> Candidate:
        """A float that switches batch statistics between 0 and 1 is a flag, as no rate does that."""
        one, zero = (self.probe(self.settings(training=False) | {rate.name: x}) for x in (1.0, 0.0))
        is_flag = one and zero and one.batch_norms != zero.batch_norms
        return replace(rate, values=FLAG_VALUES) if is_flag else rate

    def settings(self, *, training: bool) -> dict[str, Any]:
        values = {name: pair[not training] for name, pair in self.pairs.items()}
        return {name: value for name, value in values.items() if value is not DEFAULT}

    def is_left_off(self, candidate: Candidate, *, training: bool) -> bool:
        """Whether its default switches off something that another value would switch on."""
        if not candidate.has_default or candidate.name in self.pairs:
            return False
        pair = self._switch(candidate, self.settings(training=training))
        return pair is not None and pair[0] is not DEFAULT

    def unasked(self, given: Iterable[Candidate]) -> dict[str, str]:
        """The training ops that run in inference, but for those that the `given` values ask for."""
        settings = self.settings(training=False)
        found = self.probe(settings)
        for candidate in given:
            for value in candidate.values if found and found.ops else ():
                other = self.probe(settings | {candidate.name: value})
                if found and other and len(other.ops) < len(found.ops):
                    found, settings[candidate.name] = other, value
        return found.ops if found else {}

    def _switch(self, candidate: Candidate, settings: Settings) -> tuple[Any, Any] | None:
        """The value at which the most training ops run, and that at which the fewest do, if they differ."""
        tried = [(DEFAULT, self.probe(settings))] if candidate.has_default and not candidate.is_named else []
        tried += [(value, self.probe({**settings, candidate.name: value})) for value in candidate.values]
        surveys = [(value, found) for value, found in tried if found]
        modes = [
            (on_value, off_value, len(on.ops) - len(off.ops))
            for (on_value, on), (off_value, off) in itertools.permutations(surveys, 2)
            if len(on.ops) > len(off.ops)
            and _are_alike(on_value, off_value)
            and (candidate.is_named or self._is_one_model(on, off))
        ]
        return max(modes, key=lambda mode: mode[2])[:2] if modes else None

    def _is_one_model(self, on: Survey, off: Survey) -> bool:
        """A `use_batch_norm` switches batch statistics too, but takes the layer away with them."""
        if any(name in self.trainable for name in on.variables - off.variables):
            return False
        has_stored = off.variables - on.variables or any(x not in self.trainable for x in off.variables)
        return on.batch_norms == off.batch_norms or bool(has_stored)


def _are_alike(first: Any, second: Any) -> bool:
    """Any mode's name is true as a flag, and any flag differs from "train"."""
    return first is DEFAULT or second is DEFAULT or type(first) is type(second)


class GraphProbe:
    """Surveys the outputs of a graph, with values in place of some of its tensors."""

    def __init__(self, source: Source, endpoints: Endpoints) -> None:
        self.capture = Capture(source, replace(endpoints, feeds=dict(endpoints.feeds)))
        self.modes = {
            name: x for name, x in find_modes(source.graph).items() if name in self.capture.graph.nodes
        }
        self._surveys: dict[str, Survey | None] = {}

    def __call__(self, settings: Settings) -> Survey | None:
        key = repr(sorted(settings.items()))
        if key not in self._surveys:
            try:
                self._surveys[key] = self._survey(settings)
            except ValueError:  # If it does so with the values that are chosen, the conversion reports it.
                self._surveys[key] = None
        return self._surveys[key]

    def _survey(self, settings: Settings) -> Survey:
        flow = self._flow(settings)
        return survey(flow.graph, filter(None, flow.tensors(self.capture.outputs)))

    def value_of(self, name: str, settings: Settings) -> Any:
        """That of a tensor, or None if it isn't constant."""
        flow = self._flow(settings)
        (tensor,) = flow.tensors([name])
        return flow.graph.constant(tensor) if tensor else None

    def _flow(self, settings: Settings) -> Dataflow:
        graph, endpoints = self.capture.source.graph, self.capture.endpoints
        flattened = copy.copy(self.capture.flattened)
        flattened.operations = dict(flattened.operations)
        given = dict.fromkeys(map(fed, endpoints.flat_inputs))
        for tensor, value in self._without_words(settings).items():
            name, spec = fed(tensor) if tensor in endpoints.cuts else tensor, graph.spec(tensor)
            flattened.operations[name] = Operation(name, "Placeholder", [], specs=[spec])
            fed_shape = [list(x.shape) for x in endpoints.feeds.get(tensor, ())]
            given[name] = _filled(value, replace(spec, shape=fed_shape[0]) if fed_shape else spec)
        return Dataflow(flattened, given)

    def _without_words(self, settings: Settings) -> Settings:
        """The results of a mode's comparisons take the place of its value."""
        results: dict[str, Any] = {}
        for name, mode in self.modes.items():
            if (word := settings.get(name, mode.default)) is not None:
                results |= mode.results(word)
        return results | {name: value for name, value in settings.items() if name not in self.modes}


class Settled(NamedTuple):
    left_off: list[str]  # the placeholders whose defaults switch a training op off in training
    unasked: dict[str, str]  # the training ops that run in inference without the user's word
    switches_batch_norm: bool


def settle(source: Source, endpoints: Endpoints, *, training_in_inference: bool) -> Settled:
    """Add the graph's switches to the feeds of `endpoints`."""
    probe = GraphProbe(source, endpoints)
    nodes = probe.capture.graph.nodes
    scalars = [name for name in nodes if name in source.graph.nodes and _may_switch(source, name)]
    candidates = [_candidate(source, name) for name in scalars]
    candidates += [Candidate(name, FLAG_VALUES, has_default=False, is_named=True) for name in endpoints.flags]
    candidates += [Candidate(name, x.words, x.default is not None) for name, x in probe.modes.items()]
    given = {name: pair for name, pair in endpoints.feeds.items() if name not in endpoints.flags}
    search = Search(probe, dict(given), source.trainable)
    candidates = [search.as_flag(x) if x.is_rate else x for x in candidates]
    search.find_flags(candidates, keep_defaults=training_in_inference)
    endpoints.feeds |= _feeds(search, probe)
    left_off = [x.name for x in candidates if search.is_left_off(x, training=True)]
    unasked = {} if training_in_inference else search.unasked(_candidate(source, name) for name in given)
    on, off = (probe(search.settings(training=mode)) for mode in (True, False))
    return Settled(left_off, unasked, bool(on and off and on.batch_norms > off.batch_norms))


def _feeds(search: Search, probe: GraphProbe) -> Pairs:
    """The switches' values as arrays. One whose default is computed has none, and leaves `search`."""
    pairs: Pairs = {}
    for name, mode in probe.modes.items():
        first, second = (search.settings(training=x).get(name, mode.default) for x in (True, False))
        if first is not None and second is not None:
            pairs |= mode.feeds(first, second)
    for name in [x for x in search.pairs if x not in probe.modes]:
        in_training, in_inference = (
            probe.value_of(name, search.settings(training=training)) if value is DEFAULT else value
            for training, value in zip((True, False), search.pairs[name], strict=True)
        )
        if in_training is None or in_inference is None:
            del search.pairs[name]
        else:
            pairs[name] = search.pairs[name] = in_training, in_inference
    spec = probe.capture.source.graph.spec
    return {name: (_filled(x, spec(name)), _filled(y, spec(name))) for name, (x, y) in pairs.items()}


def _may_switch(source: Source, name: str) -> bool:
    op, spec = source.graph.nodes[name].op, source.graph.spec(name)
    if op in VARIABLES:
        return spec.dtype == "bool" and spec.shape == []
    is_list = op == "PlaceholderWithDefault" and len(spec.shape or ()) == 1 and None not in (spec.shape or ())
    return op in PLACEHOLDERS and (not spec.shape or is_list) and spec.dtype in DTYPES


def _filled(value: Any, spec: Spec) -> Any:
    """A placeholder may hold a list of rates, one for each layer. A value that is tried stands for all."""
    array = np.asarray(value, spec.dtype)
    return np.full([size or 1 for size in spec.shape], array) if spec.shape and not array.ndim else array


def _candidate(source: Source, name: str) -> Candidate:
    node = source.graph.nodes.get(name)
    is_rate = "float" in source.graph.spec(name).dtype
    has_default = node is not None and node.op == "PlaceholderWithDefault"
    return Candidate(name, RATE_VALUES if is_rate else FLAG_VALUES, has_default)


def left_off_message(names: Iterable[str]) -> list[str]:
    return [
        f"The default of {name!r} switches dropout or batch statistics off, and nothing says what it is in "
        f"training. Give its values in training and in inference (feeds={{{name!r}: (0.5, 1.0)}}, "
        f"--feed {name}=0.5,1), or one value for both."
        for name in names
    ]


def unasked_message(ops: Mapping[str, str]) -> list[str]:
    if not ops:
        return []
    first = {kind: name for name, kind in reversed(list(ops.items()))}
    listed = " and ".join(f"{kind} (first at {name!r})" for kind, name in sorted(first.items()))
    return [
        f"In inference too, the model {listed}, as in training. Convert outputs that were built for "
        "inference, or the function that builds both, or feed the tensor that switches it (feeds=, --feed). "
        "If it is meant, say so (training_in_inference=True, --training-in-inference)."
    ]
