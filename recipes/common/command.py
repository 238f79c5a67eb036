"""A recipe's command line, read off its `main`."""

import argparse
import inspect
import logging
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

import keras

from common.lab import Lab


def run(main: Callable[..., object], arguments: Sequence[str] | None = None) -> None:
    """Call `main(lab, ...)`. Each of its other parameters, a count or a tuple of them, is an option."""
    parser = argparse.ArgumentParser(
        description=main.__globals__["__doc__"], formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--data", default=Lab.source, help="digits (default), fashion-mnist, or a folder of its idx files")
    add("--examples", type=count, default=Lab.examples, help="use at most this many (%(default)s)")
    add("--out", type=Path, default="logs/recipes", help="for the figure and the logs (%(default)s)")
    for name, parameter in list(inspect.signature(main).parameters.items())[1:]:
        many = "+" if isinstance(parameter.default, tuple) else None
        flag = f"--{name.replace('_', '-')}"
        add(flag, type=count, nargs=many, default=parameter.default, help="default: %(default)s")
    options = vars(parser.parse_args(arguments))

    lab = Lab(
        options.pop("out") / Path(inspect.getfile(main)).stem, options.pop("data"), options.pop("examples")
    )
    # TensorFlow takes the steps of many models for one step that is traced again and again.
    logging.getLogger("tensorflow").addFilter(lambda record: "retracing" not in record.getMessage())
    keras.utils.set_random_seed(0)
    main(lab, **options)
    if lab.folder.exists():
        print(f"Logs:   {shlex.join(['tensorboard', '--logdir', str(lab.folder)])}")


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not 1 or more")
    return int(text)
