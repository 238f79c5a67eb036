"""`upgrade` tells TF1 files from TF2 ones, and never changes what working code means."""

import json
from pathlib import Path

import pytest

from initkit_cli.tf1 import main
from tf1_compat_rewriter import upgrade

pytestmark = [pytest.mark.needs_tensorflow, pytest.mark.backends("tensorflow")]

TF = "import tensorflow as tf\n"
COMPAT = "import tensorflow.compat.v1 as tf\n"
OLD = f"{TF}print(tf.Session().run(tf.placeholder('float')))\n"
NEW = f"{TF}print(tf.optimizers.SGD())\n"
DROP = "def drop(x, p):\n    return tf.nn.dropout(x, p)\n"
HELPER = TF + DROP
HARMLESS = f"{TF}def total(x):\n    return tf.reduce_sum(tf.nn.dropout(x, rate=0.1), 1)\n"
KERAS = f"{TF}tf.keras.Sequential([tf.keras.layers.LSTM(2)]).fit(x)\n"
GRAPH_MODE = f"{COMPAT}tf.disable_v2_behavior()\nx = tf.placeholder('float', [2])\n"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, text in files.items():
        path = Path(name if "." in name else f"{name}.py")
        path.parent.mkdir(exist_ok=True, parents=True)
        if path.suffix == ".ipynb":
            text = json.dumps({"cells": [{"cell_type": "code", "source": text}]})
        path.write_text(text)


def snapshot():
    return {str(path.with_suffix("")): path.read_bytes() for path in Path().rglob("*.*") if path.is_file()}


def outcome(capsys, *arguments):
    """The files that were changed, and those that are unclear. A second run must decide the same."""
    before, runs = snapshot(), []
    for _ in range(2):
        status = main(["upgrade", *(arguments or ["."])])
        questions = [line for line in capsys.readouterr().err.splitlines() if "TF1 or TF2?" in line]
        assert status == (3 if questions else 0)
        changed = {name for name, data in snapshot().items() if data != before[name]}
        runs.append((changed, {line.partition(".")[0] for line in questions}, snapshot()))
    assert runs[0] == runs[1]
    return tuple(" ".join(sorted(names)) for names in runs[0][:2])


@pytest.mark.parametrize(
    "line",
    [
        "tf.placeholder('float')",
        "tf.contrib.layers.flatten(x)",
        "tf.pack(x)",
        "tf.nn.dropout(x, keep_prob=0.5)",
        "tf.reduce_sum(x, keep_dims=True)",
        "x.get_shape()[1].value",
        "tf.data.Dataset.range(2).make_one_shot_iterator()",
        "tf.keras.layers.CuDNNLSTM(2)",
        "tf.Session().run(tf.function(drop)(x, 1))",
        "tf.enable_eager_execution()\nwith tf.GradientTape(): x.numpy()",
        "import torch\ntf.Session().run(torch.ones(1).numpy())",
        "tf.Session()  # x.numpy()",
        "tf.Session()\nif tf.__version__ > '2': tf.random.set_seed(0)",
        "# tf1-compat: tf1",
    ],
)
def test_a_file_shows_that_it_is_tf1(line, capsys):
    write({"a": f"{HELPER}{line}\n", "new": NEW})
    assert outcome(capsys) == ("a", "")


@pytest.mark.parametrize(
    "line",
    [
        "tf.random.set_seed(0)",
        "tf.losses.MeanSquaredError()",
        "tf.summary.scalar('a', 1, step=1)",
        "from tensorflow.keras.layers import MultiHeadAttention",
        "x.as_numpy_iterator()",
        "print(x.numpy())",
        "f = tf.function(drop)",
        "tf.GradientTape()",
        "v = tf.Variable(1.0)\nprint(float(v))",
        "items = tf.data.Dataset.range(4)\nfor batch in items.batch(2): print(batch)",
        "import keras\ndef f(x): return keras.ops.relu(x)",
        "tf.compat.v1.disable_eager_execution()\ntf.compat.v1.Session()",
        "tf.optimizers.SGD(); tf.compat.v1.get_variable('v', [])",
        "try: tf.set_random_seed(0)\nexcept AttributeError: x.data = 0\nx.numpy()",
        "import tf1_compat.v1 as old",
        "tf.Session()\n# tf1-compat: tf2",
    ],
)
def test_a_file_shows_that_it_is_tf2_and_is_listed(line, capsys):
    write({"a": f"{HELPER}{line}\n", "old": OLD})
    assert outcome(capsys) == ("old", "")
    main(["upgrade", "."])
    listed, summary = capsys.readouterr().out.splitlines()
    assert listed.startswith("a.py")
    assert "is TF2 code" in listed
    assert summary.endswith("1 left alone, 0 unclear")


