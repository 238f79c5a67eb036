"""TF1's initializers against recordings from TensorFlow 1.15."""

import hashlib
import json
import random
from operator import attrgetter
from pathlib import Path

import initializer_corners
import keras
import numpy as np
import pytest
from helpers import run_python, to_numpy
from initializer_corners import CORNERS, SEEDED, in_graph, outcome

import tf1_compat.v1 as tf

pytestmark = pytest.mark.needs_tensorflow

RECORDINGS = Path(initializer_corners.__file__).parent
DRAWS = json.loads((RECORDINGS / "initializers.json").read_text())
RECORDED = json.loads((RECORDINGS / "initializer_corners.json").read_text())
NAMES = sorted({draw["name"] for draw in DRAWS})


def as_numpy(values):
    return np.asarray(values)  # Keras' own conversion would cut float64 down on JAX.


@pytest.mark.parametrize("mode", ["eager", "graph"])
@pytest.mark.parametrize("name", NAMES)
def test_seeded_draws_are_those_of_1_15(name, mode):
    for draw in (draw for draw in DRAWS if draw["name"] == name):
        source = f"tf.{name}(seed={draw['seed']}, **{draw['kwargs']})"
        if mode == "graph":
            values = in_graph(tf, source, draw["shape"], draw["dtype"])
        else:
            values = as_numpy(eval(source)(draw["shape"], draw["dtype"]))
        assert (list(values.shape), values.dtype) == (draw["shape"], draw["dtype"])
        if "orthogonal" in name:
            np.testing.assert_allclose(values.ravel()[draw["at"]], draw["values"], atol=2e-6)
        else:
            assert hashlib.sha256(values.tobytes()).hexdigest()[:16] == draw["sha256"], source


@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_any_op_seed_under_any_graph_seed(mode):
    for (name, graph_seed, seed), expected in zip(SEEDED, RECORDED["seeded"], strict=True):
        source = f"tf.{name}_initializer(seed={seed})"
        if mode == "graph":
            values = in_graph(tf, source, [3], graph_seed=graph_seed)
        else:
            tf.set_random_seed(graph_seed)
            values = as_numpy(eval(source)([3]))
        assert values.tolist() == expected, (source, graph_seed)
    tf.set_random_seed(None)


@pytest.mark.parametrize(
    ("corner", "expected"), list(zip(CORNERS, RECORDED["corners"], strict=True)), ids=[c[0] for c in CORNERS]
)
def test_accepts_and_refuses_what_1_15_did(corner, expected):
    source, shape, dtype, shards = corner
    assert outcome(lambda: in_graph(tf, *corner)) == expected
    if shards == 1:
        assert outcome(lambda: keras.initializers.get(eval(source))(shape, dtype)) == (expected)


def test_a_keras_layer_gets_the_recorded_kernel():
    draw = next(d for d in DRAWS if d["name"] == "truncated_normal_initializer" and d["shape"] == [33, 18])
    layer = keras.layers.Dense(18, kernel_initializer=tf.truncated_normal_initializer(seed=draw["seed"]))
    layer.build((None, 33))
    assert to_numpy(layer.kernel).ravel()[draw["at"]].tolist() == draw["values"]


@pytest.mark.parametrize(
    "set_seed", [tf.set_random_seed, tf.random.set_random_seed, keras.utils.set_random_seed]
)
@pytest.mark.parametrize("name", ["random_normal_initializer", "contrib.layers.xavier_initializer"])
def test_unseeded_layers_differ_and_repeat(name, set_seed):
    def kernels(seed):
        set_seed(seed)
        shared = attrgetter(name)(tf)()
        layers = [keras.layers.Dense(4, kernel_initializer=shared) for _ in range(3)]
        keras.Sequential([keras.Input((4,)), *layers])
        return [to_numpy(layer.kernel).tobytes() for layer in layers]

    assert kernels(5) == kernels(5)
    assert len({*kernels(5), *kernels(6)}) == 6
    tf.set_random_seed(None)


@pytest.mark.parametrize("seeded_by", ["graph", "keras", None])
def test_unseeded_graph_variables_differ_and_repeat_only_under_a_seed(seeded_by):
    def variables():
        keras.utils.set_random_seed(3) if seeded_by == "keras" else tf.set_random_seed(None)
        with tf.Graph().as_default(), tf.Session() as session:
            tf.set_random_seed(3 if seeded_by == "graph" else None)
            for name, seed in [("a", None), ("b", None), ("c", 0), ("d", 1)]:
                tf.get_variable(name, [5], initializer=tf.random_normal_initializer(seed=seed))
            session.run(tf.global_variables_initializer())
            return [values.tobytes() for values in session.run(tf.global_variables())]

    assert len(set(variables())) == 4
    assert (variables() == variables()) == (seeded_by is not None)


def test_without_any_seed_draws_differ_and_leave_pythons_generator_alone():
    tf.set_random_seed(None)
    state, initializer = random.getstate(), tf.random_normal_initializer()
    assert as_numpy(initializer([4])).tolist() != as_numpy(initializer([4])).tolist()
    assert random.getstate() == state


def test_a_model_with_every_initializer_loads_in_a_new_process(tmp_path):
    initializers = [attrgetter(name)(tf)(seed=np.int64(1)) for name in NAMES]
    initializers += [tf.zeros_initializer, tf.ones_initializer(), tf.constant_initializer(np.arange(3.0))]
    layers = [keras.layers.Conv1D(3, 1, kernel_initializer=initializer) for initializer in initializers]
    layers.append(keras.layers.Dense(3, kernel_initializer=tf.initializers.identity(np.float32(2))))
    keras.Sequential([keras.Input((2, 3)), *layers]).save(tmp_path / "model.keras")
    code = """
        import sys, keras, tf1_compat
        for layer in keras.saving.load_model(sys.argv[1]).layers:
            redrawn = layer.kernel_initializer(layer.kernel.shape)
            print(bool(keras.ops.all(keras.ops.equal(layer.kernel, redrawn))))
    """
    assert run_python(code, tmp_path / "model.keras").split() == ["True"] * len(layers)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_layers(dtype):
    layer = keras.layers.Dense(64, kernel_initializer=tf.random_normal_initializer(seed=0), dtype=dtype)
    layer.build((None, 64))
    assert to_numpy(keras.ops.cast(layer.kernel, "float32")).std() == pytest.approx(1, abs=0.1)


def test_an_integer_dtype_for_a_normal_names_the_cause():
    with pytest.raises(ValueError, match=r"`dtype`: 'int32'.*float32"):
        tf.random_normal_initializer()([2], tf.int32)


def test_the_rest_of_the_namespace_is_passed_on():
    assert tf.executing_eagerly()
    assert tf.initializers.global_variables is tf.global_variables_initializer
    with pytest.raises(AttributeError, match="no_such_name"):
        _ = tf.no_such_name
