"""The five ways in. Each captures a graph, and hands it to the one pipeline."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import keras
import numpy as np

from tf1_compat._tensorflow import tf
from tf1_compat.convert.capture import endpoints, files, live
from tf1_compat.convert.capture.checkpoint import PathLike
from tf1_compat.convert.capture.source import Source
from tf1_compat.convert.lowering import Capture, block_of, blueprint_of
from tf1_compat.convert.model import ConvertedModel
from tf1_compat.convert.program import Blueprint, Reader, Weight

Feeds = Mapping[Any, Any] | None


def _build(blueprint: Blueprint, source: Source, name: str | None) -> ConvertedModel:
    weights = [weight for scope in blueprint.scopes for weight in scope.weights]
    for weight in weights:
        if constraint := source.constraints.get(weight.name):
            trace = live.Trace(constraint, tf.TensorSpec(weight.shape, weight.dtype))
            weight.constraint = block_of(capture(trace.source, trace.inputs, trace.outputs, None, None))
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


def capture(source: Source, inputs: Any, outputs: Any, training: Any, feeds: Feeds) -> Capture:
    ends = endpoints.find(source, inputs, outputs, training, feeds)
    ends.inputs, ends.outputs = (
        _unwrapped(ends.inputs, inputs is None),
        _unwrapped(ends.outputs, outputs is None),
    )
    return Capture(source, ends, *endpoints.companions(source, ends))


def _unwrapped(nest: Any, from_signature: bool) -> Any:
    """A list of one tensor stands for that tensor, and so does a signature of one."""
    single = len(leaves := keras.tree.flatten(nest)) == 1
    return leaves[0] if single and (from_signature or isinstance(nest, list)) else nest


def convert(captured: Capture, name: str | None = None) -> ConvertedModel:
    return _build(blueprint_of(captured, captured), captured.source, name)


def from_function(
    fn: Callable[..., Any], inputs: Any, *, feeds: Feeds = None, name: str | None = None
) -> ConvertedModel:
    """Convert TF1 code: a function that uses `get_variable`, `tf.Variable`, `tf.layers`, slim and the like.

    The model has every variable that `fn` makes, with the values that its initializer gives.
    `load_checkpoint` fills in trained ones.

    Args:
        fn: Takes a tensor for each input, and returns a tensor, or a list or dict of them. A parameter
            named `is_training` or `training` gets Keras' training flag as a Python bool, so `fn` runs twice.
        inputs: A `keras.Input`, or a list or dict of them. If `fn` needs to know the batch size, give
            them any `batch_size` over 1. The model takes other sizes where the graph allows it.
        feeds: Values for placeholders that `fn` makes itself, as in `from_session`.
        name: The model's name.

    Returns:
        A built `ConvertedModel`, whose outputs have the structure that `fn` returns.

    Raises:
        UnsupportedOpError: The outputs need ops that can't be converted.
        ValueError: A placeholder has no value, or the graph is over a limit.
    """
    traces = training, inference = live.trace_both(fn, inputs)
    captures = {}
    for trace in dict.fromkeys(traces):
        ends = endpoints.find(trace.source, trace.inputs, trace.outputs, None, feeds)
        ends.inputs = _unwrapped(ends.inputs, from_signature=False)
        captures[trace] = Capture(trace.source, ends, trace.source.losses, trace.source.updates)
    try:
        keras.tree.assert_same_structure(training.outputs, inference.outputs)
    except ValueError as error:
        raise ValueError("`fn` must return the same structure in training and in inference.") from error

    def open(weights: Sequence[Weight]) -> Reader:
        late = [weight for weight in weights if weight.name not in training.source.graph.nodes]
        values = inference.initial_values(late) if late else {}
        values |= training.initial_values([weight for weight in weights if weight.name not in values])
        return live.reader_of(values)

    every = {*training.variables, *inference.variables}
    blueprint = blueprint_of(captures[training], captures[inference], every_variable=every)
    return _build(blueprint, replace(training.source, open=open), name)


def from_session(
    session: Any,
    inputs: Any = None,
    outputs: Any = None,
    *,
    training: Any = None,
    feeds: Feeds = None,
    name: str | None = None,
) -> ConvertedModel:
    """Convert the graph of a live `tf.Session`, with its variables' current values. Neither is changed.

    Args:
        session: The session.
        inputs: A tensor or its name, or a list or dict of them. Any tensor will do: the graph is cut
            there. By default, the placeholders that the outputs need.
        outputs: The same. By default, the graph's only end.
        training: The boolean placeholder that Keras' training flag replaces. One whose name says
            "train" is found without this.
        feeds: For any other placeholder, its value, or a pair of its values in training and in
            inference: `{"keep_prob:0": (0.5, 1.0)}`.
        name: The model's name.

    Returns:
        A built `ConvertedModel`, with the regularizers and the updates that belong to its outputs.

    Raises:
        UnsupportedOpError: The outputs need ops that can't be converted.
        ValueError: The ends are not plain, a placeholder or a variable has no value, or the graph is
            over a limit. The message lists the tensors to choose from.
    """
    return convert(capture(live.read_session(session), inputs, outputs, training, feeds), name)


def from_checkpoint(
    path: PathLike,
    inputs: Any = None,
    outputs: Any = None,
    *,
    training: Any = None,
    feeds: Feeds = None,
    meta: PathLike | None = None,
    moving_averages: bool = False,
    name: str | None = None,
) -> ConvertedModel:
    """Convert a checkpoint and its `.meta` file, without the source code.

    `inputs`, `outputs`, `training`, `feeds`, `name`, the result and its errors are as in `from_session`.

    Args:
        path: The checkpoint's prefix, one of its files, or its folder, which means the latest one there.
        meta: The `.meta` file, if it isn't beside the checkpoint. An inference graph will do.
        moving_averages: Take the shadows that `tf.train.ExponentialMovingAverage` kept.

    Raises:
        FileNotFoundError: The checkpoint or its `.meta` file is missing.
        ValueError: A file is damaged, or the checkpoint lacks a variable of the graph.
    """
    source = files.read_checkpoint(path, meta, moving_averages=moving_averages)
    return convert(capture(source, inputs, outputs, training, feeds), name)


def from_frozen_graph(
    path: PathLike,
    inputs: Any = None,
    outputs: Any = None,
    *,
    training: Any = None,
    feeds: Feeds = None,
    name: str | None = None,
) -> ConvertedModel:
    """Convert a frozen graph. Its weights become trainable again, except for moving statistics.

    `inputs`, `outputs`, `training`, `feeds`, `name`, the result and its errors are as in `from_session`.

    Args:
        path: A `GraphDef`, binary (`.pb`) or text (`.pbtxt`).

    Raises:
        FileNotFoundError: There is no such file.
        ValueError: It is damaged, is over a limit, or still has variables.
    """
    return convert(capture(files.read_frozen_graph(path), inputs, outputs, training, feeds), name)


def from_saved_model(
    path: PathLike,
    inputs: Any = None,
    outputs: Any = None,
    *,
    training: Any = None,
    feeds: Feeds = None,
    signature: str | None = None,
    name: str | None = None,
) -> ConvertedModel:
    """Convert a TF1 SavedModel.

    `inputs`, `outputs`, `training`, `feeds`, `name`, the result and its errors are as in `from_session`,
    except that the ends default to the signature's, whose keys serve as names.

    Args:
        path: Its folder, its `saved_model.pb`, or a folder of numbered versions, which means the highest.
        signature: By default the only one, or else "serving_default".

    Raises:
        FileNotFoundError: It or its variables are missing.
        ValueError: It is damaged, is from TensorFlow 2, or has no such signature.
    """
    return convert(capture(files.read_saved_model(path, signature), inputs, outputs, training, feeds), name)
