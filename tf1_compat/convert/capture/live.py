"""Sources that live in this process: a function of tensors, and a session."""

import contextlib
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import keras

from keras_initkit._arguments import invalid
from tf1_compat._tensorflow import eager_mode, tf, tf1_graph_class
from tf1_compat.convert.capture.graph_def import VARIABLES, GraphDef
from tf1_compat.convert.capture.keras_layers import keep_layers_with_their_graphs
from tf1_compat.convert.capture.source import Source, from_graph, thawed
from tf1_compat.convert.program import Reader, Weight
from tf1_compat.v1._seeds import seed_pair

_CALLS_ON_ONE_STACK = 64


@contextlib.contextmanager
def session_of(graph: GraphDef) -> Iterator[Any]:
    """A session that runs a copy of `graph` as it stands, on the CPU."""
    # Ops run on this thread, as memory that another thread took stays with the process when it is freed.
    # There, ops whose order a graph leaves open also run in the same order each time.
    # A long run of function calls would overflow its stack, so those go to the usual pool.
    calls = list(graph.calls(graph.proto.node))
    is_flat = not any(next(graph.calls(function.node_def), None) for function in graph.functions.values())
    threads = -1 if is_flat and len(calls) <= _CALLS_ON_ONE_STACK else 0
    config = tf.compat.v1.ConfigProto(device_count={"GPU": 0}, inter_op_parallelism_threads=threads)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    with tf1_graph_class()().as_default() as copy:
        tf.graph_util.import_graph_def(graph.proto, name="")
    with contextlib.closing(tf.compat.v1.Session(graph=copy, config=config)) as session:
        yield session


def _fetch(session: Any, graph: GraphDef, names: Iterable[str]) -> dict[str, Any]:
    plain_reads = [node for node in graph.proto.node if node.op == "ReadVariableOp" and len(node.input) == 1]
    reads = {node.input[0]: node.name for node in reversed(plain_reads)}
    try:
        return session.run({name: f"{reads.get(name, name)}:0" for name in names})
    except tf.errors.FailedPreconditionError as error:
        reason = error.message.partition("\n")[0]
        raise ValueError(f"A variable has no value. Initialize or restore it first. ({reason})") from error


def reader_of(values: dict[str, Any]) -> Reader:
    """Lets go of each value once it is read."""
    return lambda weight: values.pop(weight.name)


def read_session(session: Any) -> Source:
    if not hasattr(session, "graph") or not hasattr(session, "run"):
        raise invalid("session", session, "Pass a tf.Session.")
    source: Source = from_graph(
        session.graph, lambda ws: reader_of(_fetch(session, source.graph, (w.name for w in ws)))
    )
    return thawed(source, guess=False)


def takes_keywords(fn: Callable[..., Any], inputs: Any) -> bool:
    return isinstance(inputs, dict) and inputs.keys() <= inspect.signature(fn).parameters.keys()


class Trace:
    """What `fn` builds in a graph of its own."""

    def __init__(
        self, fn: Callable[..., Any], specs: Any, options: Callable[[], Mapping[str, Any]] = dict
    ) -> None:
        self._fn, self._specs, self._options = fn, specs, options
        if "tf_keras" in sys.modules:
            keep_layers_with_their_graphs()
        with tf1_graph_class()().as_default() as self._graph:  # It keeps any Python initializer alive.
            inputs = keras.tree.map_structure(_placeholder, specs)
            if takes_keywords(fn, inputs):
                results = fn(**inputs, **options())
            else:
                results = fn(*(inputs if isinstance(inputs, list | tuple) else [inputs]), **options())
            self.inputs, self.outputs = inputs, keras.tree.map_structure(_output, results)
            made = tf.compat.v1.global_variables() + tf.compat.v1.local_variables()
        self._initializers = {variable.op.name: variable.initializer.name for variable in made}
        self.source = from_graph(self._graph, lambda weights: reader_of(self.initial_values(weights)))
        self.variables = [
            name for name in self._initializers if self.source.graph.nodes[name].op in VARIABLES
        ]

    def at_batch_size(self, size: int) -> "Trace":
        def resized(spec: Any) -> Any:
            return tf.TensorSpec((size, *spec.shape[1:]), spec.dtype, spec.name) if spec.shape[0] else spec

        return Trace(self._fn, keras.tree.map_structure(resized, self._specs), self._options)

    def initial_values(self, weights: Sequence[Weight]) -> dict[str, Any]:
        whole = self.source.graph
        initializers = {
            x: f"{x}/Assign" for x, node in whole.nodes.items() if node.op in VARIABLES
        } | self._initializers
        reads = [f"{name}/Read/ReadVariableOp" for name in initializers]
        targets = [name for name in initializers.values() if name in whole.nodes]
        graph = whole.pruned(targets + [name for name in reads if name in whole.nodes], ())
        if fed := [node.name for node in graph.proto.node if node.op == "Placeholder"]:
            raise ValueError(
                f"An initial value depends on {fed[0]!r}. Initialize in a session, and use from_session."
            )
        with eager_mode():
            for node in graph.proto.node:
                if "seed2" in node.attr and not (node.attr["seed"].i or node.attr["seed2"].i):
                    node.attr["seed"].i, node.attr["seed2"].i = seed_pair(None)
        with session_of(graph) as session:
            session.run(targets)
            return _fetch(session, graph, (weight.name for weight in weights))


def _placeholder(spec: Any) -> Any:
    if not isinstance(spec, keras.KerasTensor | tf.TensorSpec):
        raise invalid("inputs", type(spec), "Pass keras.Input objects, such as [keras.Input((28, 28, 1))].")
    return tf.compat.v1.placeholder(spec.dtype, spec.shape, spec.name or "input")


def _output(result: Any) -> Any:
    if not tf.is_tensor(result):
        raise ValueError(f"`fn` must return tensors, or lists and dicts of them, but returned {result!r}.")
    return tf.convert_to_tensor(result)
