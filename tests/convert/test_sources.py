"""Whole graphs: finding their ends, feeding them, and refusing what can't be converted."""

import shutil

import keras
import numpy as np
import pytest
from convert.graphs import normal, session_with
from helpers import to_numpy

import tf1_compat
import tf1_compat.v1 as tf

pytestmark = [pytest.mark.needs_tensorflow, pytest.mark.backends("tensorflow")]

FEEDS = {"training": "phase:0", "feeds": {"keep_prob:0": (0.5, 1.0)}}
X = normal(4, 6)


def assert_close(actual, expected):
    np.testing.assert_allclose(to_numpy(actual), expected, rtol=1e-4, atol=1e-5)


@pytest.fixture
def classifier(exports):
    return exports / "classifier", np.load(exports / "classifier/expected.npz")


def test_a_training_graph_is_pruned_to_its_model(classifier):
    folder, expected = classifier
    model = tf1_compat.from_checkpoint(folder, "images:0", "logits:0", **FEEDS)
    assert [layer.name for layer in model.layers] == ["conv", "norm", "hidden", "head"]
    assert (len(model.trainable_weights), len(model.non_trainable_weights)) == (8, 2)
    assert_close(model(expected["x"]), expected["y"])
    assert_close(model.losses[0], 0.005 * np.square(expected["conv/kernel"]).sum())
    assert not np.allclose(model(expected["x"], training=True), expected["in_training"], atol=0.1)


def test_a_boolean_placeholder_follows_the_training_flag(classifier):
    folder, expected = classifier
    model = tf1_compat.from_checkpoint(folder, outputs="logits", training="phase", feeds={"keep_prob": 1})
    assert_close(model(expected["x"], training=True), expected["in_training"])
    features = keras.ops.conv(expected["x"], expected["conv/kernel"]) + expected["conv/bias"]
    mean = (expected["norm/moving_mean"] + to_numpy(features).mean((0, 1, 2))) / 2
    assert_close(tf1_compat.variables(model)["norm/moving_mean"], mean)


def test_a_signature_names_the_ends(classifier):
    folder, expected = classifier
    model = tf1_compat.from_saved_model(folder / "saved", training="phase", feeds={"keep": (0.5, 1)})
    assert_close(model({"pixels": expected["x"]}), expected["y"])
    with pytest.raises(ValueError, match=r"`signature`: 'serve'.*serving_default"):
        tf1_compat.from_saved_model(folder / "saved", signature="serve")


def test_a_frozen_graph_trains_again(classifier):
    folder, expected = classifier
    model = tf1_compat.from_frozen_graph(folder / "frozen.pb", **FEEDS)
    assert_close(model(expected["x"]), expected["y"])
    assert {x.name for x in model.non_trainable_weights} == {"moving_mean", "moving_variance"}
    assert len(model.trainable_weights) == 8


def test_a_graph_can_be_cut_anywhere(classifier):
    folder, expected = classifier
    for convert, path in (
        (tf1_compat.from_checkpoint, folder),
        (tf1_compat.from_frozen_graph, folder / "frozen.pb"),
    ):
        trunk = convert(path, "images", "hidden/Relu", training="phase")
        head = convert(path, "hidden/Relu", "logits", **FEEDS)
        assert (head.input_shape, head.losses) == ((None, 16), [])
        assert_close(head(trunk(expected["x"])), expected["y"])


def test_resource_variables_functions_and_fused_cells_of_1_15(exports):
    folder, expected = exports / "assortment", np.load(exports / "assortment/expected.npz")
    for model in (
        tf1_compat.from_checkpoint(folder, "x", "head/dense/Tanh"),
        tf1_compat.from_saved_model(folder / "saved"),
    ):
        assert_close(model(expected["x"]), expected["y"])
    assert "head/dense/kernel/part_1" in tf1_compat.variables(model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, r"outputs are not plain.*'logits:0' \(float32 \(None, 3\)\)"),
        ({"outputs": "logit"}, "`outputs`: 'logit'.*Did you mean 'logits'"),
        ({"outputs": "logits:1"}, "Identity with 1 output"),
        (
            {"outputs": "logits"},
            r"also needs 'keep_prob:0' \(float32 of any shape\)\. Name",
        ),
        ({"outputs": "logits", "feeds": {"phase": 0.5}}, "`feeds`.*takes one value, or a pair"),
        ({"outputs": "logits", "inputs": ["images", "images"]}, "Name each tensor once"),
        ({"outputs": "logits", "inputs": np.ones(1)}, "Pass tensors of the graph"),
    ],
)
def test_unclear_ends_are_explained(classifier, options, message):
    with pytest.raises(ValueError, match=message):
        tf1_compat.from_checkpoint(classifier[0], **options)


