"""Traces a function for training and for inference, by the parameters that switch between the two."""

import functools
import inspect
import random
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import keras
import numpy as np

from keras_initkit._arguments import invalid
from tf1_compat._tensorflow import tf
from tf1_compat.convert.capture import endpoints
from tf1_compat.convert.capture.live import Trace, takes_keywords
from tf1_compat.convert.passes.training_ops import Survey
from tf1_compat.convert.switches import FLAG_VALUES, RATE_VALUES, Candidate, GraphProbe, Search, Settings

_FLAG_NAME = re.compile(
    r"_*(is|in|b)?_?train(ing)?(_?(phase|mode|flag))?|(phase|mode)_train|learning_phase", re.I
)
_TELLING_NAME = re.compile("train|test|eval|infer|phase|mode$|determin|drop|keep", re.IGNORECASE)
_RATE_NAME = re.compile("keep|rate|prob|dropout$", re.IGNORECASE)
# With a default of None, these are no flags, and True might do harm: as a path, it opens standard output.
_NO_FLAG_NAME = re.compile(
    "path|file|dir|ckpt|checkpoint|weights|name|scope|reuse|init|seed|fn|shape|size", re.IGNORECASE
)
_MODE = re.compile(r"(train|test|eval|infer|predict|val|valid)(ing|ence|u?ation|ion)?", re.IGNORECASE)
_USUAL_MODES = ("train", "infer", "test", "eval")  # "infer" is the value of tf.estimator.ModeKeys.PREDICT.

_USUAL_KEYWORDS = ("is_training", "training", "is_train", "train", "phase_train", "phase", "mode")


class Traces(NamedTuple):
    training: Trace
    inference: Trace
    feeds: dict[Any, Any]  # those that are left, for placeholders
    notes: list[str]  # on the rates whose defaults switch dropout off
    is_asked_for: bool  # whether the values that were fed explain all training ops in inference


class _Tracer:
    """Every trace sees the same draws from Python's and NumPy's generators."""

    def __init__(self, fn: Callable[..., Any], specs: Any, feeds: Mapping[Any, Any]) -> None:
        self._fn, self._specs, self._feeds = fn, specs, feeds
        self._defaults = {name: x.default for name, x in inspect.signature(fn).parameters.items()}
        self._python, self._numpy = random.getstate(), np.random.get_state()
        self._traces: dict[str, Trace] = {}
        self._surveys: dict[str, Survey | None] = {}
        self.trainable: set[str] = set()

    def trace(self, settings: Settings) -> Trace:
        if (key := self._key(settings)) not in self._traces:
            try:
                self._traces[key] = self._run(lambda: settings)
            except TypeError as error:
                if "Python bool" not in str(error):
                    raise
                # It hands its flag to tf.cond, so it was written for a placeholder.
                self._traces[key] = self._run(
                    lambda: {
                        name: tf.constant(x) if isinstance(x, bool) else x for name, x in settings.items()
                    }
                )
        return self._traces[key]

    def probe(self, settings: Settings) -> Survey | None:
        if (key := self._key(settings)) not in self._surveys:
            try:
                trace = self.trace(settings)
                # An option that asks for more outputs is no flag, whatever those do.
                keras.tree.assert_same_structure(trace.outputs, next(iter(self._traces.values())).outputs)
                ends = endpoints.find(trace.source, trace.inputs, trace.outputs, None, self._feeds)
                values = {name: pair[1] for name, pair in ends.feeds.items()}
                self._surveys[key] = GraphProbe(trace.source, ends)(values)
                self.trainable |= trace.source.trainable
            except (Exception, SystemExit):  # `fn` may refuse a value. One that is chosen raises again.
                self._surveys[key] = None
        return self._surveys[key]

    def _key(self, settings: Settings) -> str:
        changed = {name: x for name, x in settings.items() if x is not self._defaults.get(name)}
        return repr(sorted(changed.items()))

    def _run(self, options: Callable[[], Settings]) -> Trace:
        random.setstate(self._python)
        np.random.set_state(self._numpy)
        return Trace(self._fn, self._specs, options)


def trace_both(
    fn: Callable[..., Any], specs: Any, feeds: Mapping[Any, Any] | None, *, training_in_inference: bool
) -> Traces:
    if not callable(fn):
        raise invalid("fn", fn, "Pass a function of tensors.")
    free = _free_parameters(fn, specs)
    keywords = _likely_keywords(fn)
    parameters = {*free, *_without_tensors(fn, specs, [x for x in feeds or () if x in keywords])}
    given = {name: _pair(name, value) for name, value in (feeds or {}).items() if name in parameters}
    others = {name: value for name, value in (feeds or {}).items() if name not in given}
    found = {name: _candidate(fn, parameter) for name, parameter in free.items()}
    candidates = [x for name, x in found.items() if x and name not in given]
    tracer = _Tracer(fn, specs, others)
    search = Search(tracer.probe, dict(given), tracer.trainable)

    # Each value that is tried builds the model again, so names say where to look first.
    search.pairs |= {x.name: (True, False) for x in candidates if x.is_named}
    candidates = [x for x in candidates if not x.is_named]
    likely = [x for x in candidates if _TELLING_NAME.search(x.name) or not x.has_default]
    search.find_flags(likely, keep_defaults=training_in_inference)
    rest = [x for x in candidates if x not in likely]
    if rest and search.unasked(()):
        search.find_flags(rest, keep_defaults=training_in_inference)
    elif not search.pairs:
        search.find_flags([x for x in rest if not x.is_rate], keep_defaults=training_in_inference)
    hidden = [x for x in keywords if x not in (feeds or ())]
    _find_keyword(fn, hidden, search, keep_defaults=training_in_inference)
    _require_values(free, search)

    training, inference = (tracer.trace(search.settings(training=mode)) for mode in (True, False))
    is_switched = training is not inference
    rates = [x for x in candidates if x.is_rate and free[x.name].default in (0, 1)]
    rates = [x for x in rates if x in likely or not is_switched]
    notes = [_left_off_note(x.name) for x in rates if search.is_left_off(x, training=False)]
    fed = [Candidate(name, _values_like(fn, pair[1]), has_default=False) for name, pair in given.items()]
    return Traces(training, inference, others, notes, bool(fed) and not search.unasked(fed))


