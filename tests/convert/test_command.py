"""`tf1-compat convert`."""

import contextlib
import dataclasses
import zipfile

import keras
import numpy as np
import pytest
from convert.graphs import normal, session_with
from helpers import to_numpy

import tf1_compat.v1 as tf
from initkit_cli.tf1 import main
from tf1_compat import ConvertedModel
from tf1_compat.convert.ops import LOWERINGS

pytestmark = pytest.mark.needs_tensorflow

OPTIONS = ["--output", "logits:0", "--training", "phase", "--feed", "keep_prob=0.5,1"]


@pytest.fixture
def convert(tmp_path, capsys):
    def run(source, *options):
        status = main(["convert", str(source), "-o", str(tmp_path / "model.keras"), *map(str, options)])
        return status, "".join(capsys.readouterr())

    return run


def saved(fn, x, folder, free_axes=1):
    with session_with(fn, [x], free_axes) as (session, _, _):
        return tf.train.Saver().save(session, str(folder / "source/model"))


@pytest.mark.parametrize("source", ["", "model.ckpt-20.meta", "frozen.pb", "saved"])
def test_it_checks_and_writes_each_kind_of_source(convert, exports, tmp_path, source):
    status, text = convert(exports / "classifier" / source, *OPTIONS)
    assert status == 0, text
    assert float(text.partition("largest difference from the original: ")[2].split()[0]) < 1e-4
    assert [path.name for path in tmp_path.iterdir()] == ["model.keras"]
    expected, model = (
        np.load(exports / "classifier/expected.npz"),
        keras.saving.load_model(tmp_path / "model.keras"),
    )
    np.testing.assert_allclose(to_numpy(model(expected["x"])), expected["y"], atol=1e-4)


@pytest.mark.backends("tensorflow")
@pytest.mark.parametrize(
    "source", ["bidirectional_tagger/frozen.pb", "stacked_lstm/saved", "assortment/saved"]
)
def test_plain_ends_need_no_options(convert, exports, source):
    status, text = convert(exports / source)
    assert status == 0, text


@pytest.mark.backends("tensorflow")
def test_it_lists_candidates_for_ends_that_are_not_plain(convert, exports):
    status, text = convert(exports / "classifier")
    assert (status, "Candidates: 'logits:0'" in text) == (2, True), text


@pytest.mark.backends("tensorflow")
def test_nothing_is_written_if_they_disagree(convert, exports, tmp_path, monkeypatch):
    (tmp_path / "model.keras").write_text("earlier")
    monkeypatch.setitem(
        LOWERINGS, "BiasAdd", dataclasses.replace(LOWERINGS["BiasAdd"], function=lambda x, *_, **__: x)
    )
    status, text = convert(exports / "classifier", *OPTIONS)
    assert (status, "disagrees with the original ('logits' by" in text) == (1, True), text
    assert (tmp_path / "model.keras").read_text() == "earlier"


@pytest.mark.backends("tensorflow")
def test_an_interrupt_while_writing_keeps_the_earlier_file(convert, exports, tmp_path, monkeypatch):
    def interrupted(model, path):
        path.write_text("half")
        raise KeyboardInterrupt

    (tmp_path / "model.keras").write_text("earlier")
    monkeypatch.setattr(ConvertedModel, "save", interrupted)
    with contextlib.suppress(KeyboardInterrupt):
        convert(exports / "classifier", *OPTIONS)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"model.keras": "earlier"}


@pytest.mark.backends("tensorflow")
def test_it_writes_through_a_link_and_refuses_a_missing_folder(convert, exports, tmp_path):
    (tmp_path / "model.keras").symlink_to(stored := tmp_path / "store/1.keras")
    status, text = convert(exports / "classifier", *OPTIONS)
    assert (status, "in a folder that exists" in text) == (2, True), text
    stored.parent.mkdir()
    stored.write_text("earlier")
    status, text = convert(exports / "classifier", *OPTIONS)
    assert (status, "replaced" in text, zipfile.is_zipfile(stored)) == (0, True, True), text


@pytest.mark.backends("tensorflow")
def test_dropout_that_stays_on_needs_a_word_and_is_checked(convert, tmp_path):
    def fn(x):
        hidden = tf.nn.dropout(tf.layers.dense(x, 16, tf.nn.relu), 0.5, name="always")
        return tf.layers.dense(hidden * tf.placeholder_with_default(1.0, [], "gain"), 2)

    status, text = convert(source := saved(fn, normal(2, 3), tmp_path))
    assert (status, "drops units (first at 'always/" in text) == (2, True), text
    status, text = convert(source, "--training-in-inference")
    assert status == 0, text
    assert "Dropout is on in inference too, first at always/" in text
    assert "gain keeps its default in training too" in text


@pytest.mark.backends("tensorflow")
def test_a_random_graph_is_checked_on_the_same_draws(convert, tmp_path):
    status, text = convert(
        saved(lambda x: tf.layers.dense(x + tf.random_normal(tf.shape(x)), 2), normal(2, 3), tmp_path)
    )
    assert status == 0, text


@pytest.mark.backends("tensorflow")
def test_channels_first_is_checked_on_a_cpu(convert, tmp_path):
    def fn(x):
        first = {"data_format": "channels_first"}
        x = tf.layers.batch_normalization(tf.layers.conv2d(x, 4, 3, (1, 2), **first), 1, training=True)
        return tf.layers.conv2d_transpose(
            tf.layers.max_pooling2d(x, (2, 1), 1, **first), 2, 2, (2, 1), **first
        )

    status, text = convert(saved(fn, normal(2, 3, 6, 7), tmp_path), "--training-in-inference")
    assert status == 0, text


@pytest.mark.backends("tensorflow")
def test_real_inputs_stand_in_where_random_ones_fail(convert, tmp_path):
    source = saved(lambda x: tf.layers.dense(tf.reshape(x, [-1, 5]), 2), normal(2, 5), tmp_path, free_axes=2)
    status, text = convert(source)
    assert (status, "fails on random inputs" in text) == (2, True), text
    np.save(tmp_path / "x.npy", normal(3, 10))
    assert convert(source, "--data", tmp_path / "x.npy")[0] == 0