def test_only_the_updates_of_its_own_tower_are_kept():
    def towers(real, noise):
        is_training = tf.placeholder_with_default(False, [], "is_training")
        with tf.variable_scope("critic", reuse=tf.AUTO_REUSE):
            return [
                tf.layers.batch_normalization(x, momentum=0.0, training=is_training, name="norm")
                for x in (real, noise)
            ]

    with session_with(towers, [X, X]) as (session, inputs, outputs):
        model = tf1_compat.from_session(session, inputs[0], outputs[0])
    model(X, training=True)
    assert_close(tf1_compat.variables(model)["critic/norm/moving_mean"], X.mean(0))


def test_a_queue_s_tensors_are_candidates():
    with tf.Graph().as_default(), tf.Session() as session:
        queue = tf.FIFOQueue(9, [tf.string, tf.float32, tf.float32], [(), (6,), ()])
        _, x, labels = queue.dequeue_many(4, name="batch")
        scores = tf.squeeze(tf.layers.dense(x, 1), name="scores")
        loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(labels=labels, logits=scores))
        tf.train.AdamOptimizer().minimize(loss)
        with pytest.raises(ValueError, match=r"outputs are not plain.*Candidates: 'scores:0'"):
            tf1_compat.from_session(session)
        with pytest.raises(ValueError, match=r"Candidates: 'batch:1' \(float32 \(4, 6\)\), 'batch:2'"):
            tf1_compat.from_session(session, outputs=scores)


@pytest.mark.parametrize("name", ["use_pretrained", "apply_constraint"])
def test_a_name_that_only_contains_train_is_no_training_flag(name):
    def fn(x):
        return tf.cond(tf.placeholder_with_default(True, [], name), lambda: x, lambda: -x)

    assert_close(tf1_compat.from_function(fn, keras.Input((6,)))(X), X)


def test_a_bare_squeeze_keeps_a_last_batch_of_one():
    model = tf1_compat.from_function(
        lambda x: tf.sigmoid(tf.squeeze(tf.layers.dense(x, 1))), keras.Input((6,))
    )
    assert_close(model.predict(X, batch_size=3, verbose=0), to_numpy(model(X)))
    assert model(X[:1]).shape == (1,)


def test_a_session_without_values_is_explained():
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.float32, [None, 2])
        with pytest.raises(ValueError, match=r"A variable has no value\. Initialize or restore it"):
            tf1_compat.from_session(session, x, tf.layers.dense(x, 2))


def test_one_error_lists_every_unsupported_op():
    def fn(x):
        kept = tf.reshape(x, [tf.cast(x[0, 0], tf.int32), -1], name="by_data")
        both = tf.digamma(x, name="first") + tf.digamma(x, name="second") + tf.zeta(x, x, name="third")
        tf.betainc(x, x, x, name="unused")
        return kept, both, tf.nn.max_pool(x[:, None, None], [1, 1, 1, 3], [1, 1, 1, 2], "SAME", name="maxout")

    with pytest.raises(tf1_compat.UnsupportedOpError, match="Digamma at 'first', 'second'") as caught:
        tf1_compat.from_function(fn, keras.Input((6,)))
    assert [flaw[:2] for flaw in caught.value.flaws] == [
        ("Digamma", "first"),
        ("Digamma", "second"),
        ("MaxPool", "maxout"),
        ("Reshape", "by_data"),
        ("Zeta", "third"),
    ]


def test_a_branch_that_is_never_taken_may_hold_anything():
    model = tf1_compat.from_function(
        lambda x: tf.cond(tf.constant(False), lambda: tf.digamma(x), lambda: x + 1), keras.Input((6,))
    )
    assert_close(model(X), X + 1)


@pytest.mark.parametrize("in_function", [False, True])
def test_ops_that_run_code_or_touch_files_are_refused_before_they_run(tmp_path, in_function):
    calls = []

    def fn(x):
        with tf.control_dependencies([tf.write_file(str(tmp_path / "written"), "text", name="write")]):
            return x + tf.py_func(calls.append, [x], tf.float32, name="call")

    with session_with(tf.function(fn, autograph=False) if in_function else fn, [X]) as (session, x, y):
        refusal = pytest.raises(tf1_compat.UnsupportedOpError, match="run code or touch files")
        with refusal as caught:
            tf1_compat.from_session(session, x, y)
    assert [flaw[:2] for flaw in caught.value.flaws] == [("PyFunc", "call"), ("WriteFile", "write")]
    assert (calls, list(tmp_path.iterdir())) == ([], [])


def test_a_batch_size_in_a_transposed_convolution_is_freed():
    def generator(z):
        kernel = tf.get_variable("kernel", [2, 2, 1, 6])
        return tf.reshape(tf.nn.conv2d_transpose(z[:, None, None], kernel, [4, 2, 2, 1], 2), [4, -1])

    model = tf1_compat.from_function(generator, keras.Input((6,)))
    assert model.output_shape == (None, 4)
    assert_close(model(X[:3]), model(X)[:3])


