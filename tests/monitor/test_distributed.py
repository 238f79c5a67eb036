"""On several devices the statistics are those of the global batch. Each test needs its own process."""

import socket
from concurrent.futures import ThreadPoolExecutor

import backprop
import pytest
from helpers import ROOT, data, logged_steps, mlp, run_python, scalars_at

HELPERS = {"PYTHONPATH": str(ROOT / "tests")}


def assert_matches_one_device(log_dir, batches):
    weights, (x, y) = mlp().get_weights(), data(rows=batches[-1].stop)
    assert logged_steps(log_dir) == list(range(len(batches)))
    for step, batch in enumerate(batches):
        expected, _, weights = backprop.step(weights, x[batch], y[batch])
        assert scalars_at(log_dir, step) == pytest.approx(expected, rel=1e-3)


@pytest.mark.backends("tensorflow")
def test_mirrored_strategy(tmp_path):
    code = """
        import sys, tensorflow as tf
        (cpu,) = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
        from helpers import data, fit, mlp
        strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
        with strategy.scope():
            even, uneven, plain = mlp(), mlp(), mlp()
        fit(even, sys.argv[1] + "/even", *data(rows=12), batch_size=4)
        fit(uneven, sys.argv[1] + "/uneven", *data(rows=5), batch_size=4)  # One replica gets nothing.
        plain.fit(*data(rows=5), batch_size=4, shuffle=False, verbose=0)
        print(abs(uneven.get_weights()[0] - plain.get_weights()[0]).max())
    """
    assert float(run_python(code, tmp_path, **HELPERS).split()[-1]) < 1e-6
    assert_matches_one_device(tmp_path / "even", [slice(0, 4), slice(4, 8), slice(8, 12)])
    assert logged_steps(tmp_path / "uneven") == [0, 1]
    assert scalars_at(tmp_path / "uneven", 1)["activation_variance/logits"] > 0


@pytest.mark.needs_tensorflow
@pytest.mark.backends("jax")
def test_two_jax_processes(tmp_path):
    code = """
        import sys, jax
        log_dir, port, rank = sys.argv[1], sys.argv[2], int(sys.argv[3])
        jax.distributed.initialize(
            f"127.0.0.1:{port}", 2, rank, coordinator_bind_address=f"127.0.0.1:{port}",
            initialization_timeout=120, cluster_detection_method="deactivate",
        )
        import keras, tensorflow as tf
        from helpers import data, fit, mlp
        keras.distribution.set_distribution(keras.distribution.DataParallel())
        fit(mlp(), log_dir, tf.data.Dataset.from_tensor_slices(data(rows=12)).batch(4))
    """
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    with ThreadPoolExecutor(2) as threads:
        list(
            threads.map(
                lambda rank: run_python(code, tmp_path, port, rank, JAX_PLATFORMS="cpu", **HELPERS), range(2)
            )
        )
    assert len(list(tmp_path.iterdir())) == 1
    assert_matches_one_device(tmp_path, [slice(0, 4), slice(4, 8), slice(8, 12)])
