"""One call that sets all of a model's weights, so that the signal keeps its scale through depth."""

import contextlib
import functools
import random
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_initkit import _arguments, _keras_private, initializers
from keras_initkit.initialization import examples
from keras_initkit.initialization.draft import Draft
from keras_initkit.initialization.parts import Part, Run, Target, kind_of
from keras_initkit.initialization.passes import Pass
from keras_initkit.initialization.plan import plan
from keras_initkit.initialization.report import DeferredReport
from keras_initkit.initialization.survey import Survey
from keras_initkit.layers import WeightNormalization
from keras_initkit.signal import batches, restarts, walk
from keras_initkit.signal.diagnose import diagnose
from keras_initkit_reports.report import Report

_PLAIN = {
    "glorot": initializers.GlorotUniform,
    "he": initializers.HeNormal,
    "lecun": initializers.LecunNormal,
    "orthogonal": initializers.Orthogonal,
}


def initialize(
    model: Any, x: Any = None, *, seed: int | None = None, scheme: str = "auto", layers: Any = None
) -> Report:
    """Set the trainable weights of `model`, so that activations and gradients keep their scale.

    On any error the weights stay as they were. The report is that of `diagnose` on the new weights,
    and its `left_alone` says which weights were not set, and why.

    >>> model = keras.Sequential([keras.layers.Dense(32, "gelu") for _ in range(30)])
    >>> report = initialize(model, np.random.default_rng(0).normal(size=(128, 32)), seed=0)
    >>> round(report.layers[28].activation_variance / report.layers[0].activation_variance, 1)
    1.0

    Args:
        model: A Keras model, or a single layer. It must be built, unless `x` is given.
        x: One batch (an array, or a list or dict of them), or a dataset, whose first batch is used.
            Without it, inputs are taken to be standardized, and scales come from theory.
        seed: An integer, or None for fresh weights. Each weight gets a stream of its own.
        scheme: `"auto"`, or plain `"glorot"`, `"he"`, `"lecun"`, `"orthogonal"` or `"lsuv"`.
        layers: Which layers to set, with all that they hold: as in `VarianceMonitor`.
    """
    if not isinstance(model, keras.layers.Layer):
        raise _arguments.invalid("model", model, "Pass a Keras 3 model.")
    _arguments.one_of("scheme", scheme, ["auto", "lsuv", *_PLAIN])
    seed, select, has_data = _arguments.seed(seed), walk.selector(layers), x is not None
    if has_data:
        x = examples.checked_batch(x)
        batches.build_for(model, x)
    elif scheme == "lsuv":
        raise ValueError('scheme="lsuv" scales each layer by measuring it. Pass a batch as `x`.')
    elif not model.built or not model.weights:
        raise ValueError(f"{model.name!r} has no weights yet. Build it first, or pass a batch as `x`.")
    walk.check_selection(model, layers)

    sites = [site for site in walk.walk(model, select).values() if isinstance(site.operation, keras.Layer)]
    parts = [
        kind(site.operation, site.path or model.name, selected=site.selected)
        for site in sites
        if (kind := kind_of(site.operation))
    ]
    forward = Pass(model, [part for part in parts if part.watched])
    chosen = [part for part in parts if part.chosen]

    with Draft(model, random.getrandbits(64) if seed is None else seed) as draft:
        for part in chosen:
            part.reset(draft)
        if scheme in _PLAIN:
            x = _set_plainly(_PLAIN[scheme], chosen, draft, forward, x)
        else:
            x = x if has_data else examples.noise(model)
            if scheme == "auto":
                targets = plan(_survey(model, forward, draft, x), parts)
            else:
                targets = {part: Target(orthogonal=True, about_mean=True) for part in parts}
            for part in chosen:
                part.draw(draft, targets[part])
            if has_data:
                _calibrate({part: targets[part] for part in chosen}, draft, forward, x)
        _adopt_kernels(sites, draft)

    left_alone = _left_alone(model, sites, draft)
    state = [
        (v, np.array(ops.convert_to_numpy(v))) for v in model.trainable_weights if id(v) not in draft.values
    ]
    draft.commit()
    restarts.announce(model)
    return DeferredReport(functools.partial(_measure, model, x, [*state, *draft.values.values()]), left_alone)


def _survey(model: Any, forward: Pass, draft: Draft, x: Any) -> Survey:
    with contextlib.suppress(ValueError):  # The model may be tied to the size of its batch.
        return Survey(forward, draft, examples.resized_for_survey(model, x))
    return Survey(forward, draft, x)


def _calibrate(pending: dict[Part, Target], draft: Draft, forward: Pass, x: Any) -> None:
    """Scale each layer as the batch reaches it. A shared layer goes by its first call."""

    def handle(part: Part, inputs: Any, run: Run) -> Any:
        return part.calibrate(draft, pending.pop(part), inputs, run) if part in pending else run()

    forward.run(x, handle, training=True)


def _set_plainly(kind: Any, parts: list[Part], draft: Draft, forward: Pass, x: Any) -> Any:
    """Returns the batch to report on: `x`, or else noise, or None if the model takes none."""
    for part in parts:
        part.draw_plainly(draft, kind)
    with contextlib.suppress(ValueError) if x is None else contextlib.nullcontext():
        batch = examples.noise(forward.model) if x is None else x
        forward.run(batch, training=True)  # to see that it fits
        return batch
    return None


def _adopt_kernels(sites: list[walk.Site], draft: Draft) -> None:
    """Give each weight normalization the lengths of the kernels that were just set inside it."""
    for layer in (site.operation for site in sites if isinstance(site.operation, WeightNormalization)):
        if any(id(variable) in draft.values for variable in layer.layer.weights):
            layer.adopt_kernels()
            for variable in _keras_private.own_weights(layer):
                draft.overwrite(variable, ops.convert_to_numpy(variable))


def _left_alone(model: Any, sites: list[walk.Site], draft: Draft) -> dict[str, str]:
    reasons = {}
    for site in sites:
        layer = site.operation
        for variable in _keras_private.own_weights(layer):
            if id(variable) in draft.values:
                continue
            if not site.selected:
                reason = "not in `layers`"
            elif layer.quantization_mode or getattr(layer, "lora_enabled", False):
                reason = "quantized, or adapted by LoRA"
            elif not variable.trainable:
                reason = "frozen"
            else:
                reason = "no rule for it, and measuring gives no scale"
            reasons[f"{site.path or model.name}/{variable.name}"] = reason
    return reasons


def _measure(model: Any, x: Any, state: list[tuple[Any, Any]]) -> Report:
    if x is None:
        return Report([], [])
    with keras.StatelessScope(state):
        return diagnose(model, x)
