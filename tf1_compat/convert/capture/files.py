"""Reads `.meta` files, frozen graphs and SavedModels. They are parsed, and nothing in them is run."""

import functools
import os
import re
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

from keras_initkit._arguments import one_of
from tf1_compat._tensorflow import saved_model_proto, tf
from tf1_compat.convert import limits
from tf1_compat.convert.capture.checkpoint import Checkpoint, PathLike
from tf1_compat.convert.capture.formats import first_bytes, foreign_format
from tf1_compat.convert.capture.graph_def import SHAPES, GraphDef
from tf1_compat.convert.capture.source import Source, from_meta_graph, thawed

_SAVED_MODEL = ("saved_model.pb", "saved_model.pbtxt")
# write_graph writes text unless it is told otherwise, whatever the file is called.
_TEXT_STARTS = (b"node {", b"meta_info_def {")


def _parse(path: Path, kind: Any, what: str, graph_of: Callable[[Any], Any]) -> Any:
    from google.protobuf import message, text_format

    name = repr(os.fspath(path))
    if not path.is_file():
        raise FileNotFoundError(f"There is no {what} at {name}.")
    if found := foreign_format(path):
        raise ValueError(f"{name} is {found}, and not a TensorFlow {what}.")
    is_text = path.suffix.lower() in (".pbtxt", ".txt") or first_bytes(path).startswith(_TEXT_STARTS)
    limit, remedy = (
        (limits.TEXT_BYTES, "Write it with as_text=False.") if is_text else (limits.FILE_BYTES, "")
    )
    limits.require(path.stat().st_size, limit, f"{name} has {{}} bytes", remedy)
    try:
        if is_text:
            proto = text_format.Parse(path.read_text("utf-8-sig"), kind())
        else:
            proto = kind.FromString(path.read_bytes())
        nodes = graph_of(proto).node
    except (message.DecodeError, text_format.ParseError, UnicodeError, IndexError, RecursionError) as error:
        reason = textwrap.shorten(str(error)[:1000], 160)
        raise ValueError(f"{name} is truncated, or is not a TensorFlow {what} ({reason}).") from error
    if not nodes or not all(node.name and node.op.isidentifier() for node in nodes):
        raise ValueError(f"{name} is truncated, or is not a TensorFlow {what}.")
    return proto


def _finished(source: Source) -> Source:
    source.has_shapes = all(SHAPES in node.attr for node in source.graph.proto.node if node.op == "Const")
    return thawed(source)


def read_frozen_graph(path: PathLike) -> Source:
    graph = GraphDef(_parse(Path(path), tf.compat.v1.GraphDef, "frozen graph", lambda proto: proto))

    def refuse(weights: Any) -> Any:
        raise ValueError(
            f"{os.fspath(path)!r} is not frozen: it has variables, such as {weights[0].name!r}, and not "
            "their values. Convert the checkpoint with its .meta file."
        )

    return _finished(Source(graph, refuse, set()))


def read_checkpoint(path: PathLike, meta: PathLike | None, *, moving_averages: bool) -> Source:
    checkpoint = Checkpoint(path)
    if meta is None:
        beside = [Path(path)] if Path(path).suffix == ".meta" else [Path(f"{checkpoint.prefix}.meta")]
        found = beside if beside[0].is_file() else sorted(checkpoint.prefix.parent.glob("*.meta"))
        if len(found) != 1:
            raise FileNotFoundError(
                f"{os.fspath(beside[0])!r} is missing, and a checkpoint alone holds no graph. Name a "
                ".meta file (meta=, --meta), or use from_function on the model's code, and load_checkpoint."
            )
        meta = found[0]
    proto = _parse(Path(meta), tf.compat.v1.MetaGraphDef, ".meta file", lambda proto: proto.graph_def)
    return _finished(
        from_meta_graph(proto, functools.partial(checkpoint.open, moving_averages=moving_averages))
    )


def _saved_model_file(path: Path) -> Path | None:
    """The file itself, or the one in this folder, or in its highest numbered version."""
    if path.name in _SAVED_MODEL:
        return path
    versions = sorted((x for x in path.glob("[0-9]*") if x.name.isdecimal()), key=lambda x: -int(x.name))
    return next((x / name for x in (path, *versions) for name in _SAVED_MODEL if (x / name).is_file()), None)


def read_saved_model(path: PathLike, signature: str | None) -> Source:
    file = _saved_model_file(Path(path)) or Path(path, _SAVED_MODEL[0])
    proto = _parse(file, saved_model_proto(), "SavedModel", lambda proto: proto.meta_graphs[0].graph_def)
    meta = next((x for x in proto.meta_graphs if "serve" in x.meta_info_def.tags), proto.meta_graphs[0])
    if meta.object_graph_def.nodes:
        raise ValueError(
            f"{os.fspath(path)!r} is a TensorFlow 2 SavedModel. keras.layers.TFSMLayer loads those."
        )
    source = from_meta_graph(
        meta, lambda weights: Checkpoint(file.parent / "variables/variables").open(weights)
    )
    signatures = {key: value for key, value in meta.signature_def.items() if not key.startswith("__")}
    if signature is None and len(signatures) == 1:
        (signature,) = signatures
    if signature is not None or signatures:
        chosen = signatures[one_of("signature", signature or "serving_default", signatures)]
        inputs, outputs = ({key: x[key].name for key in sorted(x)} for x in (chosen.inputs, chosen.outputs))
        source.signature = inputs, outputs
    return _finished(source)


def kind_of(path: PathLike) -> str:
    """Which of the three `path` is: "SavedModel", "frozen graph" or "checkpoint"."""
    path = Path(path)
    if _saved_model_file(path):
        return "SavedModel"
    if path.suffix in (".pb", ".pbtxt"):
        return "frozen graph"
    is_part = re.search(r"^checkpoint$|\.(ckpt|index|meta|data-)", path.name)
    return "frozen graph" if path.is_file() and not is_part else "checkpoint"
