"""What running TF1 code through tf1_compat costs: the upgrade, the start, the import, and a training step.

Usage: python benchmarks/tf1_upgrade.py [--tree FOLDER] [--copies N] [--repeats N] [--steps N]

Without --tree, the tree is copies of the tests' TF1 corpus. The tree itself is never changed.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

CORPUS = Path(__file__).parents[1] / "tests/tf1/corpus"
IMPORT = """
import time, tensorflow
start = time.perf_counter()
import tf1_compat.v1 as tf
tf.Session, tf.contrib.layers.xavier_initializer
middle = time.perf_counter()
tf.layers.dense, tf.contrib.slim.batch_norm
print(middle - start, time.perf_counter() - middle)
"""


def python(*arguments: str | Path, allowed: tuple[int, ...] = (0,)) -> tuple[float, str]:
    start = time.perf_counter()
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    if result.returncode not in allowed:
        raise RuntimeError(result.stderr[-2000:])
    return time.perf_counter() - start, result.stdout


def upgrades(tree: Path | None, copies: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "ours"), Path(folder, "theirs")
        for copy in range(1 if tree else copies):
            for path in (tree or CORPUS).rglob("*.py"):
                target = ours / str(copy) / path.relative_to(tree or CORPUS)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, target)
        shutil.copytree(ours, theirs)
        files = len(list(ours.rglob("*.py")))
        own, _ = python("-m", "initkit_cli.tf1", "upgrade", ours, allowed=(0, 2))
        upgrader = "tensorflow.tools.compatibility.tf_upgrade_v2_main"
        peer, _ = python(
            "-m", upgrader, "--intree", theirs, "--inplace", "--reportfile", Path(folder, "report")
        )
    print(f"upgrade, {files} files: {own:.1f} s, tf_upgrade_v2 {peer:.1f} s, {peer / own:.1f} times as fast")


def starts(repeats: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "script.py")
        script.write_text("import tensorflow as tf\ntf.constant(1)\n")
        commands = [[], ["-m", "initkit_cli.tf1", "run"], ["-m", "initkit_cli.tf1", "upgrade", "--diff"]]
        runs = [[python(*command, script)[0] for command in commands] for _ in range(repeats)]
    plain, run, upgrade = map(statistics.median, zip(*runs, strict=True))
    print(f"a two-line script: run {run:.1f} s, python {plain:.1f} s, ratio {run / plain:.2f}")
    print(f"upgrade of that script: {upgrade:.2f} s")


def imports(repeats: int) -> None:
    runs = [map(float, python("-c", IMPORT)[1].split()) for _ in range(repeats)]
    namespace, layers = map(statistics.median, zip(*runs, strict=True))
    print(f"import, after TensorFlow's: {namespace:.3f} s, and {layers:.3f} s at the first use of tf.layers")


def with_contrib(tf: Any, x: Any) -> Any:
    slim = tf.contrib.slim
    for _ in range(3):
        x = slim.conv2d(x, 16, 3)
    return slim.fully_connected(slim.flatten(slim.max_pool2d(x, 2)), 10, activation_fn=None)


def by_hand(tf: Any, x: Any) -> Any:
    for i in range(3):
        x = tf.nn.conv2d(x, tf.get_variable(f"w{i}", [3, 3, x.shape[-1], 16]), 1, "SAME")
        x = tf.nn.relu(tf.nn.bias_add(x, tf.Variable(tf.zeros([16]))))
    x = tf.reshape(tf.nn.max_pool(x, 2, 2, "VALID"), [-1, 8 * 8 * 16])
    return tf.nn.xw_plus_b(x, tf.get_variable("w", [8 * 8 * 16, 10]), tf.Variable(tf.zeros([10])))


def training_steps(steps: int) -> None:
    import tensorflow.compat.v1

    import tf1_compat.v1

    runs = []
    for tf, model in [(tf1_compat.v1, with_contrib), (tensorflow.compat.v1, by_hand)]:
        with tf.Graph().as_default():
            loss = tf.nn.l2_loss(model(tf, tf.random_normal([32, 16, 16, 3])))
            step, session = tf.train.AdamOptimizer().minimize(loss), tf.Session()
            session.run(tf.global_variables_initializer())
            runs.append((session, step))
    times: list[list[float]] = [[], []]
    for _ in range(steps):  # In turn, so that both meet the same noise.
        for seconds, (session, step) in zip(times, runs, strict=True):
            start = time.perf_counter()
            session.run(step)
            seconds.append(time.perf_counter() - start)
    own, plain = map(statistics.median, times)
    print(
        f"training step: slim {own * 1e3:.2f} ms, compat.v1 ops {plain * 1e3:.2f} ms, ratio {own / plain:.2f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tree", type=Path)
    parser.add_argument("--copies", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--steps", type=int, default=1000)
    options = parser.parse_args()
    upgrades(options.tree, options.copies)
    starts(options.repeats)
    imports(options.repeats)
    training_steps(options.steps)
