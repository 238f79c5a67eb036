"""The parts of contrib that run sessions or read files, which a recorded graph can't show."""

import gzip
import pickle
import pickletools
from collections import Counter

import numpy as np
import pytest
import tf1_upgrade

import tf1_compat.v1 as tf

pytestmark = [pytest.mark.needs_tensorflow, pytest.mark.backends("tensorflow")]


@pytest.fixture
def session():
    with tf.Graph().as_default(), tf.Session() as session:
        yield session


@pytest.fixture
def checkpoint(tmp_path):
    with tf.Graph().as_default(), tf.Session() as session:
        tf.Variable(np.arange(6.0, dtype="float32").reshape(3, 2), name="old")
        session.run(tf.global_variables_initializer())
        return tf.train.Saver().save(session, str(tmp_path / "model.ckpt"))


@pytest.mark.parametrize("shards", [1, 2])
@pytest.mark.parametrize("fed", [True, False])
def test_assigning_from_a_checkpoint(fed, shards, checkpoint, session):
    slim = tf.contrib.slim
    old = tf.get_variable("old", [3, 2], partitioner=tf.fixed_size_partitioner(2) if shards == 2 else None)
    tf.get_variable("new", [])
    if fed:
        session.run(*slim.assign_from_checkpoint(checkpoint, tf.global_variables(), ignore_missing_vars=True))
    else:
        slim.assign_from_checkpoint_fn(checkpoint, tf.global_variables(), ignore_missing_vars=True)(session)
    assert session.run(tf.identity(old)).tolist() == [[0, 1], [2, 3], [4, 5]]
    with pytest.raises(ValueError, match="lacks the variable new"):
        slim.assign_from_checkpoint(checkpoint, tf.global_variables())


def test_assigning_under_another_name_and_shape(checkpoint, session):
    slim, flat = tf.contrib.slim, tf.get_variable("flat", [6])
    slim.assign_from_checkpoint_fn(checkpoint, {"old": flat}, reshape_variables=True)(session)
    assert flat.eval().tolist() == [0, 1, 2, 3, 4, 5]
    slim.assign_from_values_fn({"flat:0": np.ones((2, 3))})(session)
    assert flat.eval().tolist() == [1] * 6
    assert slim.assign_from_checkpoint_fn(checkpoint, [flat], ignore_missing_vars=True) is None
    with pytest.raises(ValueError, match=r"old has shape \(6,\), but \(3, 2\)"):
        slim.assign_from_checkpoint(checkpoint, {"old": flat})


@pytest.mark.parametrize("loop", ["slim", "training"])
def test_the_training_loops_stop_and_save(loop, tmp_path, session):
    step = tf.contrib.training.create_train_op(
        tf.Variable(0.0, name="w") * 1, tf.train.GradientDescentOptimizer(1)
    )
    if loop == "slim":
        tf.contrib.slim.learning.train(
            step, str(tmp_path), number_of_steps=3, save_summaries_secs=0, save_interval_secs=0
        )
    else:
        tf.contrib.training.train(step, str(tmp_path), hooks=[tf.train.StopAtStepHook(3)])
    assert [tf.train.load_variable(str(tmp_path), name) for name in ("w", "global_step")] == [-3, 3]


def test_scipy_finds_a_constrained_minimum(session):
    point, losses = tf.Variable([[7.0, 7.0]]), []
    loss = tf.reduce_sum(tf.square(point))
    session.run(point.initializer)
    interface = tf.contrib.opt.ScipyOptimizerInterface
    interface(loss, var_to_bounds={point: (2, np.inf)}).minimize(fetches=[loss], loss_callback=losses.append)
    assert (point.eval().tolist(), losses[0]) == ([[2, 2]], 98)
    interface(loss, equalities=[point[0, 0] - 1], inequalities=[point[0, 1] - 3], method="SLSQP").minimize()
    np.testing.assert_allclose(point.eval(), [[1, 3]], atol=1e-4)


