"""Reads `.meta` files, frozen graphs and SavedModels. They are parsed, and nothing in them is run."""

import functools
import os
import re
from pathlib import Path
from typing import Any

from keras_initkit._arguments import one_of
from tf1_compat._tensorflow import saved_model_proto, tf
from tf1_compat.convert.capture.graph_def import SHAPES, GraphDef
from tf1_compat.convert.capture.source import Source, from_meta_graph, thawed
from tf1_compat.convert.checkpoints import Checkpoint, PathLike

_SAVED_MODEL = ("saved_model.pb", "saved_model.pbtxt")
_FOREIGN = {
    b"PK\x03\x04": "a zip archive",
    b"\x89HDF": "an HDF5 file",
    b"\x1f\x8b": "a gzip archive",
    b"version https://git-lfs": "a Git LFS pointer",
}


def _parse(path: Path, kind: Any, what: str, graph_of: Any) -> Any:
    from google.protobuf import message, text_format

    if not path.is_file():
        raise FileNotFoundError(f"There is no {what} at {os.fspath(path)!r}.")
    data, cause = path.read_bytes(), None
    try:
        is_text = path.suffix in (".pbtxt", ".txt")
        proto = text_format.Parse(data.decode("utf-8-sig"), kind()) if is_text else kind.FromString(data)
        if (nodes := graph_of(proto).node) and all(node.name and node.op.isidentifier() for node in nodes):
            return proto
    except (message.DecodeError, text_format.ParseError, UnicodeError, IndexError, RecursionError) as error:
        cause = error
    found = next((name for start, name in _FOREIGN.items() if data.startswith(start)), None)
    fault = f"is {found}, and not" if found else "is truncated, or is not"
    raise ValueError(f"{os.fspath(path)!r} {fault} a TensorFlow {what}.") from cause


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
