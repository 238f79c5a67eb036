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
from keras_initkit.initialization.kept.keeper import Keeper
from keras_initkit.initialization.parts import Activation, Part, Run, Target, kind_of
from keras_initkit.initialization.passes import Pass
from keras_initkit.initialization.plan import plan
from keras_initkit.initialization.report import DeferredReport
from keras_initkit.initialization.selection import Selection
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
    model: Any,
    x: Any = None,
    *,
    seed: int | None = None,
    scheme: str = "auto",
    layers: Any = None,
    exclude: Any = None,
) -> Report:
    """Replace the random weights of `model`, so that activations and gradients keep their scale.

    What someone chose stays: constants such as a zero kernel or a bias prior, unless they keep the model
    from training, and weights that were loaded or assigned. A model that was fitted in this process
    starts afresh. On any error the weights stay as they were.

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
        layers: Which layers to set, with all that they hold: as in `VarianceMonitor`. They are set
            even if their weights were loaded.
        exclude: Which layers to leave alone, picked in the same way. It overrules `layers`.

    Returns:
        The report of `diagnose` on the new weights. Its `left_alone` says which were not set, and why.

    Raises:
        ValueError: If `x` doesn't fit the model, or if every kernel was loaded or chosen.
    """
    if not isinstance(model, keras.layers.Layer):
        raise _arguments.invalid("model", model, "Pass a Keras 3 model.")
    _arguments.one_of("scheme", scheme, ["auto", "lsuv", *_PLAIN])
    seed, has_data = _arguments.seed(seed), x is not None
    if has_data:
        x = examples.checked_batch(x)
        batches.build_for(model, x)
    elif scheme == "lsuv":
        raise ValueError('scheme="lsuv" scales each layer by measuring it. Pass a batch as `x`.')
    elif not model.built or not model.weights:
        raise ValueError(f"{model.name!r} has no weights yet. Build it first, or pass a batch as `x`.")
    selection = Selection(model, layers, exclude)
    draft = Draft(model, random.getrandbits(64) if seed is None else seed)
    parts = [
        kind(site.operation, site.path or model.name, draft.is_free)
        for site in selection.sites
        if (kind := kind_of(site.operation))
    ]
    keeper = Keeper(model, selection, parts, draft)
    if not keeper.keeps_anything:  # Activation layers matter only to whether a constant does harm.
        parts = [part for part in parts if not isinstance(part, Activation)]
    forward = Pass(model, [part for part in parts if part.watched])

    with draft:
        _reset(parts, draft)
        if not has_data:
            x = _noise_if_it_fits(forward) if scheme in _PLAIN else examples.noise(model)
        needs_wiring = scheme == "auto" or (keeper.keeps_anything and x is not None)
        survey = _survey(model, forward, draft, x) if needs_wiring else None
        if keeper.release_harmful(survey.calls if survey else []):
            _reset(parts, draft)
        draw = functools.partial(_draw, scheme, parts, survey, draft, forward, x if has_data else None)
        draw()
        if survey and keeper.release_dormant(survey.calls, x):
            _reset(parts, draft)
            draw()
        keeper.require_something_to_set()
        _adopt_kernels(selection.sites, draft)

    state = [
        (v, np.array(ops.convert_to_numpy(v))) for v in model.trainable_weights if id(v) not in draft.values
    ]
    draft.commit()
    keeper.remember()
    restarts.announce(model)
    measure = functools.partial(_measure, model, x, [*state, *draft.values.values()])
    return DeferredReport(measure, keeper.left_alone())


def _reset(parts: list[Part], draft: Draft) -> None:
    for part in parts:
        if not part.frozen:
            part.reset(draft)


def _draw(scheme: str, parts: list[Part], survey: Survey | None, draft: Draft, forward: Pass, x: Any) -> None:
    """Draw the kernels that are ours, and scale them on `x` if there is one and the scheme measures."""
    drawn = [part for part in parts if part.drawn]
    if scheme in _PLAIN:
        for part in drawn:
            part.draw_plainly(draft, _PLAIN[scheme])
        if x is not None:
            forward.run(x, training=True)  # to see that it fits
        return
    if survey and scheme == "auto":
        targets = plan(survey, parts)
    else:
        targets = {part: Target(orthogonal=True, about_mean=True) for part in parts}
    for part in drawn:
        part.draw(draft, targets[part])
    if x is not None:
        _calibrate({part: targets[part] for part in drawn}, draft, forward, x)


def _survey(model: Any, forward: Pass, draft: Draft, x: Any) -> Survey:
    with contextlib.suppress(ValueError):  # The model may be tied to the size of its batch.
        return Survey(forward, draft, examples.resized_for_survey(model, x))
    return Survey(forward, draft, x)


def _calibrate(pending: dict[Part, Target], draft: Draft, forward: Pass, x: Any) -> None:
    """Scale each layer as the batch reaches it. A shared layer goes by its first call."""

    def handle(part: Part, inputs: Any, run: Run) -> Any:
        return part.calibrate(draft, pending.pop(part), inputs, run) if part in pending else run()

    forward.run(x, handle, training=True)


def _noise_if_it_fits(forward: Pass) -> Any:
    """A batch to report on, or None if the model takes no noise. A plain scheme can do without."""
    with contextlib.suppress(ValueError):
        noise = examples.noise(forward.model)
        forward.run(noise, training=True)
        return noise
    return None


def _adopt_kernels(sites: list[walk.Site], draft: Draft) -> None:
    """Give each weight normalization the lengths of the kernels that were just set inside it."""
    for layer in (site.operation for site in sites if isinstance(site.operation, WeightNormalization)):
        if any(id(kernel) in draft.values for kernel in filter(walk.is_kernel, layer.layer.weights)):
            layer.adopt_kernels()
            for variable in _keras_private.own_weights(layer):
                draft.overwrite(variable, ops.convert_to_numpy(variable))


def _measure(model: Any, x: Any, state: list[tuple[Any, Any]]) -> Report:
    if x is None:
        return Report([], [])
    with keras.StatelessScope(state):
        return diagnose(model, x)
