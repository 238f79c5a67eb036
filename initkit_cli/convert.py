"""`tf1-compat convert`."""

import argparse
import ast
import contextlib
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from initkit_cli.startup import importing

WRITTEN, DISAGREED = 0, 1
_FAULTS_SHOWN = 6


def add_command(commands: Any) -> None:
    command = commands.add_parser(
        "convert",
        help="turn a TF1 model into a Keras 3 model",
        description="Convert a TF1 model, check it against the original, and save it if they agree.",
        epilog=f"exit status: {WRITTEN} if it was written, {DISAGREED} if the two disagree, 2 on an error",
    )
    command.set_defaults(run=_run)
    add = command.add_argument
    add(
        "source",
        type=Path,
        metavar="SOURCE",
        help="a checkpoint with its .meta, a frozen graph or a SavedModel",
    )
    add("-o", dest="target", type=Path, required=True, metavar="MODEL.keras", help="the file to write")
    for end in ("input", "output"):
        add(
            f"--{end}",
            f"--{end}s",
            dest=f"{end}s",
            action="extend",
            type=lambda text: text.split(","),
            metavar="TENSOR",
            help=f"an {end} of the model; may be repeated (default: found, if plain)",
        )
    add("--training", metavar="TENSOR", help="the boolean placeholder that Keras' training flag replaces")
    add(
        "--feed",
        action="append",
        type=_feed,
        default=[],
        metavar="TENSOR=TRAINING[,INFERENCE]",
        help="a placeholder's values, as in keep_prob=0.5,1; may be repeated",
    )
    for option, verb in (("--include", "carry over"), ("--exclude", "leave behind")):
        add(
            option,
            action="append",
            metavar="NAME",
            help=f"a loss or an update to {verb}: a node, a pattern or a collection; may be repeated",
        )
    add(
        "--training-in-inference",
        action="store_true",
        help="let the model drop units or use the batch's statistics in inference",
    )
    add("--meta", type=Path, metavar="FILE", help="the .meta file, if it isn't beside the checkpoint")
    add("--moving-averages", action="store_true", help="take the checkpoint's moving-average shadows")
    add("--signature", metavar="NAME", help="the SavedModel's signature (default: serving_default)")
    add("--data", type=Path, metavar="FILE", help="inputs for the check, as .npy or .npz (default: random)")
    add(
        "--tolerance",
        type=float,
        default=1e-4,
        metavar="X",
        help="the largest difference allowed (default: 1e-4)",
    )
    add("--no-check", action="store_true", help="write the model without running either")


def _feed(text: str) -> tuple[str, Any]:
    name, _, listed = text.partition("=")
    try:
        values = ast.literal_eval(f"[{listed.title()}]")
    except (ValueError, SyntaxError):
        words = listed.split(",")  # the values of a string, as in mode=train,eval
        values = words if all(map(str.isidentifier, words)) else []
    if not name or len(values) not in (1, 2):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not of the form keep_prob=0.5,1 or is_training=true,false"
        )
    return name, (values[0], values[-1])


def _run(arguments: argparse.Namespace) -> int:
    with _exiting_on_sigterm():
        return _convert(arguments)


