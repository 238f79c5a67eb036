"""`tf1-compat upgrade`, on files as people have them."""

import json
import os
import re
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import run_python
from hypothesis import given
from hypothesis import strategies as st
from rewriting import rewrite

from initkit_cli.tf1 import main
from tf1_compat_rewriter import documents, upgrade
from tf1_compat_rewriter.imports import split_lines
from tf1_compat_rewriter.magics import masked

pytestmark = pytest.mark.backends("tensorflow")

OLD, NEW = "import tensorflow as tf\n", "import tf1_compat.v1 as tf\n"
SWITCH = '\nif __name__ == "__main__":\n    tf.disable_v2_behavior()\n\n'
GUARD = 'if __name__ == "__main__"'
LONG_SWITCH = (
    'if __name__ == "__main__":\n    import tf1_compat.v1\n    tf1_compat.v1.disable_v2_behavior()\n\n'
)
MODEL = "def model(x):\n    return tf.layers.dense(x + tf.placeholder(tf.float32), 1)\n"

IMPORTS = [
    (OLD, NEW),
    ("import tensorflow", "import tf1_compat.v1 as tensorflow"),
    ("import os,tensorflow  as  T , sys  # why", "import os,tf1_compat.v1  as  T , sys  # why"),
    ("import tensorflow.contrib.slim", "import tf1_compat.v1 as tensorflow"),
    ("import tensorflow.contrib.slim as slim", "import tf1_compat.v1.contrib.slim as slim"),
    ("import tensorflow.compat.v1 as tf", "import tf1_compat.v1 as tf"),
    ("import tensorflow_core.python as p", "import tf1_compat.v1.python as p"),
    ("from tensorflow import *", "from tf1_compat.v1 import *"),
    ("from tensorflow.compat.v1.nn import relu", "from tf1_compat.v1.nn import relu"),
    ("from tensorflow.compat import v1 as tf", "from tf1_compat.v1.compat import v1 as tf"),
    ("from tensorflow.nn import (  # é\r\n relu,\r\n)", "from tf1_compat.v1.nn import (  # é\r\n relu,\r\n)"),
    ("import \\\n  tensorflow as tf", "import \\\n  tf1_compat.v1 as tf"),
    ("é = 'ü'; import tensorflow as tf; x = 1", "é = 'ü'; import tf1_compat.v1 as tf; x = 1"),
    (
        "\f\ndef f():\n\ttry: import tensorflow as tf\n\texcept: 0",
        "\f\ndef f():\n\ttry: import tf1_compat.v1 as tf\n\texcept: 0",
    ),
    ("importlib.import_module('tensorflow.nn')", "importlib.import_module('tf1_compat.v1.nn')"),
    ('__import__("tensorflow").nn', '__import__("tf1_compat.v1").v1.nn'),
    ('__import__("tensorflow.nn", fromlist=["relu"])', '__import__("tf1_compat.v1.nn", fromlist=["relu"])'),
]
UNTOUCHED = [
    "import tensorflow_hub, tensorflow_probability as tfp, my.tensorflow",
    "import tensorflow.compat.v2 as tf",
    "from .tensorflow import x\nfrom mine import tensorflow",
    "'''\nimport tensorflow as tf\n'''  # import tensorflow",
    "print('tensorflow'); import_module(name)",
]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(**files):
    for name, text in files.items():
        path = Path(name.replace("__", "/") + ".py")
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)


def snapshot():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def upgraded(*paths):
    """The files afterwards. A second run must find nothing to do."""
    assert main(["upgrade", *(paths or ["."])]) == 0
    assert main(["upgrade", "--check", *(paths or ["."])]) == 0
    return snapshot()


@pytest.mark.parametrize(("old", "new"), [*IMPORTS, *((text, text) for text in UNTOUCHED)])
def test_every_form_of_import(old, new):
    assert rewrite(old) == new
    assert rewrite(new) == new


