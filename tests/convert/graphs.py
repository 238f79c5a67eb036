"""Builds a TF1 graph, and compares its conversion with what TensorFlow computes for it."""

import contextlib

import keras
import numpy as np
from helpers import BACKEND, to_numpy

import tf1_compat
from tf1_compat._tensorflow import tf


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype("float32")


def integers(bound, *shape, low=0):
    return np.random.default_rng([bound, *shape]).integers(low, bound, shape).astype("int32")


@contextlib.contextmanager
def session_with(fn, arrays, free_axes=1):
    """Yields a session in which `fn` was built, its placeholders, and its outputs."""
    config = tf.compat.v1.ConfigProto(graph_options={"place_pruned_graph": True})
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
        shapes = [[None] * min(free_axes, x.ndim) + list(x.shape[free_axes:]) for x in arrays]
        inputs = [tf.compat.v1.placeholder(x.dtype, shape) for x, shape in zip(arrays, shapes, strict=True)]
        outputs = [tf.convert_to_tensor(output) for output in keras.tree.flatten(fn(*inputs))]
        session.run(tf.compat.v1.global_variables_initializer())
        yield session, inputs, outputs


def check(fn, *arrays, reference=None, gradient=True, free_axes=1):
    """Checks the outputs, compiled, and the gradient of their sum of sines. Returns the model."""
    fetches = []

    def build(*inputs):
        outputs = fn(*inputs)
        # The reference is for a layout that TensorFlow's CPU kernels lack.
        wanted = keras.tree.flatten(reference(*inputs) if reference else outputs)
        floats = [tf.sin(output) for output in wanted if output.dtype.is_floating]
        slopes = (
            tf.gradients(floats, inputs[0]) if gradient and floats and inputs[0].dtype.is_floating else []
        )
        fetches.extend([wanted, [tf.convert_to_tensor(slope) for slope in slopes if slope is not None]])
        return outputs

    with session_with(build, arrays, free_axes) as (session, inputs, outputs):
        model = tf1_compat.from_session(session, inputs, outputs, training_in_inference=True)
        expected, slopes = session.run(fetches, dict(zip(inputs, arrays, strict=True)))

    def slope_of(first, *rest):
        def total(x):
            results = keras.tree.flatten(model([x, *rest]))
            return sum(keras.ops.sum(keras.ops.sin(y)) for y in results if "float" in str(y.dtype))

        return keras.ops.grad(total)(first)

    def run(*tensors):
        return keras.tree.flatten(model(list(tensors))), [slope_of(*tensors) for _ in slopes]

    actual = compiled(run, inputs)(*map(keras.ops.convert_to_tensor, arrays))
    for ours, theirs in zip(keras.tree.flatten(actual), expected + slopes, strict=True):
        ours = to_numpy(ours)
        assert (ours.shape, ours.dtype.kind) == (theirs.shape, theirs.dtype.kind)
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=2e-5)
    return model


def compiled(function, placeholders):
    if BACKEND == "tensorflow":  # The free axes stay unknown in the trace.
        signature = [tf.TensorSpec(list(x.shape.as_list()), x.dtype) for x in placeholders]
        return tf.function(function, input_signature=signature, autograph=False)
    if BACKEND == "jax":
        import jax

        return jax.jit(function)
    return function
