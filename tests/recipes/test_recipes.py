"""Each recipe, run small, shows the effect that it claims."""

import gzip
import importlib
import re
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest
from helpers import ROOT, logged_steps
from scipy import stats

RECIPES = {int(path.name[:2]): path.stem for path in sorted((ROOT / "recipes").glob("[0-9]*.py"))}
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")

# torch compiles nothing, which makes it the quickest for many small models.
on_one_backend = pytest.mark.backends("torch")


@pytest.fixture
def common(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "recipes")
    return importlib.import_module("common")


@pytest.fixture
def recipe(common, tmp_path, capsys):
    def run(number, *, trains=False, **options):
        results = importlib.import_module(RECIPES[number]).main(common.Lab(tmp_path / "lab"), **options)
        assert "┃" in capsys.readouterr().out
        assert (tmp_path / "lab.png").read_bytes().startswith(b"\x89PNG")
        assert trains == any(logged_steps(events.parent) for events in tmp_path.glob("lab/*/events.*"))
        return results

    return run


def test_a_chain_grows_by_a_power_both_ways(recipe):
    for w, both_ways in recipe(1, depth=8).items():
        np.testing.assert_allclose(both_ways, [w ** np.arange(9)] * 2, rtol=1e-4)


@on_one_backend
def test_activations_collapse_saturate_fade_or_hold(recipe):
    small, large, xavier, faded, he = recipe(2, width=200).values()
    assert small[-1].std() < 1e-6
    assert (np.abs(large[-1]) > 0.99).mean() > 0.8
    assert xavier[-1].std() > 0.1
    assert np.abs(xavier[-1]).max() < 0.99
    assert faded[-1].std() / faded[0].std() == pytest.approx(2**-4.5, rel=0.5)
    assert he[-1].std() / he[0].std() == pytest.approx(1, rel=0.5)


@pytest.mark.backends("tensorflow")
def test_the_equivalents_match_tf1_and_five_namesakes_do_not(recipe):
    def alike(a, b):
        return stats.ks_2samp(a.ravel(), b.ravel()).pvalue > 1e-4

    draws = recipe(3, width=100)
    assert all(alike(draw["TF1"], draw["equivalent"]) for draw in draws.values())
    traps = [name for name, draw in draws.items() if not alike(draw["TF1"], draw.get("by name", draw["TF1"]))]
    assert traps == list(draws)[:5]


@on_one_backend
def test_each_fan_meets_its_condition_and_only_the_plain_sigmoid_stalls(recipe):
    results = recipe(4, epochs=3, trains=True)
    for mode, expected in {"fan_in": (1, 1 / 32), "fan_out": (32, 1), "fan_avg": (4.214, 0.1317)}.items():
        np.testing.assert_allclose(results[mode][::2], expected, rtol=0.25)
        np.testing.assert_allclose(results[mode][1::2], expected, rtol=1e-3)
    assert np.less(results["sigmoid"], [1e-7, 0.2]).all()
    assert np.greater([results["tanh"], results["4 sigmoid - 2"]], [0.05, 0.8]).all()


@on_one_backend
def test_weight_decay_and_dropout_keep_noise_from_being_learned(recipe):
    (_, memorized, best, final), *regularized = recipe(5, epochs=30, trains=True).values()
    assert memorized > 0.7
    assert final < best - 0.05
    for _, their_memorized, _, their_final in regularized:
        assert their_memorized < 0.3
        assert their_final > final + 0.04


@on_one_backend
def test_seeds_differ_but_xavier_loses_by_more(recipe):
    results = recipe(6, epochs=2, seeds=4, trains=True)
    for activation in ("ReLU", "PReLU", "Mish"):
        assert results[activation, "He"].std() > 0
        gain, p = results[activation, "Xavier", "initialize"]
        assert gain > 0.2
        assert p < 0.05
    holm = importlib.import_module(RECIPES[6]).holm
    np.testing.assert_allclose(holm([0.04, 0.01, 0.03, 0.6]), [0.09, 0.04, 0.09, 0.6])


@on_one_backend
def test_selu_normalizes_unless_dropout_is_ordinary(recipe):
    results = recipe(7, depth=24, width=128)
    assert (results["point"].mean, results["point"].variance) == pytest.approx((0, 1), abs=1e-5)
    assert results["large"].max() < 1 < results["small"].min()
    last = [results[name][-4:].mean() for name in ("no dropout", "alpha dropout", "ordinary dropout")]
    np.testing.assert_allclose(last, [1, 1, results["predicted"]], rtol=0.2)
    assert results["predicted"] > 2


@on_one_backend
def test_depth_hurts_plain_networks_but_not_those_that_start_near_linear(recipe):
    accuracies = recipe(8, depths=(2, 24), epochs=2, trains=True)
    assert all(shallow > 0.5 for shallow, _ in accuracies.values())
    for name in ("plain ReLU", "batch norm"):
        assert accuracies[name][1] < accuracies[name][0] - 0.2
    for name in ("self-normalizing", "residual", "initialize"):
        assert accuracies[name][1] > accuracies["plain ReLU"][1] + 0.3