def _left_off_note(name: str) -> str:
    return (
        f"The default of {name!r} switches dropout off, in training too. To train with dropout, give its "
        f"values in training and in inference, as in feeds={{{name!r}: (0.5, 1.0)}} for a keep probability. "
        "One value for both silences this."
    )


def _likely_keywords(fn: Callable[..., Any]) -> list[str]:
    """What `fn` may look for in its `**kwargs`: the names that it spells out, and the usual ones."""
    parameters = inspect.signature(fn).parameters
    if all(x.kind is not x.VAR_KEYWORD for x in parameters.values()):
        return []
    spelled = [x for x in _strings(fn) if x.isidentifier() and _TELLING_NAME.search(x)]
    bound = fn.keywords if isinstance(fn, functools.partial) else {}
    return [x for x in dict.fromkeys([*spelled, *_USUAL_KEYWORDS]) if x not in parameters and x not in bound]


def _without_tensors(fn: Callable[..., Any], specs: Any, names: list[str]) -> list[str]:
    """A string in the code of `fn` may as well name a placeholder that it makes."""
    try:
        nodes = _Tracer(fn, specs, {}).trace({}).source.graph.nodes if names else {}
    except Exception:  # It may need these very keywords. Any other error is raised again later.
        return names
    return [name for name in names if name not in nodes]


def _find_keyword(fn: Callable[..., Any], names: list[str], search: Search, *, keep_defaults: bool) -> None:
    """Try `names` until the model has a switch, and nothing is left on in inference."""
    for name in names:
        training, inference = (search.probe(search.settings(training=mode)) for mode in (True, False))
        if training and inference and training.ops and not inference.ops:
            return
        if _RATE_NAME.search(name):
            values: tuple[Any, ...] = RATE_VALUES
        else:
            values = (*_modes(fn), *FLAG_VALUES) if name == "mode" else FLAG_VALUES
        search.find_flags([Candidate(name, values, has_default=True)], keep_defaults=keep_defaults)


def _free_parameters(fn: Callable[..., Any], specs: Any) -> dict[str, inspect.Parameter]:
    """Those that get no input, and that `functools.partial` has given no value."""
    parameters = inspect.signature(fn).parameters
    if takes_keywords(fn, specs):
        taken = set(specs)
    else:
        taken = set(list(parameters)[: len(specs) if isinstance(specs, list | tuple) else 1])
    taken |= set(fn.keywords) if isinstance(fn, functools.partial) else set()
    return {
        name: parameter
        for name, parameter in parameters.items()
        if name not in taken and parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    }


def _pair(name: str, value: Any) -> tuple[Any, Any]:
    if isinstance(value, tuple) and len(value) != 2:
        raise invalid("feeds", {name: value}, "Pass one value, or a pair (in training, in inference).")
    return value if isinstance(value, tuple) else (value, value)


def _candidate(fn: Callable[..., Any], parameter: inspect.Parameter) -> Candidate | None:
    name, default = parameter.name, parameter.default
    has_default = default is not parameter.empty
    is_bool = isinstance(default, bool) or ("mode" not in name and not isinstance(default, str))
    if name in ("is_training", "training") or (_FLAG_NAME.fullmatch(name) and is_bool):
        return Candidate(name, FLAG_VALUES, has_default, is_named=True)
    if default is None and _NO_FLAG_NAME.search(name):
        return None
    if default is None or not has_default:
        modes = _modes(fn) if "mode" in name or _spelled_modes(fn) else ()
        return Candidate(
            name, RATE_VALUES if _RATE_NAME.search(name) else (*FLAG_VALUES, *modes), has_default
        )
    is_whole_rate = type(default) is int and _RATE_NAME.search(name)
    values = _values_like(fn, float(default) if is_whole_rate else default)
    return Candidate(name, values, has_default) if values else None


def _values_like(fn: Callable[..., Any], value: Any) -> tuple[Any, ...]:
    """The values to try for a parameter that takes `value`."""
    if isinstance(value, str):
        return _modes(fn) if _MODE.fullmatch(value) else ()
    if isinstance(value, float):
        return RATE_VALUES if 0 <= value <= 1 else ()
    return FLAG_VALUES if isinstance(value, int | np.bool_) and value in (0, 1) else ()


def _modes(fn: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*_spelled_modes(fn), *_USUAL_MODES]))


def _spelled_modes(fn: Callable[..., Any]) -> list[str]:
    return [x for x in _strings(fn) if _MODE.fullmatch(x)]


def _strings(fn: Callable[..., Any]) -> list[str]:
    """Those that the code of `fn` spells out."""
    code = getattr(inspect.unwrap(getattr(fn, "func", fn)), "__code__", None)
    constants = keras.tree.flatten(list(getattr(code, "co_consts", ())))
    return [x for x in constants if isinstance(x, str)]


def _require_values(free: Mapping[str, inspect.Parameter], search: Search) -> None:
    if missing := [name for name, x in free.items() if x.default is x.empty and name not in search.pairs]:
        raise ValueError(
            f"`fn` also needs {', '.join(map(repr, missing))}. Give each an input, a value, or its values in "
            f"training and in inference (feeds={{{missing[0]!r}: (0.5, 1.0)}})."
        )
