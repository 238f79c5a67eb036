"""Runs one generated program, in a new graph or eagerly, and reduces its result to a few numbers."""

import contextlib
import io
import tempfile

import numpy as np
from observe import digest, fixed_draws, generator


class Tools:
    """Each public method is a name that a program may use."""

    def __init__(self, tf):
        self._tf, self._rng = tf, generator("drift")

    def normal(self, *shape):
        return self._rng.standard_normal(shape).astype("float32")

    def unit(self, *shape):
        return self._rng.uniform(0.02, 0.98, shape).astype("float32")

    def probabilities(self, *shape):
        values = self.unit(*shape)
        return values / values.sum(-1, keepdims=True)

    def ids(self, bound, *shape):
        return self._rng.randint(bound, size=shape).astype("int32")

    def bits(self, *shape):
        return self.ids(2, *shape).astype("float32")

    def hot(self, *shape):
        return np.eye(shape[-1], dtype="float32")[self.ids(shape[-1], *shape[:-1])]

    def padded(self, values):
        """Sequences of different lengths, filled up with zeros."""
        for number, sequence in enumerate(values):
            sequence[1 + number % len(sequence) :] = 0
        return values

    def value(self, results):
        """`results`, with its tensors evaluated."""
        tf = self._tf
        if isinstance(results, (list, tuple)):
            return [self.value(item) for item in results]
        if isinstance(results, dict):
            return {key: self.value(item) for key, item in results.items()}
        if isinstance(results, tf.Operation):
            return self.run(results)
        if not isinstance(results, (tf.Tensor, tf.Variable, tf.IndexedSlices)):
            return results
        tensor = tf.convert_to_tensor(results)
        return tensor.numpy() if tf.executing_eagerly() else tf.keras.backend.get_session().run(tensor)

    def run(self, step):
        """Carry out what eager execution has done already."""
        if not self._tf.executing_eagerly():
            self._tf.keras.backend.get_session().run(step)

    def slope(self, function, *arrays, weights=lambda: []):
        """The results of `function`, and their gradients."""
        tf = self._tf
        inputs = [tf.constant(array) for array in arrays]
        floats = [tensor for tensor in inputs if tensor.dtype.is_floating]
        with tf.GradientTape() as tape:
            tape.watch(floats)
            results = function(*inputs)
            outputs = [y for y in tf.nest.flatten(results) if y is not None and y.dtype.is_floating]
            total = tf.add_n([tf.reduce_sum(tf.sin(tf.cast(y, "float32"))) for y in outputs])
        differentiate = tape.gradient if tf.executing_eagerly() else tf.gradients
        return results, differentiate(total, floats + weights())

    def loaded(self, layer):
        """`layer`, with the weights that a checkpoint might hold."""
        shapes = [weight.shape.as_list() for weight in layer.weights]
        values = [generator(str(number)).uniform(-0.8, 0.8, shape) for number, shape in enumerate(shapes)]
        spreads = ["variance" in weight.name or "stddev" in weight.name for weight in layer.weights]
        layer.set_weights([value + spread for value, spread in zip(values, spreads)])
        return layer

    def through(self, layer, *arrays, masked=False, **arguments):
        """What a layer gives, its mask, gradients and losses, and its weights before and afterwards."""
        tf = self._tf

        def call(*inputs):
            inputs = [tf.keras.layers.Masking()(x) if masked else x for x in inputs]
            outputs = layer(inputs if len(inputs) > 1 else inputs[0], **arguments)
            return outputs, [getattr(y, "_keras_mask", None) for y in tf.nest.flatten(outputs)]

        call(*map(tf.constant, arrays))
        initial = [] if tf.executing_eagerly() else self._initial_values(layer.weights)
        self.loaded(layer)
        if getattr(layer, "stateful", False):
            layer.reset_states()
        found = self.value(self.slope(call, *arrays, weights=lambda: layer.trainable_weights))
        if not tf.executing_eagerly():
            for update in layer.updates[: len(layer.updates) // 2]:
                self.run(update)
        names = [weight.name.split("/", 1)[-1] for weight in layer.weights]
        return found, initial, names, layer.losses, layer.get_weights()

    def _initial_values(self, weights):
        starts = [weight.initializer.inputs[1] for weight in weights]
        return self._tf.get_default_session().run(starts, fixed_draws(weights))

    def streamed(self, metric, batch):
        """A metric's result after two batches."""
        tf = self._tf
        if not tf.executing_eagerly():
            self.run(tf.variables_initializer(metric.variables))
        for _ in range(2):
            self.run(metric.update_state(*map(tf.constant, batch())))
        return metric.name, metric.result()

    def scripted(self, name, values):
        """A callback that reports `values` under `name`, one each epoch."""
        return self._tf.keras.callbacks.LambdaCallback(
            on_epoch_end=lambda epoch, logs: logs.update({name: values[epoch]})
        )


def summary(value):
    """A flat list of labels and digests."""
    if isinstance(value, dict):
        return [part for key in sorted(value) for part in [str(key), *summary(value[key])]]
    if isinstance(value, (list, tuple)) and not all(
        isinstance(item, (int, float, np.number)) for item in value
    ):
        return [part for item in value for part in summary(item)]
    if value is None or isinstance(value, str):
        return [str(value)]
    shape = "x".join(map(str, np.shape(value)))
    return [shape, digest(value)] if shape else [digest(value)]


@contextlib.contextmanager
def _new_graph(tf):
    config = tf.ConfigProto(inter_op_parallelism_threads=1, intra_op_parallelism_threads=1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True  # It takes longer than the cases do.
    with tf.Graph().as_default(), tf.Session(config=config):
        yield


def outcome(tf, source, eager):
    tools, keras = Tools(tf), tf.keras
    names = {name: getattr(tools, name) for name in dir(tools) if not name.startswith("_")}
    names.update(tf=tf, np=np, k=keras, K=keras.backend, L=keras.layers, t=tf.constant)
    *statements, result = source.split("\n")
    with contextlib.ExitStack() as stack:
        if eager:
            keras.backend.clear_session()
        else:
            stack.enter_context(_new_graph(tf))
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        names["folder"] = stack.enter_context(tempfile.TemporaryDirectory())
        np.random.seed(0)
        exec("\n".join(statements), names)
        return summary(tools.value(eval(result, names)))


def agree(ours, theirs):
    """Whether two summaries are the same, to rounding."""
    return len(ours) == len(theirs) and all(
        a == b
        if isinstance(a, str) or isinstance(b, str)
        else len(a) == len(b) and np.allclose(a, b, 3e-4, 3e-5)
        for a, b in zip(ours, theirs)
    )