def test_the_model_analyzer_prints_as_1_15_did(session, capsys):
    analyzer = tf.contrib.slim.model_analyzer
    tf.constant([1, 2], name="c")
    assert analyzer.analyze_ops(session.graph, print_info=True) == 2
    assert capsys.readouterr().out.endswith("c \t-> (int32 2) [2]\n")
    analyzer.analyze_vars([tf.get_variable("w", [2, 3])], print_info=True)
    assert capsys.readouterr().out.splitlines()[3:] == [
        "w:0 (float32_ref 2x3) [6, bytes: 24]",
        "Total size of variables: 6",
        "Total bytes of variables: 24",
    ]


def test_a_vocabulary_restores_from_a_pickle_that_names_1_15s_modules(tmp_path):
    processor = tf.contrib.learn.preprocessing.VocabularyProcessor
    path = tmp_path / "vocab"
    processor(3).fit(["b a"]).save(str(path))
    assert next(processor.restore(str(path)).transform(["a c b"])).tolist() == [2, 0, 1]
    old = pickletools.optimize(pickle.dumps(processor.restore(str(path)), protocol=3))
    path.write_bytes(
        old.replace(
            processor.__module__.encode(), b"tensorflow.contrib.learn.python.learn.preprocessing.text"
        )
    )
    assert next(processor.restore(str(path)).transform(["a c b"])).tolist() == [2, 0, 1]


def test_mnist_names_a_file_that_is_missing_or_foreign(tmp_path):
    read = tf.examples.tutorials.mnist.input_data.read_data_sets
    mirror, folder = tmp_path / "mirror", tmp_path / "data"
    with pytest.raises(OSError, match=r"train-images.* is missing"):
        read(str(folder), source_url=f"{mirror.as_uri()}/")
    assert not list(folder.iterdir())
    mirror.mkdir()
    for name in ("images-idx3", "labels-idx1"):
        (mirror / f"train-{name}-ubyte.gz").write_bytes(gzip.compress(b"<html>"))
    with pytest.raises(ValueError, match=r"data/train-images.* is not an MNIST file of images"):
        read(str(folder), source_url=f"{mirror.as_uri()}/")


def test_mnist_refuses_a_huge_file_by_its_header(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(np.array([0x803, 2**20, 2**10, 2**10], ">u4").tobytes()))
    with open(tmp_path / "a.gz", "rb") as file, pytest.raises(ValueError, match="over 2 GB"):
        tf.examples.tutorials.mnist.input_data.extract_images(file)


def test_hparams_limits():
    hparams = tf.contrib.training.HParams(a=[1])
    assert len(hparams.parse(f"a=[{'1,' * 500_000}]").a) == 500_000
    for parse, text, message in [
        (hparams.parse, f"a={' ' * 1_000_000}[", "Malformed"),
        (hparams.parse, "a=1," * 300_000, "the limit is 1,048,576"),
        (hparams.parse_json, "[" * 1_000_000, "nested more deeply"),
    ]:
        with pytest.raises(ValueError, match=message):
            parse(text)


def test_a_step_of_slim_layers_runs_the_same_ops_as_one_written_by_hand():
    def ops(model):
        with tf.Graph().as_default(), tf.Session() as session:
            step = tf.train.AdamOptimizer().minimize(
                tf.nn.l2_loss(model(tf, tf.random_normal([2, 16, 16, 3])))
            )
            session.run(tf.global_variables_initializer())
            ran = tf.RunMetadata()
            session.run(step, options=tf.RunOptions(output_partition_graphs=True), run_metadata=ran)
            return Counter(node.op for graph in ran.partition_graphs for node in graph.node)

    assert ops(tf1_upgrade.with_contrib) == ops(tf1_upgrade.by_hand)


def test_an_eager_network_trains():
    eager = tf.contrib.eager
    network = type("Net", (eager.Network,), {"call": lambda self, x: dense(x)})()
    dense = network.track_layer(tf.layers.Dense(1, use_bias=False))
    batch = next(eager.Iterator(tf.data.Dataset.from_tensors([[2.0, 3.0]])))
    [(gradient, variable)] = eager.implicit_gradients(lambda: network(batch))()
    assert gradient.numpy().tolist() == [[2], [3]]
    assert variable is network.variables[0]
