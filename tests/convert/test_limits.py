"""Input just inside a limit converts, and input far outside it is refused before it costs anything."""

import functools

import keras
import numpy as np
import pytest
from convert.graphs import normal
from helpers import ROOT, to_numpy

import tf1_compat
import tf1_compat.v1 as tf
from tf1_compat.convert import limits
from tf1_compat.convert.capture.files import read_frozen_graph
from tf1_compat.convert.capture.live import session_of

pytestmark = pytest.mark.needs_tensorflow
on_tensorflow = pytest.mark.backends("tensorflow")

X = normal(2, 3)


def nested(depth, x):
    if not depth:
        return tf.layers.dense(x, 3)
    return tf.cond(x[0, 0] < 99, lambda: nested(depth - 1, x), lambda: x)


def frozen(folder, fn, edit=lambda graph: None):
    with tf.Graph().as_default() as graph:
        tf.identity(fn(tf.placeholder(tf.float32, [None, 3], "x")), "y")
    edit(proto := graph.as_graph_def())
    (folder / "graph.pb").write_bytes(proto.SerializeToString())
    return folder / "graph.pb"


def with_calls(depth, width):
    """An edit after which `y` goes through `depth` functions, each of which calls the next `width` times."""

    def edit(graph):
        for level in range(depth):
            function, last = graph.library.function.add(), "x"
            function.signature.name = f"f{level}"
            function.signature.input_arg.add(name="x", type=tf.float32.as_datatype_enum)
            function.signature.output_arg.add(name="y", type=tf.float32.as_datatype_enum)
            for index in range(width if level else 0):
                last = function.node_def.add(name=f"c{index}", op=f"f{level - 1}", input=[last]).name + ":y:0"
            function.ret["y"] = last
        graph.node[1].op = f"f{depth - 1}"
        graph.node[1].ClearField("attr")

    return edit


def test_conditions_nest_up_to_the_limit_in_training_and_in_a_file(tmp_path):
    model = tf1_compat.from_function(functools.partial(nested, limits.NESTING), keras.Input((3,)))
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    loaded.compile("sgd", "mse")
    expected = np.square(X @ to_numpy(model.weights[0])).mean()
    assert loaded.train_on_batch(X, 0 * X) == pytest.approx(expected, rel=1e-4)


@on_tensorflow
def test_deeper_conditions_are_refused():
    with pytest.raises(ValueError, match="inside 33 or more conditions and loops, and the limit is 32"):
        tf1_compat.from_function(functools.partial(nested, limits.NESTING + 1), keras.Input((3,)))


@on_tensorflow
def test_calls_nest_up_to_the_limit(tmp_path):
    model = tf1_compat.from_frozen_graph(frozen(tmp_path, tf.negative, with_calls(limits.CALL_DEPTH, 1)))
    np.testing.assert_array_equal(model(X), X)


@on_tensorflow
def test_the_check_s_session_survives_a_long_run_of_calls(tmp_path):
    with session_of(read_frozen_graph(frozen(tmp_path, tf.negative, with_calls(15, 2))).graph) as session:
        np.testing.assert_array_equal(session.run("y:0", {"x:0": X}), X)


@on_tensorflow
def test_a_graph_with_conditions_has_a_plain_output(tmp_path):
    path = frozen(tmp_path, lambda x: tf.cond(x[0, 0] < 99, lambda: -x, lambda: x))
    np.testing.assert_array_equal(tf1_compat.from_frozen_graph(path)(X), -X)


@on_tensorflow
@pytest.mark.parametrize(
    ("depth", "width", "message"),
    [(65, 1, "nests 65 calls, and the limit is 64"), (60, 2, "inlined, the graph has [0-9,]{20,} ops")],
)
def test_calls_that_multiply_are_refused(tmp_path, depth, width, message):
    with pytest.raises(ValueError, match=message):
        tf1_compat.from_frozen_graph(frozen(tmp_path, tf.negative, with_calls(depth, width)))


@on_tensorflow
@pytest.mark.parametrize("name", ["table", "table/read"])
def test_a_constant_that_declares_a_huge_shape_is_refused(tmp_path, name):
    def inflate(graph):
        graph.node[1].attr["value"].tensor.tensor_shape.dim[0].size = 10**9

    path = frozen(
        tmp_path, lambda x: x + tf.reduce_sum(tf.identity(tf.constant(1.0, shape=[9]), name)), inflate
    )
    with pytest.raises(ValueError, match="repeat one value fill 4,000,000,000 bytes"):
        tf1_compat.from_frozen_graph(path)


@on_tensorflow
@pytest.mark.parametrize("make", [lambda n: tf.zeros([n, n]), lambda n: tf.range(float(n * n))])
def test_a_huge_tensor_is_refused(tmp_path, make):
    with pytest.raises(ValueError, match=r"has [0-9,]{15,} elements, and the limit is 2,147,483,648"):
        tf1_compat.from_frozen_graph(frozen(tmp_path, lambda x: x + tf.reduce_sum(make(10**6))))


@on_tensorflow
@pytest.mark.parametrize(("name", "limit"), [("a.pb", limits.FILE_BYTES), ("a.pbtxt", limits.TEXT_BYTES)])
def test_a_file_over_its_limit_is_not_read(tmp_path, name, limit):
    with (tmp_path / name).open("wb") as file:
        file.truncate(limit + 1)
    with pytest.raises(ValueError, match=f"has {limit + 1:,} bytes, and the limit is {limit:,}"):
        tf1_compat.from_frozen_graph(tmp_path / name)


@on_tensorflow
def test_text_that_nests_without_end_is_refused(tmp_path):
    (tmp_path / "a.pbtxt").write_text("node { " + "attr { value { func { " * 10_000)
    with pytest.raises(ValueError, match=r"not a TensorFlow frozen graph .maximum recursion"):
        tf1_compat.from_frozen_graph(tmp_path / "a.pbtxt")


@on_tensorflow
def test_the_stored_form_has_the_same_limits():
    config = keras.saving.load_model(ROOT / "tests/convert/stored/format_1.keras").get_config()
    node = {"Node": ["inner", "Neg", [], {"dict": []}]}
    for _ in range(10_000):
        node = {"Node": ["outer", "Cond", [], {"dict": [["then", {"Block": [[], [node], []]}]]}]}
    with pytest.raises(ValueError, match="33 or more conditions"):
        tf1_compat.ConvertedModel.from_config(config | {"blueprint": node})
    scopes = config["blueprint"]["Blueprint"][4]
    scopes[0]["Scope"][1][0]["Weight"][1] = [10**6, 10**6]
    with pytest.raises(ValueError, match="has 1,000,000,000,000 elements"):
        tf1_compat.ConvertedModel.from_config(config)
