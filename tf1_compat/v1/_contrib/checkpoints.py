"""Filling variables from a checkpoint or from arrays."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from tf1_compat._tensorflow import shard_info
from tf1_compat.v1._contrib.variables import get_unique_variable, get_variable_full_name

__all__ = [
    "assign_from_checkpoint",
    "assign_from_checkpoint_fn",
    "assign_from_values",
    "assign_from_values_fn",
]


def _assignment(pairs: list[tuple[Any, Any]]) -> tuple[Any, dict[Any, Any]]:
    """An op and its feed. Feeding the values keeps them out of the graph."""
    holders = [tf.placeholder(v.dtype.base_dtype, v.shape, f"placeholder/{v.op.name}") for v, _ in pairs]
    assign = tf.group([v.assign(holder) for (v, _), holder in zip(pairs, holders, strict=True)])
    return assign, {holder: value for holder, (_, value) in zip(holders, pairs, strict=True)}


def assign_from_values(var_names_to_values: Mapping[str, Any]) -> tuple[Any, dict[Any, Any]]:
    variables = [get_unique_variable(name.removesuffix(":0")) for name in var_names_to_values]
    values = zip(variables, var_names_to_values.values(), strict=True)
    return _assignment([(v, np.reshape(value, v.shape.as_list())) for v, value in values])


def assign_from_values_fn(var_names_to_values: Mapping[str, Any]) -> Callable[[Any], Any]:
    assign, feed = assign_from_values(var_names_to_values)
    return lambda session: session.run(assign, feed)


def _by_name(var_list: Any, reader: Any, ignore_missing_vars: bool) -> dict[str, list[Any]]:
    """Each name in the checkpoint, with its variable or that variable's shards."""
    named = (
        var_list.items() if isinstance(var_list, dict) else [(get_variable_full_name(v), v) for v in var_list]
    )
    shards: dict[str, list[Any]] = {}
    for name, variables in named:
        if ignore_missing_vars and not reader.has_tensor(name):
            tf.logging.warning("The checkpoint lacks the variable %s.", name)
        else:
            shards.setdefault(name, []).extend(
                [variables] if isinstance(variables, tf.Variable) else variables
            )
    return shards


def assign_from_checkpoint(
    model_path: str, var_list: Any, ignore_missing_vars: bool = False
) -> tuple[Any, dict[Any, Any]]:
    """An op and a feed that restore `var_list`, a list or a dict by name in the checkpoint."""
    reader = tf.train.NewCheckpointReader(model_path)
    pairs = []
    for name, variables in _by_name(var_list, reader, ignore_missing_vars).items():
        if not reader.has_tensor(name):
            raise ValueError(f"The checkpoint {model_path} lacks the variable {name}.")
        whole = reader.get_tensor(name)
        for variable in variables:
            value = whole
            if shard := shard_info(variable):
                spans = zip(shard.var_offset, shard.var_shape, strict=True)
                value = whole[tuple(slice(start, start + size) for start, size in spans)]
            if variable.shape != np.shape(value):
                raise ValueError(f"{name} has shape {variable.shape}, but {np.shape(value)} in {model_path}.")
            pairs.append((variable, value))
    return _assignment(pairs)


def assign_from_checkpoint_fn(
    model_path: str, var_list: Any, ignore_missing_vars: bool = False, reshape_variables: bool = False
) -> Callable[[Any], None] | None:
    """A function of a session that restores `var_list`, or None if the checkpoint has none of it."""
    if not var_list:
        raise ValueError("Invalid `var_list`: it is empty. Pass the variables to restore.")
    if ignore_missing_vars:
        found = _by_name(var_list, tf.train.NewCheckpointReader(model_path), ignore_missing_vars)
        var_list = {name: v if shard_info(v[0]) else v[0] for name, v in found.items()}
        if not var_list:
            return None
    saver = tf.train.Saver(var_list, reshape=reshape_variables)
    return lambda session: saver.restore(session, model_path)