def test_a_batch_size_that_the_graph_depends_on_stays_fixed():
    for fn in (lambda x: x - tf.reduce_sum(x, 0) / 4, lambda x: x + X, lambda x: x[:2] + x[2:]):
        model = tf1_compat.from_function(fn, keras.Input((6,), batch_size=4))
        assert model.input_shape == (4, 6)
        with pytest.raises(ValueError, match=r"must have the shape \(4, 6\), but has \(3, 6\)"):
            model(X[:3])


def last_relevant(x):
    size = x.shape[0].value
    return tf.gather(tf.reshape(x, [-1, 1]), tf.range(size) * 6 + tf.cast(x[:, 0] > 0, tf.int32))


def time_major(x):
    rows = tf.reshape(tf.transpose(x), [-1, 1])
    return tf.transpose(tf.cumsum(tf.reshape(rows, [6, x.shape[0].value, 1])), [1, 0, 2])


def second_half(x):
    size = x.shape[0].value
    return tf.slice(tf.concat([x, -x], 0), [size, 0], [size, -1])


def any_length(x):
    return tf.transpose(tf.cumsum(tf.reshape(tf.transpose(x), [-1, x.shape[0].value])))


@pytest.mark.parametrize("fn", [time_major, any_length])
def test_a_batch_size_that_comes_after_time_is_freed(fn):
    assert tf1_compat.from_function(fn, keras.Input((6,), batch_size=2)).input_shape == (None, 6)


@pytest.mark.parametrize("size", [1, 2, 6])
@pytest.mark.parametrize("fn", [last_relevant, time_major, any_length, second_half])
def test_a_batch_size_is_freed_only_if_each_example_keeps_its_result(fn, size):
    model, x = tf1_compat.from_function(fn, keras.Input((6,), batch_size=size)), normal(2 * size, 6)
    with session_with(fn, [x[:size]], free_axes=0) as (session, (holder,), (y,)):
        expected = np.concatenate([session.run(y, {holder: half}) for half in np.split(x, 2)])
    assert_close(model.predict(x, batch_size=model.input_shape[0] or len(x), verbose=0), expected)


@pytest.mark.parametrize(("name", "start", "end"), [("a.pbtxt", "\ufeff", "\r\n"), ("a.pb", "", "\n")])
def test_a_graph_may_be_text(classifier, tmp_path, name, start, end):
    folder, expected = classifier
    text = str(tf.GraphDef.FromString((folder / "frozen.pb").read_bytes()))
    (tmp_path / name).write_text(start + text, "utf-8", newline=end)
    assert_close(tf1_compat.from_frozen_graph(tmp_path / name, **FEEDS)(expected["x"]), expected["y"])


@pytest.mark.parametrize(
    ("convert", "file", "kind"),
    [
        (tf1_compat.from_frozen_graph, "frozen.pb", "frozen graph"),
        (tf1_compat.from_checkpoint, "model.ckpt-20.meta", ".meta file"),
        (tf1_compat.from_checkpoint, "model.ckpt-20.index", "checkpoint"),
        (tf1_compat.from_checkpoint, "model.ckpt-20.data-00000-of-00001", "checkpoint"),
        (tf1_compat.from_saved_model, "saved/saved_model.pb", "SavedModel"),
    ],
)
@pytest.mark.parametrize("damage", ["truncated", "empty", "foreign"])
def test_a_damaged_file_is_named(classifier, tmp_path, convert, file, kind, damage):
    path = shutil.copytree(classifier[0], tmp_path / "copy") / file
    data = path.read_bytes()
    path.write_bytes(
        {"truncated": data[: len(data) // 2], "empty": b"", "foreign": b"\x89HDF\r\n" * 99}[damage]
    )
    with pytest.raises(ValueError, match=f"{path.stem}.*(truncated|HDF5).* not a TensorFlow {kind}"):
        convert(path, "images", "logits", **FEEDS)


def test_one_kind_of_file_is_not_taken_for_another(classifier, tmp_path):
    folder = classifier[0]
    for file in ("model.ckpt-20.meta", "saved/saved_model.pb"):
        with pytest.raises(ValueError, match="is not a TensorFlow frozen graph"):
            tf1_compat.from_frozen_graph(folder / file)
    with session_with(lambda x: tf.layers.dense(x, 2), [X]) as (session, _, _):
        tf.train.write_graph(session.graph_def, str(tmp_path), "graph.pbtxt")
    with pytest.raises(ValueError, match="is not frozen"):
        tf1_compat.from_frozen_graph(tmp_path / "graph.pbtxt")
