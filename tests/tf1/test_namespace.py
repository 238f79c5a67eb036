"""The names of `tf1_compat.v1`, and the private parts of TensorFlow and tf-keras behind them."""

import importlib
from operator import attrgetter

import numpy as np
import pytest

import tf1_compat.v1 as tf
from tf1_compat_rewriter.namespace import ALIASES, SOURCES
from tf1_compat_rewriter.resolver import Source, join
from tf1_compat_rewriter.support import first_missing

pytestmark = [
    pytest.mark.needs_tensorflow,
    pytest.mark.backends("tensorflow"),
]


@pytest.mark.parametrize("path", SOURCES)
def test_every_source_is_where_the_table_says(path):
    module = importlib.import_module(join("tf1_compat.v1", path))
    for source in map(Source.parse, SOURCES[path]):
        origin = importlib.import_module(source.module)
        for name in source.names or (origin.__all__ if source.module.startswith("tf1_compat") else []):
            assert hasattr(module, name), f"{source.module} no longer has {name}"
            assert first_missing(join(path, name)) is None


def test_upgrade_knows_the_names_that_exist():
    for path in [
        "",
        "app",
        "flags",
        "keras",
        "keras.layers",
        "layers",
        "nn",
        "summary",
        "train",
        "contrib.slim",
    ]:
        module = importlib.import_module(join("tf1_compat.v1", path))
        for name in dir(module):
            assert first_missing(join(path, name)) is None, name


def test_aliases_are_their_targets():
    for alias, target in ALIASES.items():
        assert attrgetter(alias)(tf) is importlib.import_module(join("tf1_compat.v1", target))


def test_names_import_in_every_way():
    names = {}
    exec(
        "from tf1_compat.v1.contrib.layers import *\n"
        "from tf1_compat.v1.contrib.layers.python.layers import batch_norm as same, initializers, utils\n"
        "from tf1_compat.v1.contrib.layers.python.layers.layers import layer_norm as deep\n"
        "from tf1_compat.v1.contrib.framework.python.ops import add_arg_scope, arg_scope, variables\n"
        "from tf1_compat.v1.contrib.learn.python.learn.datasets.mnist import read_data_sets\n"
        "from tf1_compat.v1.contrib.slim.python.slim.nets import resnet_v2\n"
        "from tf1_compat.v1.contrib.tensorboard.plugins import projector\n"
        "from tf1_compat.v1.core.framework import graph_pb2\n"
        "from tf1_compat.v1.keras.layers import Dense\n"
        "from tf1_compat.v1.python import debug, keras, pywrap_tensorflow\n"
        "from tf1_compat.v1.python.client import device_lib\n"
        "from tf1_compat.v1.python.keras.engine.base_layer import Layer\n"
        "from tf1_compat.v1.python.layers.core import Dense as OldDense\n"
        "import tf1_compat.v1.keras.backend as K\n",
        names,
    )
    assert names["batch_norm"] is names["same"]
    assert names["layer_norm"] is names["deep"]
    assert (names["Dense"], names["OldDense"]) == (names["keras"].layers.Dense, tf.layers.Dense)
    assert issubclass(names["Dense"], names["Layer"])
    assert not {"tf", "Any", "v1"} & names.keys()


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("estimator.Estimator", "from_function"),
        ("contrib.tpu", "keras.distribution"),
        ("contrib.boosted_trees", "ydf"),
        ("contrib.layers.real_valued_column", "tf.feature_column"),
        ("contrib.no_such_package", "Keras 3"),
        ("python.ops.no_such_module", "public name"),
        ("train.SummaryWriter", "tf.summary.FileWriter"),
    ],
)
def test_a_name_that_is_lacking_says_what_to_use(name, advice):
    message = f"tf.{name} .*{advice}"
    with pytest.raises(AttributeError, match=message):
        attrgetter(name)(tf)
    with pytest.raises(ImportError, match=message):
        exec("from tf1_compat.v1.{} import {}".format(*name.rsplit(".", 1)))
    assert first_missing(name) == name


def test_tensorflows_own_switches_can_be_set(monkeypatch):
    from tensorflow.python.util import deprecation

    monkeypatch.setattr(deprecation, "_PRINT_DEPRECATION_WARNINGS", True)
    tf.python.util.deprecation._PRINT_DEPRECATION_WARNINGS = "set"
    assert deprecation._PRINT_DEPRECATION_WARNINGS == "set"


def test_tf1s_rules_hold_in_a_graph_and_nowhere_else():
    def rules():
        loop = tf.while_loop(lambda i: i < 2, lambda i: i + 1, [tf.constant(0)])
        return isinstance(tf.TensorShape([2])[0], int), not tf.executing_eagerly() and loop.op.type

    assert rules() == (True, False)
    tf.function(lambda: np.testing.assert_equal(rules(), (True, "StatelessWhile")), autograph=False)()
    with tf.Graph().as_default():
        assert rules() == (False, "Exit")
        assert (tf.Variable(0).op.type, tf.Variable(0, use_resource=True).op.type) == (
            "VariableV2",
            "VarHandleOp",
        )


@pytest.mark.parametrize("layer", [lambda x: tf.layers.dense(x, 3), lambda x: tf.keras.layers.Dense(3)(x)])
def test_default_initializers_follow_the_graph_seed(layer):
    def kernels(seed):
        with tf.Graph().as_default(), tf.Session() as session:
            tf.set_random_seed(seed)
            layer(layer(tf.ones([1, 3])))
            session.run(tf.global_variables_initializer())
            return [values.tobytes() for values in session.run(tf.trainable_variables()[::2])]

    assert kernels(1) == kernels(1)
    assert len({*kernels(1), *kernels(2)}) == 4