@pytest.mark.parametrize(
    ("call", "matters"),
    [
        ("tf.nn.dropout(x, 0.1)", True),
        ("tf.nn.dropout(*x)", True),
        ("partial(tf.nn.dropout)", True),
        ("tf.image.resize(x, [2, 2])", True),
        ("tf.where(x, x, x)", True),
        ("tf.nn.in_top_k(x, x, 1)", True),
        ("tf.gather(x, x, None, 1)", True),
        ("tf.random_normal_initializer()", True),
        ("tf.losses.mean_squared_error(x, x)", True),
        ("tf.summary.scalar('a', x)", True),
        ("tf.keras.layers.GRU(2)", True),
        ("tf.__version__ < '2'", True),
        ("tf.nn.dropout(x, rate=0.1)", False),
        ("tf.where(x)", False),
        ("tf.gather(x, x, axis=1)", False),
        ("tf.nn.conv2d(x, x, 1, 'SAME')", False),
        ("tf.keras.datasets.mnist.load_data()", False),
        ("print(tf.__version__)", False),
    ],
)
def test_a_file_without_evidence_is_a_question_only_where_it_matters(call, matters, capsys):
    write({"a": f"{TF}def f(x):\n    return {call}\n"})
    assert outcome(capsys) == (("", "a") if matters else ("a", ""))


