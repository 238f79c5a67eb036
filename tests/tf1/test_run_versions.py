"""Under `run` and `enable`, TF2 code keeps its meaning, or says why it can't."""

import json

import pytest
from helpers import run_python

pytestmark = [pytest.mark.needs_tensorflow, pytest.mark.backends("tensorflow")]

TF = "import tensorflow as tf\n"
# The value of a kept unit: 1.25 where 0.2 is the share to drop, and 5 where it is the share to keep.
KEPT = "def kept(p=0.2):\n    return tf.reduce_max(tf.nn.dropout(tf.ones([999]), p))\n"
TF2_MARK = "tf.random.set_seed\n"
SHOW = "print(tf.Session().run(module.kept()))\n"
ENABLE = "import tf1_compat\ntf1_compat.enable({})\n"
SPAWN = "if __name__ == '__main__': multiprocessing.get_context('spawn').Process(target=work).start()"
ACCURACY = "def accuracy(a, b):\n    right = a == b\n    return tf.reduce_mean(tf.cast(right, 'float'))\n"

# Each case has the arguments of `run`, or none for plain Python, its files, and a part of what it prints.
CASES = {
    "a TF2 script": (["main.py"], {"main": f"{TF}{KEPT}print(kept().numpy())"}, "1.25"),
    "a TF2 script as a module": (["-m", "main"], {"main": f"{TF}{KEPT}print(kept().numpy())"}, "1.25"),
    "a helper of a TF2 script": (
        ["main.py"],
        {"main": f"{TF}import module\nprint(module.kept().numpy())", "module": TF + KEPT},
        "1.25",
    ),
    "a script without evidence among TF2 files": (
        ["main.py"],
        {"main": f"{TF}{KEPT}print(float(kept()))", "other": TF + TF2_MARK},
        "1.25",
    ),
    "a helper of a TF1 script": (
        ["main.py"],
        {"main": f"{TF}import module\n{SHOW}", "module": TF + KEPT},
        "5.0",
    ),
    "a helper imported by name": (
        ["main.py"],
        {"main": f"{TF}module = __import__('mod' + 'ule')\n{SHOW}", "module": TF + KEPT},
        "5.0",
    ),
    "a TF2 module of a TF1 script": (
        ["main.py"],
        {"main": f"{TF}import module\n{SHOW}", "module": TF + TF2_MARK + KEPT + ACCURACY},
        "1.25",
    ),
    "NumPy 2 code that a TF2 module imports": (
        ["main.py"],
        {
            "main": f"{TF}import module\ntf.Session()",
            "module": f"{TF}{TF2_MARK}import checksum",
            "checksum": "import numpy as np\nprint('wrapped', np.uint8(200) + 100, np.uint8(200) << 1)",
        },
        "wrapped 44 144",
    ),
    "TF2 code that a graph would get wrong": (
        ["main.py"],
        {
            "main": f"{TF}import module\ntf.Session().run(module.accuracy(tf.ones(2), tf.ones(2)))",
            "module": f"{TF}{TF2_MARK}@tf.function\n{ACCURACY}",
        },
        "module.py:5: this TF2 code needs eager execution for == or !=",
    ),
    "an update that a graph would never run": (
        ["main.py"],
        {"main": f"{TF}import module\ntf.Session()", "module": f"{TF}{TF2_MARK}tf.Variable(0).assign_add(1)"},
        "module.py:3: this TF2 code needs eager execution for .assign_add()",
    ),
    "an unclear module": (
        ["main.py"],
        {"main": f"{TF}import module\n{SHOW}", "module": f"{TF}@tf.function\n{KEPT}"},
        "module.py:4: TF1 or TF2? tf.nn.dropout",
    ),
    "a Keras 3 script with a helper that could be either": (
        ["main.py"],
        {"main": "import keras, module\nprint(float(module.kept()))", "module": TF + KEPT},
        "module.py:3: TF1 or TF2? tf.nn.dropout",
    ),
    "a spawned child": (
        ["main.py"],
        {"main": f"{TF}import module, multiprocessing\ndef work(): {SHOW}{SPAWN}", "module": TF + KEPT},
        "5.0",
    ),
    "a choice": (
        ["--tf1", "module.py", "main.py"],
        {"main": f"{TF}import module\n{SHOW}", "module": f"{TF}@tf.function\n{KEPT}"},
        "5.0",
    ),
    "compat.v1 that works today": (
        ["main.py"],
        {
            "main": "import tensorflow.compat.v1 as tf\n"
            "print(tf.keras.layers.LSTM(1).recurrent_activation.__name__)"
        },
        "\nsigmoid",
    ),
    "enable and a TF2 module": (
        None,
        {"main": f"{ENABLE.format('')}{TF}import module\n{SHOW}", "module": TF + TF2_MARK + KEPT},
        "1.25",
    ),
    "enable and a choice": (
        None,
        {"main": ENABLE.format("tf2=['module.py']") + f"{TF}import module\n{SHOW}", "module": TF + KEPT},
        "1.25",
    ),
    "enable and a helper of both": (
        None,
        {
            "main": f"{ENABLE.format('')}import module\nimport new",
            "module": TF + KEPT,
            "new": f"import module\n{TF}{TF2_MARK}",
        },
        "module.py:3: TF1 or TF2? tf.nn.dropout",
    ),
}


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    """Each case gets a process of its own, forked after the slow import."""
    folders = {}
    for name, (arguments, files, _) in CASES.items():
        folder = tmp_path_factory.mktemp("case")
        folders[name] = [str(folder), arguments]
        for file, text in files.items():
            (folder / f"{file}.py").write_text(text)
    code = """
        import json, multiprocessing, os, runpy, sys, tensorflow, keras
        from initkit_cli.tf1 import main

        def start(folder, arguments):
            os.chdir(folder)
            sys.stderr = sys.stdout
            sys.path.insert(0, folder)
            main(["run", *arguments]) if arguments else runpy.run_path("main.py", run_name="__main__")

        for case in json.loads(sys.argv[1]).values():
            print("CASE", flush=True)
            process = multiprocessing.get_context("fork").Process(target=start, args=case)
            process.start()
            process.join()
    """
    return dict(zip(CASES, run_python(code, json.dumps(folders)).split("CASE")[1:], strict=True))


@pytest.mark.parametrize("name", CASES)
def test_each_file_keeps_its_meaning(printed, name):
    expected = CASES[name][2]
    assert expected in printed[name]
    assert ("Traceback" in printed[name]) == (".py:" in expected)
