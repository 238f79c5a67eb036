"""Functions that moved from contrib into the core, where their parameters have other names or places."""

import inspect
from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat import v1


def with_parameters(function: Callable[..., Any], *leading: str) -> Callable[..., Any]:
    """`function`, with other first parameters: `"name"` moves one, and `"old=new"` renames it too."""
    today = inspect.signature(function).parameters
    new_names = {entry.partition("=")[0]: entry.rpartition("=")[2] for entry in leading}
    new_names |= {name: name for name in today if name not in new_names.values()}
    signature = inspect.Signature([today[new].replace(name=old) for old, new in new_names.items()])

    def call(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        return function(**{new_names[old]: value for old, value in given.items()})

    call.__name__, call.__doc__ = function.__name__, function.__doc__
    call.__signature__ = signature  # type: ignore[attr-defined]
    return call


init_from_checkpoint = with_parameters(tf.train.init_from_checkpoint, "checkpoint_dir=ckpt_dir_or_file")
list_variables = with_parameters(tf.train.list_variables, "checkpoint_dir=ckpt_dir_or_file")
load_checkpoint = with_parameters(tf.train.load_checkpoint, "filepattern=ckpt_dir_or_file")
load_variable = with_parameters(tf.train.load_variable, "checkpoint_dir=ckpt_dir_or_file")
reduce_sum_n = with_parameters(tf.add_n, "tensors=inputs")
make_template = v1.python.ops.template.make_template_internal


def visualize_embeddings(summary_writer: Any, config: Any) -> None:
    from tensorboard.plugins import projector

    projector.visualize_embeddings(summary_writer, config)


function = with_parameters(
    tf.function,
    "func",
    "input_signature",
    "autograph",
    "experimental_autograph_options",
    "experimental_relax_shapes",
    "experimental_compile",
)