PROJECTS = {
    "each helper follows its importer": (
        {"old": f"import a\n{OLD}", "new": f"import b\n{NEW}", "a": HELPER, "b": HELPER},
        ("a old", ""),
    ),
    "through files without TensorFlow, and in a cycle": (
        {"old": f"import glue\n{OLD}", "glue": "import a", "a": f"import glue\n{HELPER}", "new": NEW},
        ("a old", ""),
    ),
    "a helper of both": ({"old": f"import a\n{OLD}", "new": f"import a\n{NEW}", "a": HELPER}, ("old", "a")),
    "a harmless helper of both": (
        {"old": f"import a\n{OLD}", "new": f"import a\n{NEW}", "a": HARMLESS},
        ("old", ""),
    ),
    "a helper of an unclear program": (
        {"old": f"import a\n{OLD}", "fit": f"import a\n{KERAS}", "a": HELPER},
        ("old", "a fit"),
    ),
    "a helper of a Keras program that works today": (
        {"old": f"import a\n{OLD}", "fit": "import keras, a\nkeras.Sequential().fit(a)", "a": HELPER},
        ("old", "a"),
    ),
    "a program follows what it imports": (
        {"net": OLD, "fit": f"import net\n{KERAS}", "new": NEW},
        ("fit net", ""),
    ),
    "pure TF1 has no questions": (
        {"old": OLD, "lib/unused": HELPER, "look.ipynb": f"import old\n{KERAS}", "b": HARMLESS},
        ("b lib/unused look old", ""),
    ),
    "eager TF1": (
        {"old": f"import a\n{TF}tf.enable_eager_execution()\n", "a": f"{HELPER}drop(1, 1).numpy()\n"},
        ("a old", ""),
    ),
    "an unused module follows its folder": (
        {"v1/old": OLD, "v1/a": HELPER, "v2/new": NEW, "v2/b": HELPER, "c": HELPER},
        ("v1/a v1/old", "c"),
    ),
    "a program that works today may be new": ({"old": OLD, "fit": KERAS}, ("old", "fit")),
    "unless it fails today": ({"old": OLD, "fit": KERAS.replace("fit", "fit_generator")}, ("fit old", "")),
    "the requirements": ({"requirements.txt": "tensorflow-gpu==1.12.0", "fit": KERAS}, ("fit", "")),
    "requirements of TF2": ({"requirements.txt": "tensorflow>=2.4", "fit": KERAS}, ("", "")),
    "Colab's magic": (
        {"a.ipynb": f"%tensorflow_version 1.x\n{KERAS}", "b.ipynb": f"%tensorflow_version 2.x\n{KERAS}"},
        ("a", ""),
    ),
    "a harmless upgrade is no evidence next time": ({"a": HARMLESS, "b": HELPER}, ("", "b")),
    "names of both": ({"a": f"{HELPER}def f(): tf.log(1)\ntf.optimizers.SGD()\n"}, ("", "a")),
    "a session and .numpy()": ({"a": f"{HELPER}def f(): tf.Session()\ndrop(1, 1).numpy()\n"}, ("", "a")),
    "a TF2 module of a TF1 program": (
        {"old": f"import a\n{OLD}", "a": f"{HELPER}def f(x): return x.numpy()\n"},
        ("old", ""),
    ),
    "tf.function in a module of a TF1 program": (
        {"old": f"import a\n{OLD}", "a": f"{TF}@tf.function\n{DROP}"},
        ("old", "a"),
    ),
    "TF2 code uses what works of a TF1 module": (
        {"new": f"import a\n{NEW}", "a": f"{HELPER}def unused(): tf.placeholder('float')\n"},
        ("", "a"),
    ),
    "a leftover name says nothing of other files": (
        {"new": f"import a\n{NEW}", "a": f"{TF}def unused(): tf.log(1)\n", "fit": f"import a\n{KERAS}"},
        ("a", ""),
    ),
    "a borrowed tf": (
        {"a": TF, "old": "from a import *\ntf.Session()", "new": "from a import tf\ntf.optimizers\n" + DROP},
        ("", "a"),
    ),
    "a dynamic import": ({"a": f"tf = import_module('tensorflow')\ntf.optimizers\n{DROP}"}, ("", "")),
    "a Keras 3 program with modules of both gets no switch": (
        {"main": "import a, b\nb.f()\n", "a": f"{TF}def g(): tf.Session()", "b": f"{TF}def f(x): x.numpy()"},
        ("a", ""),
    ),
    "an unused tf.keras module may be new": (
        {"old": OLD, "a": f"{TF}class Mine(tf.keras.layers.Layer): pass\n"},
        ("old", "a"),
    ),
    "so may a module with rate=": ({"old": OLD, "a": f"{HARMLESS}f = tf.image.resize\n"}, ("old", "a")),
    "a rate by its name": ({"old": OLD, "a": HELPER.replace(", p)", ", rate)")}, ("old", "a")),
    "a rate by its value": ({"old": OLD, "a": f"{HELPER}p = 0.1\n"}, ("old", "a")),
    "a rate through an alias": (
        {"old": OLD, "a": f"{TF}drop = tf.nn.dropout\ndef f(x): return drop(x, 0.1)\n"},
        ("old", "a"),
    ),
    "a rate outweighs old requirements": (
        {"requirements.txt": "tensorflow==1.14", "a": f"{TF}print(tf.nn.dropout(x, 0.1))\n"},
        ("", "a"),
    ),
    "one minus a rate is a share to keep": (
        {"a": f"{TF}def f(x, rate): return tf.nn.dropout(x, 1 - rate)\n"},
        ("a", ""),
    ),
    "a share to keep by its name": ({"a": HELPER.replace(", p)", ", keep_prob)")}, ("a", "")),
    "a program that gets results from a helper today": (
        {"old": f"import a\n{OLD}", "show": "import a\nprint(a.drop(1.0, 0.1))\n", "a": HELPER},
        ("old", "a"),
    ),
    "through another function of the helper": (
        {
            "old": f"import a\n{OLD}",
            "show": "import a\nprint(a.net(1.0))\n",
            "a": f"{HELPER}def net(x): drop(x, P)",
        },
        ("old", "a"),
    ),
    "a program of assignments": (
        {"old": OLD, "a": f"{TF}y = tf.nn.dropout(tf.ones(9), 0.5)\n"},
        ("old", "a"),
    ),
    "a test that may pass today": (
        {"old": OLD, "a": f"{HELPER}def test_a(): assert drop(1, 1)\n"},
        ("old", "a"),
    ),
    "a program that is handed its session": (
        {
            "old": OLD,
            "a": f"{HELPER}print(sess.run(drop(1, 1)))\n",
            "b": f"{HELPER}print(drop(1, 1).eval())\n",
        },
        ("a b old", ""),
    ),
    "a program that uses another part of the helper": (
        {"old": f"import a\n{OLD}", "show": "import a\nprint(a.SIZE)\n", "a": f"{HELPER}SIZE = 1\n"},
        ("a old", ""),
    ),
    "a helper of 1.14 with compat.v1": (
        {"old": f"import a\n{OLD}", "a": f"{HELPER}scope = tf.compat.v1.variable_scope\n"},
        ("a old", ""),
    ),
    "a traced loop over a dataset": (
        {
            "old": f"import a\n{OLD}",
            "a": f"{TF}@tf.function\ndef f():\n for x in tf.data.Dataset.range(2): pass",
        },
        ("old", "a"),
    ),
    "a TF1 test": (
        {"old": OLD, "a_test": f"{HELPER}def test(self): self.test_session()\ntf.test.main()\n"},
        ("a_test old", ""),
    ),
    "a tensor that a session has replaced": (
        {
            "old": f"import a\n{OLD}",
            "a": f"{TF}def f(s):\n x = tf.constant(1)\n x = s.run(x)\n return float(x)",
        },
        ("a old", ""),
    ),
    "compat.v1 that would compute the same": ({"a": GRAPH_MODE + DROP}, ("a", "")),
    "compat.v1 with Keras 3": ({"a": f"{GRAPH_MODE}tf.keras.layers.LSTM(2)\n"}, ("", "")),
    "compat.v1 that fails today": ({"a": f"{GRAPH_MODE}tf.keras.layers.LSTM, tf.layers.dense\n"}, ("a", "")),
    "compat.v1 with seeded draws": (
        {
            "a": f"import b\n{GRAPH_MODE}tf.set_random_seed(1)\n",
            "b": f"{COMPAT}i = tf.orthogonal_initializer()",
        },
        ("", ""),
    ),
    "compat.v1 with TF2's shapes": (
        {"a": f"{COMPAT}tf.disable_eager_execution()\nprint(tf.placeholder('float', [2]).shape[0] / 2)\n"},
        ("", ""),
    ),
    "compat.v1 that runs eagerly": ({"a": f"{COMPAT}tf.train.AdamOptimizer().minimize(f)\n"}, ("", "")),
    "compat.v1 that lacks the switch": ({"a": f"{COMPAT}tf.placeholder('float').shape[0]\n"}, ("a", "")),
    "compat.v1 with a TF2 helper": ({"a": f"import b\n{GRAPH_MODE}", "b": HELPER}, ("", "")),
}


