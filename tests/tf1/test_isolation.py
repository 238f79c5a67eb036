"""TF1's rules reach TF1's graphs, and no other code."""

import pickle

import pytest
from helpers import ROOT, run_python

import tf1_compat
import tf1_compat.v1 as tf

pytestmark = [pytest.mark.needs_tensorflow, pytest.mark.backends("tensorflow")]

TF1, TF2 = ("Dimension", "VariableV2", "Exit", 1.0), ("int", "VarHandleOp", "Identity", -1.0)


@pytest.fixture
def rules():
    """Tells which rules the default graph follows, and looks up no name of `tf1_compat.v1` to do so."""
    import tensorflow

    old, losses = tensorflow.compat.v1, tf.keras.losses
    cosine = losses.cosine_similarity

    def observe():
        variable = old.Variable(0)
        loop = old.while_loop(lambda i: i < 2, lambda i: i + 1, [old.constant(0)])
        with old.Session() as session:
            similarity = session.run(cosine(old.ones([1]), old.ones([1])))
        return type(old.ones([2]).shape[0]).__name__, variable.op.type, loop.op.type, float(similarity)

    return observe


def test_a_graph_of_tf2_code_keeps_its_rules_beside_and_inside_a_tf1_graph(rules):
    import tensorflow

    with tf.Graph().as_default():
        assert rules() == TF1
        with tensorflow.Graph().as_default():
            assert rules() == TF2
        assert rules() == TF1
    with tensorflow.Graph().as_default():
        tf.glorot_uniform_initializer()([2, 2])
        assert rules() == TF2


def test_a_graph_that_tf1_code_adds_to_follows_tf1(rules):
    import tensorflow

    tf.placeholder  # noqa: B018 (The first use of a name must not be the only one that counts.)
    with tensorflow.Graph().as_default():
        assert tf.placeholder("float32", [None, 2]).shape[1].value == 2
        assert rules() == TF1


def test_tf1_code_gets_its_shapes_in_a_plain_graph_before_it_uses_any_name(rules):
    import tensorflow

    def width(x):
        return x.shape[0].value

    with tensorflow.Graph().as_default():
        assert width(tensorflow.ones([3])) == 3
        assert rules() == TF1


def test_from_function_builds_a_tf1_graph(rules):
    import keras

    seen = []
    tf1_compat.from_function(lambda x: (seen.append(rules()), x + 1)[1], keras.Input((2,)))
    assert set(seen) == {TF1}


def test_every_graph_is_an_instance_of_graph():
    import tensorflow

    class Mine(tf.Graph):
        pass

    assert isinstance(tensorflow.Graph(), tf.Graph)
    assert isinstance(tf.Graph(), tensorflow.Graph)
    assert not isinstance(tf.Graph(), Mine)
    assert issubclass(tensorflow.Graph, tf.Graph)
    assert not issubclass(tf.Graph, Mine)
    assert type(tf.Graph()) is tf.Graph
    assert type(Mine()) is Mine


def test_the_graph_class_can_be_pickled():
    assert pickle.loads(pickle.dumps(tf.Graph)) is tf.Graph


def test_importing_loading_and_converting_a_file_replace_nothing_in_any_library(tmp_path):
    code = """
        import pathlib, sys, keras, numpy as np, tensorflow

        def members():
            found = {}
            for name, module in list(sys.modules.items()):
                if name.partition(".")[0] in ("builtins", "collections", "numpy", "sys", "tensorflow"):
                    found |= {(name, key): value for key, value in vars(module).items()}
            found["Dimension"] = tensorflow.compat.v1.Dimension.__init__
            return {key: value for key, value in found.items() if callable(value) or type(value) is bool}

        old = tensorflow.compat.v1
        with tensorflow.Graph().as_default(), old.Session() as session:
            old.placeholder("float32", [None, 2]) * old.get_variable("v", [2])
            session.run(old.global_variables_initializer())
            old.train.Saver().save(session, "log/model")

        before = members()
        import tf1_compat
        import tf1_compat.v1 as tf

        dense = keras.layers.Dense(2, kernel_initializer=tf.contrib.layers.xavier_initializer(),
                                   bias_initializer=tf.zeros_initializer())
        keras.Sequential([keras.Input((3,)), dense]).save("dense.keras")
        keras.saving.load_model("dense.keras").predict(np.ones((1, 3)), verbose=0)
        for path in pathlib.Path(sys.argv[1]).glob("*.keras"):
            keras.saving.load_model(path)
        tf1_compat.from_checkpoint("log").predict(np.ones((1, 2)), verbose=0)
        after = members()
        print([key for key in before if after.get(key) is not before[key]])
    """
    assert run_python(code, ROOT / "tests/convert/stored", cwd=tmp_path) == "[]\n"
