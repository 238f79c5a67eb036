"""The time of `initkit`, of `--help` and of importing, each in a new process and beside its peer.

Usage: KERAS_BACKEND=jax python benchmarks/commands.py
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from monitor_cost import median_seconds
from workloads import mlp

import keras_initkit as initkit

BIN = Path(sys.executable).parent
READ_WITH_TENSORBOARD = """
import sys
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
EventAccumulator(sys.argv[1]).Reload()
"""
LOAD_AND_SIDE_PASS = f"""
import sys, keras, numpy as np
sys.path.insert(0, {str(Path(__file__).parent)!r})
from side_pass import side_pass
data = np.load(sys.argv[2])
side_pass(keras.saving.load_model(sys.argv[1]), data["x"][:64], data["y"][:64])()
"""
IMPORT = """
import time, keras
start = time.perf_counter()
import {}
print(time.perf_counter() - start)
"""

Command = list[str | Path]


def run(command: Command) -> bytes:
    result = subprocess.run(command, capture_output=True)
    assert result.returncode == 0 or (result.returncode == 1 and result.stdout), result.stderr
    return result.stdout


def compare(title: str, ours: Command, peer: Command) -> None:
    mine, theirs = (median_seconds(lambda: run(command), repeats=1) for command in (ours, peer))  # noqa: B023
    print(f"| {title} | {mine:.2f} s | {theirs:.2f} s | {theirs / mine:.1f} |", flush=True)


def main(folder: Path) -> None:
    print("| Command | Ours | Peer | Times as fast |\n| --- | --- | --- | --- |")
    compare("initkit --help", [BIN / "initkit", "--help"], [BIN / "tensorboard", "--help"])
    compare("tf1-compat --help", [BIN / "tf1-compat", "--help"], [BIN / "tf_upgrade_v2", "--help"])
    for samples in (50, 500):
        (model, x, y), logs = mlp(20, 16, batch=samples), folder / f"logs-{samples}"
        monitor = initkit.callbacks.VarianceMonitor(logs, every=1, verbose=False)
        model.fit(x, y, batch_size=1, callbacks=[monitor], verbose=0)
        peer: Command = [sys.executable, "-c", READ_WITH_TENSORBOARD, logs]
        compare(f"initkit report, {samples} samples", [BIN / "initkit", "report", logs], peer)
    for depth in (10, 100):
        (model, x, y), saved, data = mlp(depth, 256, batch=1000 * depth), folder / "m.keras", folder / "d.npz"
        model.save(saved)
        np.savez_compressed(data, x=x, y=y)
        peer = [sys.executable, "-c", LOAD_AND_SIDE_PASS, saved, data]
        compare(
            f"initkit diagnose, {depth} layers", [BIN / "initkit", "diagnose", saved, "--data", data], peer
        )
    for package in ("keras_initkit", "tf1_compat"):
        seconds = float(run([sys.executable, "-c", IMPORT.format(package)]))
        print(f"import {package}, after Keras: {seconds:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
