"""Whole programs: under `tf1-compat run`, after `tf1-compat upgrade`, and in a notebook."""

import ast
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT, run_python

from initkit_cli.tf1 import main
from tf1_compat_rewriter import old_calls

pytestmark = [pytest.mark.needs_tensorflow, pytest.mark.backends("tensorflow")]

SCRIPTS = sorted((ROOT / "tests/tf1/corpus/scripts").glob("*.py"))
NUMBER = re.compile(r"\d+\.\d+")
MODEL = """import numpy as np
import tensorflow as tf
from tensorflow.contrib import slim

def model(x):
    return slim.fully_connected(x, x.shape[1].value + 1, scope="fc")

def fail():
    raise RuntimeError(np.float(1))
"""


def tf1_compat(*arguments, cwd):
    command = [sys.executable, "-m", "initkit_cli.tf1", *arguments]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=600)


@pytest.mark.parametrize("way", ["run", "upgrade"])
def test_the_scripts_print_their_recorded_numbers(way, tmp_path):
    for script in SCRIPTS:
        shutil.copy(script, tmp_path)
    start = "main(['run', path])"
    if way == "upgrade":
        assert main(["upgrade", str(tmp_path)]) == 0
        start = "sys.argv[:] = [path]; runpy.run_path(path, run_name='__main__')"
    # Each gets a process of its own, forked after the slow import.
    code = f"""
        import multiprocessing, runpy, sys, tensorflow, tf_keras
        from initkit_cli.tf1 import main
        def start(path):
            {start}
        for path in sys.argv[1:]:
            process = multiprocessing.get_context("fork").Process(target=start, args=[path])
            process.start()
            process.join()
    """
    printed = run_python(code, *(script.name for script in SCRIPTS), cwd=tmp_path)
    expected = "".join(script.with_suffix(".expected").read_text() for script in SCRIPTS)
    assert NUMBER.sub("", printed) == NUMBER.sub("", expected)
    np.testing.assert_allclose(
        *(np.array(NUMBER.findall(text), float) for text in (printed, expected)), atol=3e-5
    )


def test_run_is_python_with_other_imports(tmp_path):
    folder = tmp_path / "my prögram"
    (folder / "nets").mkdir(parents=True)
    (folder / "nets/model.py").write_text(MODEL)
    (folder / "train.py").write_text(
        "import os, pickle, sys\nimport tensorflow as tf\nfrom nets import model\nclass Mine: pass\n"
        "pickle.dumps(Mine())\n"
        "print(sys.argv, __name__, os.path.isfile(__file__), model.model(tf.placeholder('float', [2, "
        "3])).shape)\n"
        "model.fail()\n"
    )
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    result = tf1_compat("run", "my prögram/train.py", "--help", "--package", "--", "x", cwd=tmp_path)

    assert result.stdout == "['my prögram/train.py', '--help', '--package', '--', 'x'] __main__ True (2, 4)\n"
    assert result.returncode == 1
    traceback = result.stderr[result.stderr.index("Traceback") :]
    assert re.findall(r'File "(.*)", line (\d+)', traceback) == [
        (str(folder / "train.py"), "7"),
        (str(folder / "nets/model.py"), "9"),
    ]
    assert traceback.endswith("raise RuntimeError(np.float(1))\nRuntimeError: 1.0\n")
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before


def test_run_leaves_a_keras_3_program_eager_and_passes_its_exit_status_on(tmp_path):
    (tmp_path / "model.py").write_text(MODEL + "tf.disable_v2_behavior()\n")
    (tmp_path / "train.py").write_text(
        "import keras, keras_initkit, numpy as np, model\nimport tensorflow as tf\n"
        "with tf.Graph().as_default():\n    model.model(tf.placeholder('float', [2, 3]))\n"
        "net = keras.Sequential([keras.layers.LSTM(2, "
        "kernel_initializer=tf.contrib.layers.xavier_initializer())])\n"
        "net.compile('sgd', 'mse')\nnet.fit(np.ones((4, 2, 3)), np.ones((4, 2)), verbose=0)\n"
        "net.save('net.keras')\n"
        "net.export('exported', verbose=False)\nraise SystemExit(7)\n"
    )
    result = tf1_compat("run", "train.py", cwd=tmp_path)
    assert result.returncode == 7, result.stderr


def test_a_program_may_turn_on_eager_execution(tmp_path):
    (tmp_path / "a.py").write_text(
        "import tensorflow as tf\nfrom tensorflow.contrib import rnn, slim\nrnn.LSTMCell, slim.conv2d\n"
        "tf.enable_eager_execution(tf.ConfigProto())\nprint(tf.ones([2]).shape[0].value, tf.ones(2).numpy())"
    )
    assert tf1_compat("run", "a.py", cwd=tmp_path).stdout == "2 [1. 1.]\n"


