"""What a conversion costs: time and memory at the size of BERT-base, and time against the node count.

Usage: KERAS_BACKEND=jax python benchmarks/convert_scaling.py [--small]

Each route runs in a process of its own. Memory is the growth of the peak resident size over what was
held before, as a multiple of the weights. It is read from /proc, so this needs Linux.
"""

import contextlib
import io
import multiprocessing
import re
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import keras
from convert_tf1 import encoder

import tf1_compat
import tf1_compat.v1 as tf
from initkit_cli.tf1 import main

SMALL = "--small" in sys.argv
LENGTH = 128
DEPTHS = (10, 20) if SMALL else (100, 1000, 4000)


def bert(tokens: Any) -> Any:
    return tf.identity(encoder(tf, tokens, *((1, 24, 2, 50) if SMALL else (12, 768, 12, 30522))), "logits")


def write_sources(folder: str) -> int:
    """Returns the size of the weights, in bytes."""
    with tf.Graph().as_default(), tf.Session() as session:
        logits = bert(tokens := tf.placeholder(tf.int32, [None, LENGTH], "tokens"))
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, f"{folder}/model")
        tf.saved_model.simple_save(session, f"{folder}/saved", {"tokens": tokens}, {"logits": logits})
        frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["logits"])
        tf.train.write_graph(frozen, folder, "frozen.pb", as_text=False)
        return sum(4 * variable.shape.num_elements() for variable in tf.global_variables())


def resident(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def command(source: str, folder: str) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        assert main(["convert", source, "-o", f"{folder}/model.keras"]) == 0


def from_function() -> Any:
    return tf1_compat.from_function(bert, keras.Input((LENGTH,), dtype="int32"))


# Each takes the folder of the sources, and a model if it is among ON_A_MODEL.
ROUTES: dict[str, Callable[[str, Any], Any]] = {
    "from_function": lambda folder, _: from_function(),
    "from_checkpoint": lambda folder, _: tf1_compat.from_checkpoint(folder),
    "from_frozen_graph": lambda folder, _: tf1_compat.from_frozen_graph(f"{folder}/frozen.pb"),
    "from_saved_model": lambda folder, _: tf1_compat.from_saved_model(f"{folder}/saved"),
    "tf1-compat convert, checkpoint": lambda folder, _: command(folder, folder),
    "tf1-compat convert, frozen graph": lambda folder, _: command(f"{folder}/frozen.pb", folder),
    "load_checkpoint": lambda folder, model: tf1_compat.load_checkpoint(model, folder),
    "save": lambda folder, model: model.save(f"{folder}/model.keras"),
    "load_model": lambda folder, _: keras.saving.load_model(f"{folder}/model.keras"),
}
ON_A_MODEL = ("load_checkpoint", "save")


def convert(route: str, folder: str) -> tuple[float, int]:
    tf1_compat.from_function(lambda x: tf.layers.dense(x, 1), keras.Input((1,)))  # finishes the imports
    model = from_function() if route in ON_A_MODEL else None
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, start = resident("VmRSS"), time.perf_counter()
    ROUTES[route](folder, model)
    return time.perf_counter() - start, resident("VmHWM") - before


def deep(depth: int) -> str:
    with tf.Graph().as_default() as graph, tf.Session() as session:
        y = x = tf.placeholder(tf.float32, [None, 4])
        for index in range(depth):
            y = tf.tanh(tf.matmul(y, tf.Variable(tf.ones([4, 4]), name=f"layer_{index}/kernel")))
        session.run(tf.global_variables_initializer())
        start = time.perf_counter()
        tf1_compat.from_session(session, x, y)
        seconds, nodes = time.perf_counter() - start, len(graph.get_operations())
    return f"| {depth} | {nodes} | {seconds:.2f} s | {seconds / nodes * 1e6:.0f} us |"


if __name__ == "__main__":
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with fresh, tempfile.TemporaryDirectory() as scratch:
        weights = fresh.submit(write_sources, scratch).result()
        print(f"Keras {keras.__version__} on {keras.backend.backend()}, {weights / 2**20:.0f} MiB of weights")
        print("| Route | Time | Memory / weights |\n| --- | --- | --- |")
        for name in ROUTES:
            elapsed, growth = fresh.submit(convert, name, scratch).result()
            print(f"| {name} | {elapsed:.1f} s | {growth / weights:.2f} |", flush=True)
    deep(1)
    print("\n| Layers | Nodes | Time | Time per node |\n| --- | --- | --- | --- |")
    for layers in DEPTHS:
        print(deep(layers), flush=True)
