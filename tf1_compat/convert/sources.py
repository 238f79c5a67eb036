"""The five ways in. Each captures a graph, and hands it to the one pipeline."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import keras
import numpy as np

from keras_initkit.initialization.kept.origins import mark_as_loaded
from tf1_compat._tensorflow import tf
from tf1_compat.convert.capture import endpoints, files, live
from tf1_compat.convert.capture.checkpoint import PathLike
from tf1_compat.convert.capture.source import Source
from tf1_compat.convert.capture.surroundings import Choices
from tf1_compat.convert.companions import with_companions
from tf1_compat.convert.lowering import Capture, block_of, blueprint_of
from tf1_compat.convert.model import ConvertedModel
from tf1_compat.convert.parameters import trace_both
from tf1_compat.convert.program import Blueprint, Reader, Weight

Feeds = Mapping[Any, Any] | None


def _build(blueprint: Blueprint, captured: Capture, source: Source, name: str | None) -> ConvertedModel:
    weights = [weight for scope in blueprint.scopes for weight in scope.weights]
    for weight in weights:
        if constraint := source.constraints.get(weight.name):
            trace = live.Trace(constraint, tf.TensorSpec(weight.shape, weight.dtype))
            ends = endpoints.find(trace.source, trace.inputs, trace.outputs, None, None)
            weight.constraint = block_of(Capture(trace.source, ends))
        elif weight.name in captured.constraints:
            weight.constraint = block_of(captured.constraints[weight.name])
    if not weights:
        return ConvertedModel(blueprint, name=name)
    reader = source.open(weights)

    def read(weight: Weight) -> Any:
        value = np.asarray(reader(weight))
        sample = value.reshape(-1)[:: value.size // 4096 + 1].astype("float64")
        if sample.size and np.isfinite(sample).all():
            weight.mean, weight.std = float(sample.mean()), float(sample.std())
        return value

    return ConvertedModel(blueprint, read=read, name=name)


def capture(
    source: Source,
    inputs: Any,
    outputs: Any,
    training: Any,
    feeds: Feeds,
    include: Any = None,
    exclude: Any = None,
    training_in_inference: bool = False,
) -> Capture:
    ends = endpoints.find(source, inputs, outputs, training, feeds)
    ends.inputs, ends.outputs = (
        _unwrapped(ends.inputs, inputs is None),
        _unwrapped(ends.outputs, outputs is None),
    )
    choices = Choices.of([source], include, exclude)
    return with_companions(source, ends, choices, training_in_inference=training_in_inference)


def _unwrapped(nest: Any, from_signature: bool) -> Any:
    """A list of one tensor stands for that tensor, and so does a signature of one."""
    single = len(leaves := keras.tree.flatten(nest)) == 1
    return leaves[0] if single and (from_signature or isinstance(nest, list)) else nest


def convert(captured: Capture, name: str | None = None) -> ConvertedModel:
    model = _build(blueprint_of(captured, captured), captured, captured.source, name)
    mark_as_loaded(model)
    return model


def _warn(notes: Sequence[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=3)  # at the line that called for the conversion


def from_function(
    fn: Callable[..., Any],
    inputs: Any,
    *,
    feeds: Feeds = None,
    include: Any = None,
    exclude: Any = None,
    training_in_inference: bool = False,
    name: str | None = None,
) -> ConvertedModel:
    """Convert TF1 code: a function that uses `get_variable`, `tf.Variable`, `tf.layers`, slim and the like.

    The model has every variable that `fn` makes, with the values that its initializer gives.
    `load_checkpoint` fills in trained ones.

    Args:
        fn: Takes a tensor for each input, and returns a tensor, or a list or dict of them. A parameter
            that switches dropout or batch norm follows Keras' training flag. To find it, `fn` is run
            several times, each in a graph of its own, with other values for its flags, rates and modes.
        inputs: A `keras.Input`, or a list or dict of them. If `fn` needs to know the batch size, give
            them any `batch_size` over 1. The model takes other sizes where the graph allows it.
        feeds: Values for parameters of `fn`, and for placeholders that it makes, as in `from_session`.
        include: As in `from_session`.
        exclude: As in `from_session`.
        training_in_inference: As in `from_session`.
        name: The model's name.

    Returns:
        A built `ConvertedModel`, whose outputs have the structure that `fn` returns.

    Raises:
        UnsupportedOpError: The outputs need ops that can't be converted.
        ValueError: A placeholder or a parameter has no value, the model needs your word as in
            `from_session`, or the graph is over a limit.
    """
    traces = trace_both(fn, inputs, feeds, training_in_inference=training_in_inference)
    training, inference = traces.training, traces.inference
    choices = Choices.of([training.source, inference.source], include, exclude)
    allowed, read = training_in_inference or traces.is_asked_for, set[str]()
    captures = {}
    for trace in dict.fromkeys((inference, training)):
        ends = endpoints.find(trace.source, trace.inputs, trace.outputs, None, traces.feeds)
        ends.inputs = _unwrapped(ends.inputs, from_signature=False)
        captures[trace] = with_companions(
            trace.source, ends, choices, training_in_inference=allowed, also_read=read
        )
        read = set(captures[trace].graph.nodes)
    try:
        keras.tree.assert_same_structure(training.outputs, inference.outputs)
    except ValueError as error:
        raise ValueError("`fn` must return the same structure in training and in inference.") from error

    def open(weights: Sequence[Weight]) -> Reader:
        late = [weight for weight in weights if weight.name not in training.source.graph.nodes]
        values = inference.initial_values(late) if late else {}
        values |= training.initial_values([weight for weight in weights if weight.name not in values])
        return live.reader_of(values)

    def rebuild(batch_size: int) -> list[Capture]:
        rebuilt = {
            trace: Capture(trace.at_batch_size(batch_size).source, x.endpoints, x.losses, x.updates, x.states)
            for trace, x in captures.items()
        }
        return [rebuilt[training], rebuilt[inference]]

    every = {*training.variables, *inference.variables}
    blueprint = blueprint_of(captures[training], captures[inference], every_variable=every, rebuild=rebuild)
    _warn([*captures[training].notes, *traces.notes])
    return _build(blueprint, captures[training], replace(training.source, open=open), name)


def from_session(
    session: Any,
    inputs: Any = None,
    outputs: Any = None,
    *,
    training: Any = None,
    feeds: Feeds = None,
    include: Any = None,
    exclude: Any = None,
    training_in_inference: bool = False,
    name: str | None = None,
) -> ConvertedModel:
    """Convert the graph of a live `tf.Session`, with its variables' current values. Neither is changed.

    Args:
        session: The session.
        inputs: A tensor or its name, or a list or dict of them. Any tensor will do: the graph is cut
            there. By default, the placeholders that the outputs need.
        outputs: The same. By default, the graph's only end.
        training: The boolean placeholder that Keras' training flag replaces. One that switches dropout
            or batch norm, or whose name says "train", is found without this.
        feeds: For any other placeholder, its value, or a pair of its values in training and in
            inference: `{"keep_prob:0": (0.5, 1.0)}`.
        include: Losses and updates to carry over besides those that are found: tensors, ops, their
            names, patterns such as "clip/*", or the names of collections.
        exclude: Losses and updates to leave behind, named in the same way.
        training_in_inference: Let the model drop units or use the batch's statistics in inference.
        name: The model's name.

    Returns:
        A built `ConvertedModel`, with the regularizers and the updates that belong to its outputs.

    Raises:
        UnsupportedOpError: The outputs need ops that can't be converted.
        ValueError: The ends are not plain, a placeholder or a variable has no value, or the graph is
            over a limit. The message lists the tensors to choose from. Or the model needs your word: it
            would leave a loss or an update behind, or would not switch between training and inference.

    Warns:
        UserWarning: A penalty on weights is written into the task loss, and stays behind with it.
    """
    source = live.read_session(session)
    captured = capture(source, inputs, outputs, training, feeds, include, exclude, training_in_inference)
    _warn(captured.notes)
    return convert(captured, name)


def from_checkpoint(
    path: PathLike,
    inputs: Any = None,
    outputs: Any = None,
    *,
    training: Any = None,
    feeds: Feeds = None,
    include: Any = None,
    exclude: Any = None,
    training_in_inference: bool = False,
    meta: PathLike | None = None,
    moving_averages: bool = False,
    name: str | None = None,
) -> ConvertedModel:
    """Convert a checkpoint and its `.meta` file, without the source code.

    The arguments not listed here, the result and its errors are as in `from_session`.

    Args:
        path: The checkpoint's prefix, one of its files, or its folder, which means the latest one there.
        meta: The `.meta` file, if it isn't beside the checkpoint. An inference graph will do.
        moving_averages: Take the shadows that `tf.train.ExponentialMovingAverage` kept.

    Raises:
        FileNotFoundError: The checkpoint or its `.meta` file is missing.
        ValueError: A file is damaged, or the checkpoint lacks a variable of the graph.
    """
    source = files.read_checkpoint(path, meta, moving_averages=moving_averages)
    captured = capture(source, inputs, outputs, training, feeds, include, exclude, training_in_inference)
    _warn(captured.notes)
    return convert(captured, name)


def from_frozen_graph(
    path: PathLike,
    inputs: Any = None,
    outputs: Any = None,
    *,
    training: Any = None,
    feeds: Feeds = None,
    include: Any = None,
    exclude: Any = None,
    training_in_inference: bool = False,
    name: str | None = None,
) -> ConvertedModel:
    """Convert a frozen graph. Its weights become trainable again, except for moving statistics.

    The arguments not listed here, the result and its errors are as in `from_session`.

    Args:
        path: A `GraphDef`, binary (`.pb`) or text (`.pbtxt`).

    Raises:
        FileNotFoundError: There is no such file.
        ValueError: It is damaged, is over a limit, or still has variables.
    """
    source = files.read_frozen_graph(path)
    captured = capture(source, inputs, outputs, training, feeds, include, exclude, training_in_inference)
    _warn(captured.notes)
    return convert(captured, name)


def from_saved_model(
    path: PathLike,
    inputs: Any = None,
    outputs: Any = None,
    *,
    training: Any = None,
    feeds: Feeds = None,
    include: Any = None,
    exclude: Any = None,
    training_in_inference: bool = False,
    signature: str | None = None,
    name: str | None = None,
) -> ConvertedModel:
    """Convert a TF1 SavedModel.

    The arguments not listed here, the result and its errors are as in `from_session`,
    except that the ends default to the signature's, whose keys serve as names.

    Args:
        path: Its folder, its `saved_model.pb`, or a folder of numbered versions, which means the highest.
        signature: By default the only one, or else "serving_default".

    Raises:
        FileNotFoundError: It or its variables are missing.
        ValueError: It is damaged, is from TensorFlow 2, or has no such signature.
    """
    source = files.read_saved_model(path, signature)
    captured = capture(source, inputs, outputs, training, feeds, include, exclude, training_in_inference)
    _warn(captured.notes)
    return convert(captured, name)