@on_one_backend
def test_normalization_helps_except_batch_norm_on_tiny_batches(recipe):
    final = {
        name: curve[-1]
        for name, curve in recipe(9, epochs=2, batch_sizes=(2, 32), steps=200, trains=True).items()
    }
    assert min(final["batch norm before ReLU"], final["batch norm after ReLU"]) > final["no norm"] + 0.2
    assert final["batch norm, batch 2"] < final["layer norm, batch 2"] - 0.2
    assert final["batch norm, batch 32"] == pytest.approx(final["layer norm, batch 32"], abs=0.05)
    assert final["layer-norm LSTM"] > final["LSTM"] + 0.2


@pytest.mark.backends("jax")  # the farthest from where the model began
def test_a_migrated_model_matches_tf1_and_learns_on(recipe, tmp_path):
    results = recipe(10, steps=60, epochs=2, trains=True)
    assert max(results["from_function"], results["from_checkpoint"]) < 1e-4
    assert results["converted"] == results["TF1"] > 0.9
    assert results["converted, on mirrored images"] < 0.6 < 0.85 < results["fine-tuned, on mirrored images"]
    assert keras.saving.load_model(tmp_path / "lab/model.keras").output_shape == (None, 10)


@on_one_backend
def test_the_gallery_shows_every_recipe():
    page = (ROOT / "docs/recipes.md").read_text("utf-8")
    assert re.findall(r"python recipes/(\d\w+)\.py\n", page) == list(RECIPES.values())
    assert re.findall(r"\(gallery/(\w+)\.png\)", page) == list(RECIPES.values())
    assert sorted(path.stem for path in (ROOT / "docs/gallery").iterdir()) == list(RECIPES.values())


@pytest.fixture
def idx_folder(tmp_path):
    """Files of Fashion-MNIST's form, two of them unpacked, and what they hold."""
    rng, folder, arrays = np.random.default_rng(0), tmp_path / "my données", []
    folder.mkdir()
    for part, rows in (("train", 70), ("t10k", 20)):
        arrays.append(
            (rng.integers(256, size=(rows, 28, 28), dtype="u1"), rng.integers(10, size=rows, dtype="u1"))
        )
        images, labels = (
            bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()
            for array in arrays[-1]
        )
        (folder / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
        (folder / f"{part}-labels.idx1-ubyte").write_bytes(labels)
    return folder, arrays


@pytest.mark.backends("tensorflow", "torch")
def test_the_command_line_trains_on_a_folder_of_idx_files(common, idx_folder, tmp_path, capsys):
    main = importlib.import_module(RECIPES[5]).main
    common.run(main, ["--data", str(idx_folder[0]), "--out", str(tmp_path / "a.b"), "--epochs", "1"])
    assert f"tensorboard --logdir {tmp_path / 'a.b' / RECIPES[5]}" in capsys.readouterr().out
    assert (tmp_path / "a.b" / f"{RECIPES[5]}.png").exists()


@on_one_backend
def test_a_folder_gives_what_keras_datasets_does(common, idx_folder, monkeypatch):
    folder, arrays = idx_folder
    monkeypatch.setattr(keras.datasets.fashion_mnist, "load_data", lambda: arrays)
    data = common.datasets.load(str(folder), 50)
    np.testing.assert_equal(data, common.datasets.load("fashion-mnist", 50))
    assert (data.x.shape, data.x_test.shape) == ((50, 28, 28), (20, 28, 28))
    assert (data.x.mean(), data.x.std()) == pytest.approx((0, 1), abs=1e-5)


@on_one_backend
@pytest.mark.skipif(not FASHION_MNIST.exists(), reason="needs Debian's dataset-fashion-mnist")
def test_the_real_fashion_mnist(common):
    data = common.datasets.load(str(FASHION_MNIST), 60000)
    assert data.x.shape == (60000, 28, 28)
    assert np.bincount(data.y_test).tolist() == [1000] * 10


@on_one_backend
def test_bad_data_is_named(common, idx_folder):
    folder, _ = idx_folder
    cut = folder / "t10k-images-idx3-ubyte.gz"
    cut.write_bytes(cut.read_bytes()[:100])
    with pytest.raises(SystemExit, match=r"t10k-images-idx3-ubyte\.gz is not a whole idx file"):
        common.datasets.load(str(folder), 10)
    cut.unlink()
    with pytest.raises(SystemExit, match="no file t10k-images"):
        common.datasets.load(str(folder), 10)
    shutil.rmtree(folder)
    with pytest.raises(SystemExit, match="use digits, fashion-mnist, or a folder"):
        common.datasets.load(str(folder), 10)