@contextlib.contextmanager
def _exiting_on_sigterm() -> Iterator[None]:
    """By default the signal ends Python at once, and leaves temporary folders behind."""

    def exit_cleanly(number: int, frame: object) -> None:
        sys.exit(128 + number)  # as a shell reports it

    with contextlib.ExitStack() as stack:
        for name in ("SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)
            is_default = number and signal.getsignal(number) == signal.SIG_DFL
            if number and is_default and threading.current_thread() is threading.main_thread():
                stack.callback(signal.signal, number, signal.signal(number, exit_cleanly))
        yield


def _convert(arguments: argparse.Namespace) -> int:
    target = arguments.target
    if target.suffix != ".keras" or target.is_dir() or not os.access(target.resolve().parent, os.W_OK):
        raise ValueError(
            f"Can't write {os.fspath(target)!r}: name a .keras file, in a folder that exists and is writable."
        )
    if arguments.data and not arguments.data.is_file():
        raise FileNotFoundError(f"{os.fspath(arguments.data)!r} is not a file.")
    with importing():
        from tf1_compat.convert import sources, verification
        from tf1_compat.convert.errors import abridged

    captured = sources.capture(
        _read(arguments),
        arguments.inputs,
        arguments.outputs,
        arguments.training,
        dict(arguments.feed),
        arguments.include,
        arguments.exclude,
        arguments.training_in_inference,
    )
    data = arguments.data and _inputs(arguments.data, captured.inputs)
    model = sources.convert(captured)
    print(*_description(captured, model.blueprint), sep="\n")
    if not arguments.no_check:
        check = verification.compare(captured, model, data, arguments.tolerance)
        print(f"largest difference from the original: {check.largest:.3g}")
        for reason in check.unchecked:
            print(f"note   Not checked: {reason}.")
        if check.faults:
            listed = abridged(check.faults, _FAULTS_SHOWN)
            print(
                f"tf1-compat: the conversion disagrees with the original ({listed}). Nothing was written.",
                file=sys.stderr,
            )
            return DISAGREED
    verb = "replaced" if target.exists() else "wrote"
    _save(model, target.resolve())
    print(f"{verb} {target}: {len(model.layers)} layers, {model.count_params():,} weights")
    return WRITTEN


def _description(captured: Any, blueprint: Any) -> Iterator[str]:
    """The model's ends, and what of TF1's training setup it may have got without its user's knowing."""
    from tf1_compat.convert.capture.graph_def import fed
    from tf1_compat.convert.program import origin, walk

    for kind, specs in (("input", blueprint.inputs), ("output", blueprint.outputs)):
        for spec in specs:
            yield f"{kind:<7}{spec.name}: {spec}"
    for name, (in_training, in_inference) in captured.endpoints.feeds.items():
        is_used = any(fed(name) in node.input for node in captured.graph.proto.node)
        if is_used and in_training.ndim == 0 and in_training != in_inference:
            yield f"switch {name}: {in_training!s} in training, {in_inference!s} in inference"
    for name, node in captured.graph.nodes.items():
        if node.op == "PlaceholderWithDefault":
            yield f"note   {name} keeps its default in training too. --feed or --training changes that."
    for note in captured.notes:
        yield f"note   {note}"
    if node := next((x for x in walk(blueprint.inference.nodes) if x.op == "Dropout"), None):
        yield f"note   Dropout is on in inference too, first at {origin(node)}."


def _save(model: Any, target: Path) -> None:
    """An earlier file stays whole until the new one is."""
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        model.save(written := Path(folder, "model.keras"))
        written.replace(target)


def _read(arguments: argparse.Namespace) -> Any:
    from tf1_compat.convert.capture import files

    kind = files.kind_of(arguments.source)
    for option, owner in (
        ("meta", "checkpoint"),
        ("moving_averages", "checkpoint"),
        ("signature", "SavedModel"),
    ):
        if getattr(arguments, option) and kind != owner:
            raise ValueError(f"--{option.replace('_', '-')} is for a {owner}, and the source is a {kind}.")
    if kind == "checkpoint":
        return files.read_checkpoint(
            arguments.source, arguments.meta, moving_averages=arguments.moving_averages
        )
    if kind == "SavedModel":
        return files.read_saved_model(arguments.source, arguments.signature)
    return files.read_frozen_graph(arguments.source)


def _inputs(path: Path, specs: list[Any]) -> list[Any]:
    """The first examples in `path`, found as they would be for a Keras model with these inputs."""
    from initkit_cli.data_files import load_batch

    inputs = [SimpleNamespace(name=spec.name, shape=spec.shape or [None]) for spec in specs]
    arrays, _ = load_batch(path, SimpleNamespace(inputs=inputs, input=[0] * len(specs), compiled=False), 8)
    return arrays if len(specs) > 1 else [arrays]
