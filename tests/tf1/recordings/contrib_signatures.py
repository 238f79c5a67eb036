"""The parameters of each function, class and method of contrib that tf1_compat supports.

Usage, with tf1_compat and then with 1.15: contrib_signatures.py names | contrib_signatures.py OUTPUT.json
"""

import importlib
import inspect
import json
import sys

from tensorflow.python.util import tf_decorator


def describe(default):
    """A default, in words that are the same on both sides."""
    if isinstance(default, (int, float)):
        return repr(float(default))
    if default is None or isinstance(default, (str, tuple, list)):
        return repr(default)
    return "object"


def parameters(target):
    """Each as `name`, `name=default`, `*args` or `**kwargs`. Those after a `*` are keywords only."""
    if inspect.isclass(target):
        target = target.__new__ if issubclass(target, tuple) else target.__init__
    found = []
    for p in inspect.signature(tf_decorator.unwrap(target)[1]).parameters.values():
        if p.kind == p.KEYWORD_ONLY and not any(word.startswith("*") for word in found):
            found.append("*")
        stars = {p.VAR_POSITIONAL: "*", p.VAR_KEYWORD: "**"}.get(p.kind, "")
        if p.name not in ("self", "cls", "_cls"):
            found.append(stars + p.name + ("" if p.default is p.empty else "=" + describe(p.default)))
    return found


def find(root, path):
    """What `path` names in the package `root`. Some of 1.15's modules have to be imported."""
    found, parts = importlib.import_module(root), path.split(".")
    for number, part in enumerate(parts):
        if not hasattr(found, part):
            module = ".".join([root, *parts[: number + 1]]).replace("slim.nets.", "slim.python.slim.nets.")
            found = importlib.import_module(module.replace("layers.utils", "layers.python.layers.utils"))
        else:
            found = getattr(found, part)
    return found


def supported_names():
    from tf1_compat_rewriter.namespace import SOURCES

    for module in (name for name in SOURCES if name.startswith("contrib.")):
        for name in dir(find("tf1_compat.v1", module)):
            target = find("tf1_compat.v1", f"{module}.{name}")
            if callable(target):
                yield f"{module}.{name}"
            for method, function in inspect.getmembers(target, inspect.isfunction):
                is_public = method == "__call__" or not method.startswith("_")
                if inspect.isclass(target) and is_public and function.__module__.startswith("tf1_compat"):
                    yield f"{module}.{name}.{method}"


if __name__ == "__main__" and sys.argv[1] == "names":
    print(*supported_names())
elif __name__ == "__main__":
    recorded = {}
    for path in sys.stdin.read().split():
        try:
            recorded[path] = " | ".join(parameters(find("tensorflow", path)))
        except (ImportError, ValueError):  # 1.15 lacks it.
            print("Skipped", path)
    with open(sys.argv[1], "w") as file:
        file.write(json.dumps(recorded, indent=0) + "\n")