@given(
    st.lists(st.sampled_from([*IMPORTS, *((text, text) for text in UNTOUCHED)])),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_any_mixture_keeps_its_lines(pairs, newline):
    old, new = (newline.join(pair[side] for pair in pairs) for side in (0, 1))
    assert rewrite(old) == new
    assert len(split_lines(old)) == len(split_lines(new))


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1", "cp1252", "shift_jis"])
def test_encoding_line_ends_and_mode_are_kept(encoding, newline):
    head = f"#!/usr/bin/env python\n# coding: {encoding.removesuffix('-sig')}\n# § ±\n"
    path = Path("my modèle.py")
    path.write_bytes(f"{head}{OLD}tf.Session()  # §".replace("\n", newline).encode(encoding))
    path.chmod(0o751)
    expected = f"{head}{NEW}{SWITCH}tf.Session()  # §".replace("\n", newline).encode(encoding)
    assert upgraded() == {path.name: expected}
    assert stat.S_IMODE(path.stat().st_mode) == 0o751


@pytest.mark.parametrize(
    "body",
    [
        MODEL,
        "slim = tf.contrib.slim\ndecay = slim.l2_regularizer(0.1)\ntf.flags.DEFINE_integer('n', 1, '')\n",
        "if __name__ == '__main__':\n    print(tf.zeros_initializer()([2]), tf.keras.layers.Dense(2))\n",
        "tf.enable_eager_execution()\ntf.layers.dense(tf.ones([1, 1]), 1)\n",
        "tf.disable_eager_execution()\ntf.Session()\n",
        f"import keras\n{MODEL}if __name__ == '__main__':\n    keras.Sequential().fit(model)\n",
        "import keras\nwith (g := tf.Graph()).as_default():\n    tf.placeholder('float')\n"
        "tf.Session(graph=g)\n",
        "import tf1_compat\nwith tf.Graph().as_default(), tf.Session() as s:\n"
        "    tf1_compat.from_session(s)\n",
    ],
)
def test_what_needs_no_graph_mode_gets_none(body):
    write(a=OLD + body)
    assert upgraded()["a.py"].decode() == NEW + body


@pytest.mark.parametrize(
    "body",
    [
        "x = tf.placeholder(tf.float32)\n",
        f"{MODEL}model(1)\n",
        f"{MODEL}if __name__ == '__main__':\n    tf.app.run()\n",
        "keras = __import__('keras')\nwith tf.Session():\n    pass\n",
    ],
)
def test_programs_get_graph_mode(body):
    write(a=f"{OLD}from keras.datasets import mnist\n{body}")
    assert upgraded()["a.py"].decode() == f"{NEW}from keras.datasets import mnist\n{SWITCH}{body}"


@pytest.mark.parametrize("paths", [["."], ["train.py", "nets/model.py"]])
def test_the_switch_precedes_modules_that_build_graphs(paths):
    head, tail = '"""Doc."""\nimport os\n', "from nets.model import x\nprint(x.eval())\n"
    write(train=head + tail, nets__model=f"{OLD}x = tf.placeholder(tf.float32)\n")
    files = upgraded(*paths)
    assert files["train.py"].decode() == f"{head}\n{LONG_SWITCH}{tail}"
    assert files["nets/model.py"].decode() == f"{NEW}x = tf.placeholder(tf.float32)\n"


@pytest.mark.parametrize(
    ("own", "guarded"),
    [
        ("tf.disable_v2_behavior()  # why\n", f"{GUARD}:\n    tf.disable_v2_behavior()  # why\n"),
        (
            "if new:\n\ttf.compat.v1.disable_eager_execution()\n",
            f"if new:\n\t{GUARD}:\n\t\ttf.compat.v1.disable_eager_execution()\n",
        ),
        ("x = 1; tf.disable_v2_behavior()\n", f"x = 1; tf.disable_v2_behavior() {GUARD} else None\n"),
    ],
)
def test_a_modules_own_switch_moves_to_the_programs_that_import_it(own, guarded):
    train, keras = "import model\nmodel.train()\n", "import tf1_compat, model\nmodel.convert()\n"
    write(model=OLD + own, a_test=OLD + own, train=train, legacy=f"import keras\n{train}", convert=keras)
    assert {name: data.decode() for name, data in upgraded().items()} == {
        "model.py": NEW + guarded,
        "a_test.py": NEW + own,
        "train.py": LONG_SWITCH + train,
        "legacy.py": f"import keras\n\n{LONG_SWITCH}{train}",
        "convert.py": keras,
    }


@pytest.mark.parametrize(
    "late", ["from scipy.misc import imread", "from collections import Iterable", "import util"]
)
def test_the_switch_precedes_imports_of_the_names_that_it_puts_back(late):
    write(a=f"{OLD}import os\n{late}\ntf.Session()\n", util="import scipy.misc\n")
    assert upgraded()["a.py"].decode() == f"{NEW}import os\n{SWITCH}{late}\ntf.Session()\n"


def test_input_just_inside_the_limits_is_upgraded():
    chain = "1" + "+1" * 2000
    body = f"import keras\nif {chain}: x = {'(' * 190}tf.Session(){')' * 190}\n"
    write(
        a=OLD + body,
        b=OLD * 1000,
        c=f"import tensorflow{'.a' * 32} as a",
        d=f"import_module('tensorflow', {chain})",
    )
    assert all(b"tensorflow" not in data for data in upgraded().values())


def test_check_and_diff_write_nothing(capsys):
    write(a=f"{OLD}x = 1", b="y = 2\n")
    before = snapshot()
    assert main(["upgrade", "--check", "."]) == 1
    assert "would upgrade a.py\n1 of 2 files" in capsys.readouterr().out
    assert main(["upgrade", "--diff", "."]) == 0
    hunk = f"@@ -1,2 +1,2 @@\n-{OLD}+{NEW} x = 1\n\\ No newline at end of file\n"
    assert capsys.readouterr().out == f"--- a.py\n+++ a.py\n{hunk}"
    assert snapshot() == before


@pytest.mark.needs_tensorflow
def test_unsupported_names_are_listed_with_their_lines(capsys):
    write(
        a=f"""{OLD}from tensorflow.contrib import tpu as pod, rnn
layers = tf.contrib.layers
def f(rnn):
    return rnn.anything, layers.conv2d, layers.nope(tf.pack)
pod.TPUConfig, rnn.GRUCell, tf.estimator.ModeKeys.TRAIN, tf.estimator.Estimator().train
tf.contrib._warning = tf.__version__
"""
    )
    assert main(["upgrade", "."]) == 0
    found = [line.split(" ")[:2] for line in capsys.readouterr().out.splitlines()[1:-1]]
    assert found == [
        ["a.py:2:", "tf.contrib.tpu"],
        ["a.py:5:", "tf.contrib.layers.nope"],
        ["a.py:5:", "tf.pack"],
        ["a.py:6:", "tf.contrib.tpu.TPUConfig"],
        ["a.py:6:", "tf.estimator.Estimator"],
    ]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.py", b"import tensorflow\n\nprint 'x'\n", "a.py:3: does not parse"),
        ("a.py", b"import tensorflow\n\n# \xe9\n", "a.py:3: is not utf-8"),
        ("a.py", OLD.encode("utf-16"), "a.py:1: can't be decoded"),
        ("a.py", b"import tensorflow\0", "a.py:"),
        ("a.py", b"x = " + b"-" * 100_000 + b"1", "a.py: is nested more deeply"),
        ("a.py", b"#" * (documents.MAX_BYTES[".py"] + 1), "a.py: is larger than 8 MB"),
        ("a.py", b"# coding: nope\n", "a.py:1: can't be decoded: unknown encoding"),
        ("a.py", OLD.encode() * 1001, "a file may have 1000 imports"),
        ("a.py", b"import tensorflow" + b".a" * 33, "a.py:1: does not parse: a file may have"),
        ("a.py", b"from tensorflow import a" + b", a" * 4000, "up to 10000 characters"),
        ("a.ipynb", b"[" * 1_000_000, "a.ipynb: is nested more deeply"),
        ("a.ipynb", b'{"cells": [{"cell_type": "code", "source": "%s"}]}' % (b"#" * 2**23), "8 MB of code"),
        ("a.ipynb", b'{\n"cells": [', "a.ipynb:2: is not valid JSON"),
        ("A.IPYNB", b'{"worksheets": []}', "not a notebook of format 4"),
        (
            "a.ipynb",
            b'{"cells": [{"cell_type": "code", "source": "x\\nprint 1"}]}',
            "a.ipynb:cell 1:2: does not",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_reported_and_left_whole_and_the_rest_go_on(name, data, message, capsys):
    Path(name).write_bytes(data)
    write(z=OLD)
    assert main(["upgrade", "."]) == 2
    assert message in capsys.readouterr().err
    assert snapshot() == {name: data, "z.py": NEW.encode()}


def test_a_failed_write_loses_nothing(monkeypatch, capsys):
    def fill_the_disk(path, data):
        path.write_text("half")
        raise OSError("No space left on device")

    write(a=OLD)
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    assert main(["upgrade", "."]) == 2
    assert "a.py: can't be written: No space" in capsys.readouterr().err
    assert (os.listdir(), snapshot()) == (["a.py"], {"a.py": OLD.encode()})


def test_an_interrupt_loses_nothing_and_a_second_run_finishes(monkeypatch, capsys):
    def interrupt(path, data):
        path.write_text(data.decode() if path.name == "a.py" else "half")
        if path.name == "b.py":
            raise KeyboardInterrupt

    write(a=OLD, b=OLD)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", interrupt)
        assert main(["upgrade", "."]) == 130
    assert "interrupted" in capsys.readouterr().err
    assert (len(os.listdir()), snapshot()) == (2, {"a.py": NEW.encode(), "b.py": OLD.encode()})
    assert upgraded()["b.py"] == NEW.encode()


def test_a_file_that_is_edited_meanwhile_is_not_overwritten():
    write(a=OLD)
    [change] = upgrade.plan([Path()]).changes
    write(a=f"{OLD}x = 1\n")
    with pytest.raises(OSError, match="has changed"):
        change.write()


def test_an_ascii_terminal_and_a_closed_pipe():
    write(**{"mon modèle": OLD})
    command = [sys.executable, "-m", "initkit_cli.tf1", "upgrade", "."]
    result = subprocess.run(
        [*command, "--check"], capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert (result.returncode, result.stdout.splitlines()[0]) == (1, rb"would upgrade mon mod\xe8le.py")
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        result = subprocess.run(command, stdout=closed, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr, snapshot()) == (0, b"", {"mon modèle.py": NEW.encode()})


@pytest.mark.parametrize(
    ("cell", "python"),
    [
        (" !pip install x\ny = 1\n", "\ny = 1\n"),
        ("for x in y:  # each\n\n  !echo (\n  %time f(\n", "for x in y:  # each\n\n  0\n\n"),
        ("cd ../data\nls = [\n  a\n  % b]\nmkdir -p x\n", "\nls = [\n  a\n  % b]\n\n"),
        ("s = '''\n!kept\n'''\nx = a \\\n  % b\nx?\r\n", "s = '''\n!kept\n'''\nx = a \\\n  % b\n\r\n"),
    ],
)
def test_magics_are_blanked_and_nothing_else(cell, python):
    assert len(masked(cell)) == len(cell)
    assert re.sub(r" +(?=[\r\n])", "", masked(cell)) == python


def test_environments_and_links_are_passed_over_unless_named(capsys):
    write(**{".hidden__a": OLD, "env__a": OLD, "outside__a": OLD, "project__a": OLD})
    Path("env/pyvenv.cfg").touch()
    Path("project/link.py").symlink_to("../outside/a.py")
    assert upgraded("project")["outside/a.py"] == OLD.encode()
    assert upgraded("project/link.py")["outside/a.py"] == NEW.encode()
    assert Path("project/link.py").is_symlink()
    assert upgraded()["env/a.py"] == snapshot()[".hidden/a.py"] == OLD.encode()
    assert main(["upgrade", "nowhere"]) == 2
    assert capsys.readouterr().err == "tf1-compat: error: nowhere does not exist.\n"


@pytest.mark.needs_tensorflow
@pytest.mark.parametrize(
    "style", [{"indent": 1, "ensure_ascii": False}, {"indent": 2}, {"separators": (",", ":")}, {}]
)
@pytest.mark.parametrize("as_source", [split_lines, str])
def test_notebooks(style, as_source, capsys):
    def notebook(imports):
        sources = [
            "!pip install 'tensorflow<2' \\\n  --quiet\nfiles = !ls\nif files:\n    %time don't\ntf.Session?",
            "%%bash\nimport tensorflow",
            f"%%time\n# é\n{imports}",
            "print('%d'\n      % 1, tf.Session(), tf.contrib.tpu)",
        ]
        cells = [{"cell_type": "code", "outputs": [{"source": OLD}], "source": as_source(s)} for s in sources]
        cells.insert(0, {"cell_type": "markdown", "source": as_source(OLD)})
        return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4}, **style).encode()

    Path("a.ipynb").write_bytes(notebook(OLD.strip()))
    assert upgraded()["a.ipynb"] == notebook(NEW + SWITCH.rstrip())
    assert "a.ipynb:cell 5:2: tf.contrib.tpu" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [
        *(([*command, "--help"], {"libcst"}) for command in ([], ["run"], ["upgrade"], ["convert"])),
        (["upgrade", "."], set()),
    ],
)
def test_no_framework_is_imported(arguments, absent):
    write(a=f"{OLD}tf.Session(tf.keras.layers.Dense, tf.contrib.slim.conv2d)\n")
    code = """
        import contextlib, sys
        from initkit_cli.tf1 import main
        with contextlib.suppress(SystemExit):
            main(sys.argv[1:])
        print(*sys.modules)
    """
    assert not {"keras", "tf_keras", "numpy", "tensorflow", *absent} & set(
        run_python(code, *arguments).split()
    )
