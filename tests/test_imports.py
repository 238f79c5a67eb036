from helpers import BACKEND, run_python

FRAMEWORKS = {"tensorflow", "jax", "torch"}


def test_importing_adds_nothing_heavy_to_what_keras_loads():
    code = """
        import sys, keras
        before = set(sys.modules)
        import keras_initkit, tf1_compat.v1
        print(*{name.partition(".")[0] for name in set(sys.modules) - before})
    """
    assert not {*FRAMEWORKS, "tensorboard", "matplotlib", "fsspec"} & set(run_python(code).split())


def test_the_monitor_needs_no_framework_but_its_backend(tmp_path):
    code = f"""
        import sys
        from importlib.machinery import PathFinder
        find = PathFinder.find_spec
        PathFinder.find_spec = lambda name, *a: None if name in {FRAMEWORKS - {BACKEND}} else find(name, *a)
        import keras, numpy as np, keras_initkit as initkit
        dense = keras.layers.Dense(2, kernel_initializer=initkit.initializers.Orthogonal())
        model = keras.Sequential([dense])
        model.compile("sgd", "mse")
        monitor = initkit.callbacks.VarianceMonitor(sys.argv[1])
        model.fit(np.ones((4, 3)), np.ones((4, 2)), verbose=0, callbacks=[monitor])
        print(monitor.report.step)
    """
    assert run_python(code, tmp_path, PYTHONWARNINGS="error:VarianceMonitor").split() == ["0"]
