"""Creating variables, and finding them in the graph's collections."""

import functools
import re
from collections.abc import Iterable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat._tensorflow import shard_info
from tf1_compat.v1._contrib.arg_scope import add_arg_scope

__all__ = [
    "VariableDeviceChooser",
    "add_model_variable",
    "assert_or_get_global_step",
    "filter_variables",
    "get_local_variables",
    "get_model_variables",
    "get_trainable_variables",
    "get_unique_variable",
    "get_variable_full_name",
    "get_variables",
    "get_variables_by_name",
    "get_variables_by_suffix",
    "get_variables_to_restore",
    "global_variable",
    "local_variable",
    "model_variable",
    "variable",
]

Keys = tf.GraphKeys


@add_arg_scope
def variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    collections: Iterable[str] | None = None,
    caching_device: Any = None,
    device: Any = None,
    partitioner: Any = None,
    custom_getter: Any = None,
    use_resource: bool | None = None,
    synchronization: Any = tf.VariableSynchronization.AUTO,
    aggregation: Any = tf.VariableAggregation.NONE,
) -> Any:
    """`tf.get_variable`, on a device, and open to `arg_scope`."""
    get = tf.get_variable
    if custom_getter is not None:
        get = functools.partial(custom_getter, reuse=tf.get_variable_scope().reuse)
    with tf.device(device or ""):
        return get(
            name,
            shape=shape,
            dtype=dtype,
            initializer=initializer,
            regularizer=regularizer,
            trainable=trainable,
            collections=list(dict.fromkeys([Keys.GLOBAL_VARIABLES] if collections is None else collections)),
            caching_device=caching_device,
            partitioner=partitioner,
            use_resource=use_resource,
            synchronization=synchronization,
            aggregation=aggregation,
        )


@add_arg_scope
def model_variable(
    name: str,
    shape: Any = None,
    dtype: Any = tf.float32,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    collections: Iterable[str] | None = None,
    caching_device: Any = None,
    device: Any = None,
    partitioner: Any = None,
    custom_getter: Any = None,
    use_resource: bool | None = None,
    synchronization: Any = tf.VariableSynchronization.AUTO,
    aggregation: Any = tf.VariableAggregation.NONE,
) -> Any:
    """A `variable` that is also in `MODEL_VARIABLES`."""
    collections = [*(collections or []), Keys.GLOBAL_VARIABLES, Keys.MODEL_VARIABLES]
    return variable(**locals())


def _untrained_variable(
    collection: str,
    initial_value: Any,
    validate_shape: bool = True,
    name: str | None = None,
    use_resource: bool | None = None,
) -> Any:
    return tf.Variable(
        initial_value,
        trainable=False,
        collections=[collection],
        validate_shape=validate_shape,
        name=name,
        use_resource=use_resource,
    )


local_variable = functools.partial(_untrained_variable, Keys.LOCAL_VARIABLES)
global_variable = functools.partial(_untrained_variable, Keys.GLOBAL_VARIABLES)


def add_once(collection: str, var: Any) -> None:
    if not any(var is known for known in tf.get_collection_ref(collection)):
        tf.add_to_collection(collection, var)


def add_model_variable(var: Any) -> None:
    add_once(Keys.MODEL_VARIABLES, var)


def assert_or_get_global_step(graph: Any = None, global_step_tensor: Any = None) -> Any:
    if global_step_tensor is None:
        return tf.train.get_global_step(graph)
    tf.train.assert_global_step(global_step_tensor)
    return global_step_tensor


def get_variables(
    scope: Any = None, suffix: str | None = None, collection: str = Keys.GLOBAL_VARIABLES
) -> list[Any]:
    """The variables whose names match `scope` at the start and `suffix` at the end."""
    pattern = scope.name if isinstance(scope, tf.VariableScope) else scope
    if suffix is not None:
        pattern = f"{pattern or ''}.*{suffix}{'' if ':' in suffix else ':'}"
    return tf.get_collection(collection, pattern)


get_local_variables = functools.partial(get_variables, collection=Keys.LOCAL_VARIABLES)
get_model_variables = functools.partial(get_variables, collection=Keys.MODEL_VARIABLES)
get_trainable_variables = functools.partial(get_variables, collection=Keys.TRAINABLE_VARIABLES)


def get_variables_by_suffix(suffix: str, scope: Any = None) -> list[Any]:
    return get_variables(scope, suffix)


def get_variables_by_name(given_name: str, scope: Any = None) -> list[Any]:
    """The variables that were created as `given_name`, in whatever scope."""
    return get_variables(scope, f"/{given_name}:|^{given_name}:")


def get_variables_to_restore(
    include: Sequence[Any] | None = None, exclude: Sequence[Any] | None = None
) -> list[Any]:
    """The variables under the scopes of `include`, or all, less those under the scopes of `exclude`."""
    for name, scopes in [("include", include), ("exclude", exclude)]:
        if scopes is not None and not isinstance(scopes, list | tuple):
            raise TypeError(f"Invalid `{name}`: {scopes!r}. Pass a list or a tuple of scopes.")
    excluded = {id(v) for scope in exclude or [] for v in get_variables(scope)}
    included = [v for scope in ([None] if include is None else include) for v in get_variables(scope)]
    return [v for v in included if id(v) not in excluded]


def get_unique_variable(var_op_name: str) -> Any:
    for candidate in tf.global_variables():
        if candidate.op.name == var_op_name:
            return candidate
    raise ValueError(f"No variable is named {var_op_name!r}.")


def get_variable_full_name(var: Any) -> str:
    """The name in a checkpoint, which for a shard is that of the whole variable."""
    shard = shard_info(var)
    return shard.full_name if shard else var.op.name


def filter_variables(
    var_list: Sequence[Any],
    include_patterns: Sequence[str] | None = None,
    exclude_patterns: Sequence[str] | None = None,
    reg_search: bool = True,
) -> list[Any]:
    match = re.search if reg_search else re.match
    return [
        v
        for v in var_list
        if (include_patterns is None or any(match(pattern, v.name) for pattern in include_patterns))
        and not any(match(pattern, v.name) for pattern in exclude_patterns or [])
    ]


class VariableDeviceChooser:
    """A device function that deals variables out to `num_tasks` parameter servers in turn."""

    def __init__(
        self,
        num_tasks: int = 0,
        job_name: str = "ps",
        device_type: str = "CPU",
        device_index: int = 0,
        replica: int | None = None,
    ) -> None:
        self._device = {"replica": replica, "device_type": device_type, "device_index": device_index}
        self._num_tasks, self._job_name, self._calls = num_tasks, job_name, 0

    def __call__(self, op: Any) -> str:
        server = {"job": self._job_name, "task": self._calls % self._num_tasks} if self._num_tasks else {}
        self._calls += 1
        return tf.DeviceSpec(**self._device, **server).to_string()
