"""On several devices the statistics are those of the global batch. Each test needs its own process."""

import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import backprop
import numpy as np
import pytest
from helpers import ROOT, data, logged_steps, mlp, run_python, scalars_at

import keras_initkit as initkit

HELPERS = {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "tests")])}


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


# Each rank runs this after joining the others. The outer kernels are sharded, and so are their outputs.
MODEL_PARALLEL = """
        mesh = keras.distribution.DeviceMesh((1, 2), ["batch", "model"], keras.distribution.list_devices())
        layouts = keras.distribution.LayoutMap(mesh)
        layouts["first/kernel"], layouts["logits/kernel"] = (None, "model"), ("model", None)
        parallel = keras.distribution.ModelParallel(layout_map=layouts, batch_dim_name="batch")
        keras.distribution.set_distribution(parallel)
        parallel.auto_shard_dataset = False
        fit(like_one_device(), log_dir + "/model", batches)
        parallel.auto_shard_dataset = True
        report = keras_initkit.diagnose(like_one_device(), *data(rows=12))
        print(json.dumps([[layer.activation_variance, layer.gradient_variance] for layer in report.layers]))
"""
IMPORTS = """
        import json, keras, keras_initkit
        from helpers import data, fit, mlp
        weights = mlp().get_weights()

        def like_one_device():
            (model := mlp()).set_weights(weights)
            return model
"""
BATCHES = [slice(0, 4), slice(4, 8), slice(8, 12)]


def run_two_ranks(code, log_dir, address, **environment):
    """Checks what both kinds of parallelism logged, and what each rank's `diagnose` gave."""

    def run(rank):
        return run_python(code + MODEL_PARALLEL, log_dir, address, rank, **environment, **HELPERS)

    with ThreadPoolExecutor(2) as threads:
        outputs = list(threads.map(run, range(2)))
    layers = initkit.diagnose(mlp(), *data(rows=12)).layers
    expected = [[layer.activation_variance, layer.gradient_variance] for layer in layers]
    for output in outputs:
        np.testing.assert_allclose(json.loads(output.splitlines()[-1]), expected, rtol=1e-3)
    for run in ("data", "model"):
        assert len(list((log_dir / run).iterdir())) == 1
        assert_matches_one_device(log_dir / run, BATCHES)


@pytest.mark.needs_tensorflow
@pytest.mark.backends("jax")
def test_two_jax_processes(tmp_path):
    code = f"""
        import sys, jax
        log_dir, address, rank = sys.argv[1], sys.argv[2], int(sys.argv[3])
        jax.distributed.initialize(
            address, 2, rank, coordinator_bind_address=address,
            initialization_timeout=120, cluster_detection_method="deactivate",
        )
        import tensorflow as tf
        {IMPORTS}
        batches = tf.data.Dataset.from_tensor_slices(data(rows=12)).batch(4)
        keras.distribution.set_distribution(keras.distribution.DataParallel())
        fit(mlp(), log_dir + "/data", batches)
    """
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    run_two_ranks(code, tmp_path, f"127.0.0.1:{port}", JAX_PLATFORMS="cpu")


@pytest.mark.backends("torch")
def test_two_torch_ranks(tmp_path):
    code = f"""
        import sys, torch, pytest
        log_dir, address, rank = sys.argv[1], sys.argv[2], int(sys.argv[3])
        torch.distributed.init_process_group("gloo", init_method=address, rank=rank, world_size=2)
        {IMPORTS}
        def loader(x, y, size):
            rows = torch.utils.data.TensorDataset(torch.tensor(x), torch.tensor(y))
            return torch.utils.data.DataLoader(rows, size)

        batches, share = loader(*data(rows=12), 4), loader(*(array[rank::2] for array in data(rows=12)), 2)
        fit(model := mlp(), log_dir + "/data", share)
        fit(model, log_dir + "/resumed", share, every=2)
        if rank == 0:
            with pytest.warns(RuntimeWarning, match="this rank's share"):
                fit(mlp(), log_dir + "/alone", share)
        else:
            mlp().fit(share, verbose=0)
    """
    options = {"GLOO_SOCKET_IFNAME": "lo", "KERAS_TORCH_DEVICE": "cpu"}
    run_two_ranks(code, tmp_path, f"file://{tmp_path}/store", **options)
    assert (logged_steps(tmp_path / "resumed"), logged_steps(tmp_path / "alone")) == ([3, 4], [0, 1, 2])
