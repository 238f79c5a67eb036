"""What a user sees in TensorBoard. Set SCREENSHOTS to a folder to keep the pictures."""

import io
import os
import re
import shlex
from pathlib import Path

import keras
import pytest
from helpers import ROOT, compiled, data, fit, run_python
from matplotlib.image import imread
from playwright.sync_api import expect

expect.set_options(timeout=60_000)


def keep_picture(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.wait_for_timeout(3000)
        page.screenshot(path=Path(folder, f"{name}.png"))


def colour_of_title(page, card):
    """Red or green, from the pixels that the browser was served."""
    image = card.locator("img")
    expect(image).not_to_have_js_property("naturalWidth", 0)
    pixels = imread(io.BytesIO(page.request.get(image.evaluate("image => image.src")).body()))
    red, green = pixels[: len(pixels) // 10, :, :2].mean(axis=(0, 1))
    return "red" if red > green else "green"


@pytest.mark.needs_tensorflow
def test_the_quickstart_shows_at_a_glance_which_run_is_sick(tmp_path, open_tensorboard):
    output = run_python(
        f"import runpy; runpy.run_path({str(ROOT / 'recipes/quickstart.py')!r})", cwd=tmp_path
    )
    small, he = map(float, re.search(r"layer_12 +\S +(\S+) +\S +(\S+)", output).groups())
    assert small < 1e-15
    assert 0.1 < he < 10
    small, he = map(int, re.search(r"accuracy\D+(\d+)%\D+(\d+)%", output).groups())
    assert small < 20 < 90 < he

    program, flag, log_dir = shlex.split(output.splitlines()[-1])
    assert (Path(program).stem, flag) == ("tensorboard", "--logdir")
    page = open_tensorboard(tmp_path / log_dir)
    for run, colour in [("small_normal", "red"), ("he", "green")]:
        card = page.locator("image-card", has=page.get_by_text(run, exact=True))
        expect(card).to_be_in_viewport(ratio=1)
        assert colour_of_title(page, card) == colour
    page.get_by_label("Close side pane").click()
    page.set_viewport_size({"width": 1150, "height": 595})
    keep_picture(page, "quickstart")
    page.set_viewport_size({"width": 1400, "height": 800})

    page.get_by_role("tab", name="text").click()
    card = page.locator("tf-text-loader", has_text="findings/vanishing_activations")
    expect(card).to_contain_text("Vanishing activations from 'layer_1'")
    expect(card).to_contain_text("small_normal")


@pytest.mark.backends("torch", "tensorflow")  # The page is the same on JAX, which is slow to compile it.
def test_a_hundred_layers_with_awkward_names(tmp_path, open_tensorboard):
    awkward = "<img src=x> *a* `b` [c](d) _e_ $f^ (g|h)+"
    names = [awkward] + [f"layer_{depth}" for depth in range(2, 101)]
    stack = [keras.layers.Dense(16, "relu", name=name) for name in names[1:]]
    first = keras.layers.Dense(16, kernel_initializer=keras.initializers.RandomNormal(0, 0.01), name=awkward)
    fit(
        compiled(keras.Sequential([keras.Input((6,)), first, *stack]), run_eagerly=True), tmp_path, *data(128)
    )

    page = open_tensorboard(tmp_path)
    assert colour_of_title(page, page.locator("image-card")) == "red"
    keep_picture(page, "deep-overview")

    page.get_by_role("tab", name="custom scalars").click()
    chart = page.locator("tf-custom-scalar-multi-line-chart-card").first
    chart.get_by_text("Matches (100)").click()
    expect(page.get_by_text("Layers 91 to 100")).to_be_attached()
    expect(chart.locator(".match-list-entry", has_text=awkward)).to_be_attached()
    page.get_by_text("Layers 11 to 20").click()
    band = page.locator(
        "tf-custom-scalar-multi-line-chart-card", has_text="activation_variance: layer_11 to layer_20"
    )
    expect(band).to_contain_text("Matches (10)")
    keep_picture(page, "deep-charts")

    page.get_by_role("tab", name="text").click()
    card = page.locator("tf-text-loader", has_text="findings/vanishing_activations")
    expect(card.locator("code").nth(1)).to_have_text(awkward)
    expect(card).to_contain_text(f"Vanishing activations from {awkward!r}")
    assert card.locator("tf-markdown-view").locator("img, a, em").count() == 0