@pytest.mark.parametrize(("files", "expected"), PROJECTS.values(), ids=PROJECTS)
def test_projects(files, expected, capsys):
    write(files)
    assert outcome(capsys) == expected


@pytest.mark.parametrize("files", [files for files, _ in PROJECTS.values()], ids=PROJECTS)
def test_an_interrupted_run_finishes_the_same_way(files):
    write(files)
    changes = upgrade.plan([Path()]).changes
    for done in changes:
        write(files)
        done.write()
        rest = upgrade.plan([Path()]).changes
        assert rest == [change for change in changes if change is not done]


def test_a_question_gives_the_line_and_the_reason_and_the_user_decides(capsys):
    write({"old": f"import a, b\n{OLD}", "new": f"import a, b\n{NEW}", "a": HELPER, "b": HELPER})
    assert main(["upgrade", "--check", "."]) == 3
    assert capsys.readouterr().err.splitlines()[0] == (
        "a.py:3: TF1 or TF2? tf.nn.dropout takes the share to keep in TF1, and the share to drop in TF2; "
        "old.py (TF1) imports it, and new.py (TF2) imports it. It is left as it was."
    )
    assert outcome(capsys, ".", "--tf2", ".", "--tf1", "a.py", "--tf1", "old.py") == ("a old", "")


def test_choices_must_exist_and_agree(capsys):
    write({"a": HELPER})
    assert main(["upgrade", ".", "--tf1", "b.py"]) == main(["upgrade", ".", "--tf1", ".", "--tf2", "."]) == 2
    missing, both = capsys.readouterr().err.splitlines()
    assert missing.endswith("b.py does not exist.")
    assert both.endswith("is given as both TF1 and TF2.")


def test_a_named_file_is_judged_in_its_project(capsys):
    write({"old": f"import lib.a\n{OLD}", "new": f"import lib.b\n{NEW}", "lib/a": HELPER, "lib/b": HELPER})
    assert outcome(capsys, "lib/a.py", "lib/b.py") == ("lib/a", "")


def test_a_module_that_was_not_named_is_pointed_out(capsys):
    write({"old": f"import a\n{OLD}", "a": HELPER})
    assert main(["upgrade", "old.py"]) == 0
    assert "a.py:3: upgrade this file too" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "need"),
    [
        ("tf.cast(a == b, 'float')", "== or !="),
        ("a.numpy()", ".numpy"),
        ("a.apply_gradients(b)", ".apply_gradients()"),
        ("return tf.Graph() if a.shape[0] is None else b", "`shape[i] is None`"),
    ],
)
def test_eager_code_that_a_new_switch_reaches_is_pointed_out(line, need, capsys):
    write({"old": f"import a\n{OLD}", "a": f"{NEW}def f(a, b):\n    {line}\n"})
    assert main(["upgrade", "."]) == 0
    assert f"a.py:4: this TF2 code needs eager execution for {need}" in capsys.readouterr().out


def test_a_tf1_program_that_fits_a_keras_model_gets_graph_mode():
    write({"a": KERAS})
    assert main(["upgrade", "--tf1", ".", "."]) == 0
    assert "    tf.disable_v2_behavior()\n" in Path("a.py").read_text()
