import os
import shutil

import keras
import numpy as np
import pytest
from convert.graphs import normal
from helpers import to_numpy

import tf1_compat
import tf1_compat.v1 as tf

pytestmark = pytest.mark.needs_tensorflow

layers = keras.layers


@pytest.fixture
def folder(exports):
    return exports / "classifier"


@pytest.fixture
def expected(folder):
    return np.load(folder / "expected.npz")


def dense(*sizes):
    def fn(x):
        for name, units in sizes:
            x = tf.layers.dense(x, units, name=name)
        return x

    return tf1_compat.from_function(fn, keras.Input((144,)))


def assert_holds(model, expected, suffix=""):
    for name, variable in tf1_compat.variables(model).items():
        np.testing.assert_array_equal(to_numpy(variable), expected[name + suffix])


@pytest.mark.parametrize(
    "file",
    ["", "checkpoint", *(f"model.ckpt-20{x}" for x in ("", ".index", ".meta", ".data-00000-of-00001"))],
)
def test_any_of_its_files_names_a_checkpoint(folder, expected, file):
    tf1_compat.load_checkpoint(model := dense(("hidden", 16)), folder / file)
    assert_holds(model, expected)


@pytest.mark.parametrize(
    "recorded",
    [
        "/home/old/run/model.ckpt-20",
        r"C:\\runs\\model.ckpt-20",
        r"C:\Users\model.ckpt-20",
        "gone.ckpt",
        "/x" * 3000,
    ],
)
def test_a_folder_that_was_moved_still_loads(folder, expected, tmp_path, recorded):
    moved = shutil.copytree(folder, tmp_path / "modèle [final] 2")
    (moved / "checkpoint").write_bytes(f'\ufeffmodel_checkpoint_path: "{recorded}"\r\n'.encode())
    tf1_compat.load_checkpoint(model := dense(("hidden", 16)), str(moved))
    assert_holds(model, expected)


@pytest.mark.backends("tensorflow")
@pytest.mark.parametrize("name", ["été 模型", "lr[0.1]", "m*", "a\\b", os.fsdecode(b"caf\xe9")])
def test_any_name_will_do_for_a_folder_and_a_prefix(folder, expected, tmp_path, name):
    (moved := tmp_path / name).mkdir()
    for file in folder.glob("model.ckpt-20.*"):
        shutil.copy(file, moved / file.name.replace("model.ckpt-20", name))
    for path in (moved, moved / name):
        tf1_compat.load_checkpoint(model := dense(("hidden", 16)), path)
        assert_holds(model, expected)


@pytest.mark.backends("tensorflow")
@pytest.mark.parametrize("path", ["", "model.ckpt-30.meta"])
def test_another_step_is_not_taken_for_a_missing_one(folder, tmp_path, path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    shutil.copy(copy / "model.ckpt-20.meta", copy / "model.ckpt-30.meta")
    if not path:
        (copy / "checkpoint").write_text('model_checkpoint_path: "/old/model.ckpt-30"\n')
    with pytest.raises(FileNotFoundError, match=r"ckpt-30\.index is missing.*has 'model\.ckpt-20'"):
        tf1_compat.load_checkpoint(dense(("hidden", 16)), copy / path)


@pytest.mark.backends("tensorflow")
@pytest.mark.parametrize("suffix", ["index", "data-00000-of-00001"])
def test_a_git_lfs_pointer_is_named(folder, tmp_path, suffix):
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / f"model.ckpt-20.{suffix}").write_text("version https://git-lfs.github.com/spec/v1\nsize 9\n")
    with pytest.raises(ValueError, match=f"{suffix} is a Git LFS pointer .run `git lfs pull`"):
        tf1_compat.load_checkpoint(dense(("hidden", 16)), copy)


