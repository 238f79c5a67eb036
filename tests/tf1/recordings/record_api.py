"""Write `tf1_compat_rewriter/api.py` from TensorFlow 1.15's public names and today's.

python record_api.py /path/to/tf1/bin/python
"""

import inspect
import json
import subprocess
import sys
import textwrap
from pathlib import Path
from types import ModuleType

import tensorflow as tf

TARGET = Path(__file__).resolve().parents[3] / "tf1_compat_rewriter/api.py"
NOT_API = {"compat", "compiler", "contrib", "core", "estimator", "examples", "python", "raw_ops", "tools"}
KERAS_AT_THE_TOP = ("initializers", "losses", "metrics", "optimizers")  # TF2's tf.losses is tf.keras.losses.
SYNONYMS = [
    {"input", "input_tensor", "string_tensor", "t", "tensor", "value", "x"},
    {"filter", "filters", "kernel"},
    {"box_ind", "box_indices"},
    {"message", "msg"},
    {"keep_dims", "keepdims"},
    {"dilations", "rate"},
    {"device_name", "device_name_or_function"},
    {"inputs", "logits"},
]


def parameters(value):
    """`{name: default}`, in which `*args` and `**kwargs` keep their stars."""
    try:
        found = inspect.signature(value.__init__ if inspect.isclass(value) else value).parameters
    except (TypeError, ValueError):
        return {}
    stars = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    return {stars.get(p.kind, "") + name: repr(p.default) for name, p in found.items() if name != "self"}


def describe(module, prefix=""):
    """The parameters of every public name under `module`."""
    found = {}
    for name in members(module):
        if name.startswith("_") or (not prefix and name in NOT_API):
            continue
        try:
            value = getattr(module, name)
        except AttributeError:
            continue
        found[prefix + name] = parameters(value) if callable(value) else {}
        if isinstance(value, ModuleType) and prefix.count(".") < 4 and is_api(value):
            found.update(describe(value, f"{prefix}{name}."))
    return found


def members(module):
    try:
        return dir(module)
    except ImportError:  # compat.v1.layers and nn.rnn_cell, which need Keras 2
        return []


def is_api(module):
    place = f"{type(module).__name__} {getattr(module, '__name__', '')} {getattr(module, '__file__', '')}"
    return any(word in place.lower() for word in ("api", "keras", "tensorboard/summary"))


def only_in(names, others):
    """The names that `others` lacks, without those inside a module that it lacks too."""
    return [name for name in names if name not in others and name.rpartition(".")[0] in {"", *others}]


def keywords_only_in(names, others):
    return [
        f"{name}:{keyword}"
        for name in names.keys() & others.keys()
        if not is_keras(name) and "experimental" not in name
        if others[name] and not any("**" in key for key in others[name])
        for keyword in names[name].keys() - others[name].keys()
        if keyword[0] not in "*_"
    ]


def is_keras(name):
    return name.split(".")[0] in ("keras", *KERAS_AT_THE_TOP)


def first_other_position(old, new):
    """The first position that is another parameter in each version, or None."""
    for position, pair in enumerate(zip(old, new)):
        if any("*" in name for name in pair):
            return None
        if len(set(pair)) > 1 and not any(set(pair) <= group for group in SYNONYMS):
            return position
    return None


def has_other_defaults(old, new):
    return any(old[key] != new[key] and "None" not in (old[key], new[key]) for key in old.keys() & new.keys())


def tables(old):
    import tf_keras

    today, compat, keras_2 = describe(tf), describe(tf.compat.v1), describe(tf_keras, "keras.")
    for name in KERAS_AT_THE_TOP:
        keras_2.update(describe(getattr(tf_keras, name), f"{name}."))
    any_tf2 = {**keras_2, **today}
    # The first releases of TensorFlow 2 still had these.
    lingered = ("experimental", "keras.utils.", "keras.wrappers", "pywrap_tensorflow")
    tf1_only = [name for name in only_in(old, any_tf2) if not any(part in name for part in lingered)]
    shared = sorted(old.keys() & today.keys())
    positions = {name: first_other_position(old[name], today[name]) for name in shared if not is_keras(name)}
    return {
        "TF1_ONLY": ("Names that no TensorFlow 2 has", tf1_only),
        "TF2_ONLY": ("Names that 1.15 lacks", only_in(any_tf2, old)),
        "REMOVED": ("Names that outlived 1.15, and are gone today", set(only_in(old, today)) - set(tf1_only)),
        "NOT_IN_COMPAT": (
            "Names of 1.15, Keras' aside, that today's tensorflow.compat.v1 lacks",
            [name for name in only_in(old, compat) if not name.startswith("keras")],
        ),
        "TF1_KEYWORDS": ("function:keyword, where only 1.15 takes it", keywords_only_in(old, today)),
        "TF2_KEYWORDS": ("function:keyword, where only today's takes it", keywords_only_in(today, old)),
        "OTHER_POSITIONS": (
            "function:position, of the first argument that is another parameter in each",
            [f"{name}:{position}" for name, position in positions.items() if position is not None],
        ),
        "OTHER_DEFAULTS": (
            "Names that have a parameter with another default in each",
            [name for name in shared if has_other_defaults(old[name], today[name])],
        ),
    }


def by_module(names):
    """Wrapped lines, in which `nn.` stands once before the names in that module."""
    modules = {}
    for name in sorted(names):
        module, dot, rest = name.rpartition(".")
        modules.setdefault(module + dot, []).append(rest)
    rows = [f"{module} {' '.join(inside)}".strip() for module, inside in sorted(modules.items())]
    return "\n".join(
        textwrap.fill(row, 110, initial_indent=" " * 4, subsequent_indent=" " * 8) for row in rows
    )


HEAD = '''"""Where TensorFlow 1.15 and {} differ. tests/tf1/recordings/record_api.py writes this file."""


def _names(text: str) -> frozenset[str]:
    """A word that ends in a dot is the module of the words after it."""
    module, names = "", []
    for word in text.split():
        if word.endswith("."):
            module = word
        else:
            names.append(module + word)
    return frozenset(names)

'''

if __name__ == "__main__":
    if len(sys.argv) == 1:
        print(json.dumps(describe(tf)))
    else:
        recorded = json.loads(subprocess.check_output([sys.argv[1], __file__]).splitlines()[-1])
        parts = [
            f'\n# {about}\n{table} = _names("""\n{by_module(names)}\n""")\n'
            for table, (about, names) in tables(recorded).items()
        ]
        TARGET.write_text(HEAD.format(tf.__version__) + "".join(parts))