def test_run_takes_a_module(tmp_path):
    (tmp_path / "nets").mkdir()
    (tmp_path / "nets/model.py").write_text(MODEL)
    (tmp_path / "nets/train.py").write_text(
        "import sys\nfrom .model import model, tf\nprint(sys.argv[1:], model(tf.placeholder('float', "
        "[2, 3])).name)"
    )
    assert tf1_compat("run", "-m", "nets.train", "-m", cwd=tmp_path).stdout == "['-m'] fc/Relu:0\n"


def test_run_names_a_missing_script_and_refuses_a_notebook(tmp_path, capsys):
    assert main(["run", "nowhere.py"]) == 2
    assert capsys.readouterr().err == "tf1-compat: error: nowhere.py is not a file.\n"
    (tmp_path / "a.ipynb").write_text("{}")
    assert main(["run", str(tmp_path / "a.ipynb")]) == 2
    assert "tf1_compat.enable()" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"import tensorflow\nprint 'x'", r'a.py", line 2\n.*SyntaxError: Missing .*This is Python 2'),
        ("import tensorflow".encode("utf-16"), "a.py:1: can't be decoded.*Save it as UTF-8"),
        (b"import tensorflow\nx = 1" + b"+1" * 500_000, "a.py: is nested more deeply"),
    ],
    ids=["Python 2", "UTF-16", "deep"],
)
def test_run_refuses_a_bad_file(data, message, tmp_path):
    (tmp_path / "a.py").write_bytes(data)
    result = tf1_compat("run", "a.py", cwd=tmp_path)
    assert result.returncode == 1
    assert re.search(message, result.stderr, re.DOTALL)
    assert "tf1_compat_rewriter" not in result.stderr


def test_a_program_finds_the_python_of_its_day(tmp_path):
    shutil.copy(ROOT / "tests/tf1/recordings/old_python.py", tmp_path)
    (tmp_path / "a.py").write_bytes(
        f"""# coding: latin-1
"Doc é"
from __future__ import division
import os, sys
os.environ["LOADED"] = str("tensorflow" in sys.modules)
import json, math, multiprocessing, numpy as np, old_python, tensorflow as tf
def jit(function): return function
@jit
def compiled(): return int(1)
tf.nn.dynamic_rnn(tf.nn.rnn_cell.MultiRNNCell([tf.nn.rnn_cell.GRUCell(1)]), tf.ones([1, 1, 1]), dtype="float")
print(json.dumps({{name: old_python.plain(value) for name, value in old_python.results().items()}}))
print(ascii(__doc__), os.environ["LOADED"], tf.executing_eagerly(), compiled.__code__.co_names,
      0{"+1" * 1200})
print(multiprocessing.get_start_method() if sys.platform == "linux" else "fork")
np.zeros(1, "uint8") + int("300")
""".replace("\n", "\r\n").encode("latin-1")
    )
    result = tf1_compat("run", "a.py", cwd=tmp_path)
    values, *lines = result.stdout.splitlines()
    assert json.loads(values) == json.loads((ROOT / "tests/tf1/recordings/old_python.json").read_text())
    assert lines == [r"'Doc \xe9' False False ('int',) 1200", "fork"]
    assert not re.search("WARNING:tensorflow|UserWarning", result.stderr)
    assert result.stderr.endswith("tf1-compat: NumPy no longer widens integers. Use astype first.\n")


@pytest.mark.parametrize(
    "source", ["int('x')", "float(np.ones(2))", "np.reshape(1, 2)", "np.array('x', int)"]
)
def test_a_call_that_never_worked_keeps_its_error(source):
    tree = ast.parse(source)
    old_calls.route(tree)
    errors = []
    for code in (source, compile(tree, "", "exec")):
        with pytest.raises((TypeError, ValueError)) as caught:
            exec(code, {"np": np})
        errors.append(repr(caught.value))
    assert errors[0] == errors[1]


def test_enable_reaches_the_caller_its_modules_and_the_packages_that_it_names(tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    installed = tmp_path / f"user/lib/python3.{sys.version_info.minor}/site-packages"
    installed.mkdir(parents=True)
    for name in ("old", "modern"):
        (installed / f"{name}.py").write_text("import tensorflow as tf")
    code = """
        import sys, tf1_compat
        sys.path.append(sys.argv[1])
        tf1_compat.enable(graph_mode=False, packages=["old"])
        import model, modern, old
        print(model.tf.executing_eagerly(), model.tf.__name__, old.tf.__name__, modern.tf.__name__)

        tf1_compat.enable()
        import tensorflow as tf
        import tensorflow.contrib.slim as slim
        from tensorflow.contrib.layers import conv2d
        from tensorflow.python.ops import control_flow_ops
        print(tf.executing_eagerly(), slim.conv2d is conv2d, control_flow_ops.cond is tf.cond)
        print(model.model(tf.placeholder("float", [2, 3])).name)
    """
    printed = run_python(code, installed, cwd=tmp_path, PYTHONUSERBASE=str(tmp_path / "user"))
    assert printed == "True tf1_compat.v1 tf1_compat.v1 tensorflow\nFalse True True\nfc/Relu:0\n"