@pytest.mark.backends("tensorflow")
def test_a_missing_shard_changes_nothing(tmp_path):
    with tf.Graph().as_default(), tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as session:
        for index, (name, shape) in enumerate({"a/kernel": (144, 2), "a/bias": (2,)}.items()):
            with tf.device(f"/cpu:{index}"):
                tf.get_variable(name, shape)
        session.run(tf.global_variables_initializer())
        tf.train.Saver(sharded=True).save(session, str(tmp_path / "m"))
    (tmp_path / "m.data-00001-of-00002").unlink()
    before = (model := dense(("a", 2))).get_weights()
    with pytest.raises(ValueError, match=r"missing or truncated.*m\.data-00001-of-00002"):
        tf1_compat.load_checkpoint(model, tmp_path)
    np.testing.assert_equal(model.get_weights(), before)


@pytest.mark.backends("tensorflow")
def test_the_single_file_of_old_releases_loads(tmp_path):
    with tf.Graph().as_default(), tf.Session() as session:
        tf.Variable(kernel := normal(144, 2), name="a/kernel")
        tf.Variable(bias := normal(2), name="a/bias")
        session.run(tf.global_variables_initializer())
        tf.train.Saver(write_version=1).save(session, str(tmp_path / "m.ckpt"))
    for path in (tmp_path, tmp_path / "m.ckpt"):
        tf1_compat.load_checkpoint(model := dense(("a", 2)), path)
        assert_holds(model, {"a/kernel": kernel, "a/bias": bias})


def test_a_missing_checkpoint_names_those_beside_it(folder):
    with pytest.raises(FileNotFoundError, match=r"model\.ckpt\.index is missing.*'model\.ckpt-20'"):
        tf1_compat.load_checkpoint(dense(("hidden", 16)), folder / "model.ckpt")


def test_it_can_take_the_shadows(folder, expected):
    tf1_compat.load_checkpoint(model := dense(("hidden", 16), ("head", 3)), folder, moving_averages=True)
    assert_holds(model, expected, "/ExponentialMovingAverage")


def test_one_error_lists_every_misfit_and_changes_nothing(folder):
    model = dense(("hidden", 16), ("heads", 3), ("head", 4))
    before = model.get_weights()
    with pytest.raises(ValueError, match="doesn't fit the model") as caught:
        tf1_compat.load_checkpoint(model, folder)
    assert [line.strip() for line in str(caught.value).splitlines()[1:]] == [
        "'heads/kernel' is missing (near: 'head/kernel');",
        "'heads/bias' is missing (near: 'head/bias');",
        "'head/kernel' has the shape (16, 3), but the model's is (3, 4);",
        "'head/bias' has the shape (3,), but the model's is (4,);",
    ]
    np.testing.assert_equal(model.get_weights(), before)


def test_a_mapping_fills_a_hand_written_model(folder, expected):
    stack = [
        layers.Conv2D(4, 3, name="stem"),
        layers.BatchNormalization(name="norm"),
        layers.ReLU(),
        layers.Flatten(),
    ]
    model = keras.Sequential(
        [keras.Input((8, 8, 1)), *stack, layers.Dense(16, "relu", name="fc"), layers.Dense(3, name="head")]
    )
    tf1_compat.load_checkpoint(
        model, folder, names={"stem/": "conv/", "fc/kernel": "hidden/kernel:0", "fc/bias": "hidden/bias"}
    )
    np.testing.assert_allclose(to_numpy(model(expected["x"])), expected["y"], atol=1e-4)
    with pytest.raises(ValueError, match=r"`names`: \['conv/'\].*'stem/kernel'"):
        tf1_compat.load_checkpoint(model, folder, names={"conv/": "stem/"})


def test_new_layers_are_left_alone(folder, expected):
    block = dense(("hidden", 16), ("head", 5))
    model = keras.Sequential([keras.Input((144,)), block, layers.Dense(2, name="new")])
    with pytest.warns(UserWarning, match="left as they were: 'new/kernel', 'new/bias'"):
        tf1_compat.load_checkpoint(
            model, folder, names=lambda name: None if name.startswith("head") else name
        )
    np.testing.assert_array_equal(
        to_numpy(tf1_compat.variables(model)["hidden/bias"]), expected["hidden/bias"]
    )
