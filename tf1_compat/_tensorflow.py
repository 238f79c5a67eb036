"""TensorFlow, imported on first use, and every private name of it that this package relies on."""

import functools
import importlib
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from tf1_compat._callers import called_by_tf1_code

_FLOATS = (float, np.floating)
_GLOBAL_GRAPH = object()  # stands for the default graph, which may not have been made yet
_tf1_graphs: weakref.WeakSet[Any] = weakref.WeakSet()


class _Lazy:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # doctest, pickle and the like probe for these
            raise AttributeError(name)
        import tensorflow

        return getattr(tensorflow, name)


tf: Any = _Lazy()


def eager_mode() -> AbstractContextManager[None]:
    """Execute eagerly, even inside a `tf.Graph`, which `tf.init_scope` does not leave."""
    import tensorflow

    return tensorflow.__internal__.eager_context.eager_mode()


def traces_for_xla() -> bool:
    """Whether the graph that is being built is that of a function with `jit_compile`."""
    import tensorflow

    return tensorflow.__internal__.get_enclosing_xla_context() is not None


def constant_shape(shape: Any) -> Any:
    """A `TensorShape` with as much of the tensor `shape` as is known before it runs."""
    from tensorflow.python.framework.tensor_util import constant_value_as_shape

    return constant_value_as_shape(shape)


def shard_info(variable: Any) -> Any:
    """Where a partitioned variable's shard lies in the whole, or None for any other variable."""
    return variable._get_save_slice_info()


@functools.cache
def _module(name: str) -> Any:
    """A private module, for the functions that run each time a shape is indexed."""
    return importlib.import_module(f"tensorflow.python.{name}")


def _outermost_graph() -> Any:
    """The graph being built, around any function being traced. None under eager execution."""
    ops = _module("framework.ops")
    if ops.context.executing_eagerly():
        return None
    # Asking more would create the default graph, after which eager execution can't be turned on.
    if ops.has_default_graph() and ops.executing_eagerly_outside_functions():
        return None
    entered = (graph for graph in reversed(ops._default_graph_stack.stack) if not graph.building_function)
    graph = next(entered, _GLOBAL_GRAPH)
    return _GLOBAL_GRAPH if graph is ops._default_graph_stack._global_default_graph else graph


def in_tf1_graph() -> bool:
    """Whether a TF1 graph is being built: the global one, or one that TF1 code has made or added to."""
    graph = _outermost_graph()
    if graph is None:
        return False
    if graph is _GLOBAL_GRAPH or graph in _tf1_graphs or not _module("tf2").enabled():
        return True
    if called_by_tf1_code():
        _tf1_graphs.add(graph)
    return graph in _tf1_graphs


def enter_tf1() -> None:
    """TF1 code is running, so the graph being built, if there is one, follows TF1's rules from here on."""
    _follow_tf1_in_its_graphs()
    graph = _outermost_graph()
    if graph is not None and graph is not _GLOBAL_GRAPH:
        _tf1_graphs.add(graph)


@functools.cache
def tf1_graph_class() -> Any:
    """The `Graph` of `tf1_compat.v1`, which follows TF1's rules from the start."""
    plain = tf.Graph

    class AnyGraph(type(plain)):  # type: ignore[misc]
        """TensorFlow makes graphs too, and `isinstance(graph, tf.Graph)` must hold for those."""

        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, plain) if cls is Graph else super().__instancecheck__(instance)

        def __subclasscheck__(cls, subclass: type) -> bool:
            return issubclass(subclass, plain) if cls is Graph else super().__subclasscheck__(subclass)

    class Graph(plain, metaclass=AnyGraph):  # type: ignore[misc, valid-type]
        __doc__ = plain.__doc__
        __module__, __qualname__ = "tf1_compat.v1", "Graph"  # where pickle finds it

        def __init__(self) -> None:
            _follow_tf1_in_its_graphs()
            super().__init__()
            _tf1_graphs.add(self)

    return Graph


class _OutsideGraphs:
    """A setting that is true, except while a TF1 graph is being built."""

    def __bool__(self) -> bool:
        return not in_tf1_graph()


def _accepting_whole_floats(init: Callable[[Any, Any], None], outside: _OutsideGraphs) -> Any:
    """1.15 took `channels / 2` for a size."""

    def initialize(dimension: Any, value: Any) -> None:
        whole = isinstance(value, _FLOATS) and value.is_integer() and not outside
        init(dimension, int(value) if whole else value)

    return initialize


@functools.cache
def _follow_tf1_in_its_graphs() -> None:
    """Give TF1's graphs their shapes, variables, control flow and Keras defaults.

    TensorFlow's own switches for these are global, and would reach Keras 3. Setting one still overrides this.
    """
    import tensorflow
    from tensorflow.python.autograph.core import config
    from tensorflow.python.framework import tensor_shape
    from tensorflow.python.ops import (
        control_flow_util,
        resource_variable_ops,
        resource_variables_toggle,
        variable_scope,
    )
    from tensorflow.python.util import deprecation

    tf2 = tensorflow.compat.v2.__internal__.tf2  # Only tf-keras asks through this module.
    outside, v2_enabled, lazy_loss = _OutsideGraphs(), tf2.enabled, variable_scope._LazyEvalTensor
    for module, switch in [
        (tensor_shape, "_TENSORSHAPE_V2_OVERRIDE"),
        (control_flow_util, "ENABLE_CONTROL_FLOW_V2"),
        (resource_variables_toggle, "_DEFAULT_USE_RESOURCE"),
    ]:
        if v2_enabled() and getattr(module, switch) is not False:
            setattr(module, switch, outside)
    tf2.enabled = lambda: v2_enabled() and bool(outside)
    # TensorFlow 2 calls a regularizer again at each use of its loss, when its closure may have changed.
    variable_scope._LazyEvalTensor = lambda compute: lazy_loss(compute) if outside else compute()
    tensor_shape.Dimension.__init__ = _accepting_whole_floats(tensor_shape.Dimension.__init__, outside)
    tensorflow.compat.v1.Variable.register(resource_variable_ops.BaseResourceVariable)
    # As with the real tf.contrib, AutoGraph must not rewrite our functions when a layer calls them.
    config.CONVERSION_RULES = (config.DoNotConvert("tf1_compat.v1"), *config.CONVERSION_RULES)
    # To TensorFlow 2, most of TF1 is deprecated. Its users have chosen it.
    if deprecation._PRINT_DEPRECATION_WARNINGS:
        deprecation._PRINT_DEPRECATION_WARNINGS = outside


def variable_def() -> Any:
    """The protocol buffer in which a `.meta` file describes a variable."""
    from tensorflow.core.framework.variable_pb2 import VariableDef

    return VariableDef


def saved_model_proto() -> Any:
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    return SavedModel


def control_flow_protos() -> Any:
    """The protocol buffers in which a `.meta` file describes loops and conditions."""
    from tensorflow.core.protobuf import control_flow_pb2

    return control_flow_pb2
