"""Record generated programs on real TensorFlow 1.15, or compare tf1_compat with such a recording.

Usage: record_drift.py record FILE.json graph|eager SEED DRAWS [FAMILY ...]
       record_drift.py compare FILE.json graph|eager [FAMILY ...]
"""

import json
import sys
import warnings

from drift import generate
from drift.tools import agree, outcome


def record(tf, path, eager, seed, draws, *families):
    """A program that 1.15 refuses is left out."""
    lines = []
    for family, sources in generate(int(seed), int(draws)).items():
        for source in sources if family in families or not families else []:
            try:
                lines.append(json.dumps([family, source, outcome(tf, source, eager)], separators=(",", ":")))
            except Exception as error:
                print("Refused:", repr(source[-200:]), repr(error)[:200])
    with open(path, "w") as file:
        file.write("[\n" + ",\n".join(lines) + "\n]\n")


def compare(tf, path, eager, *families):
    with open(path) as file:
        cases = [case for case in json.load(file) if case[0] in families or not families]
    different = 0
    for family, source, expected in cases:
        try:
            found = outcome(tf, source, eager)
        except Exception as error:
            found = [repr(error)[-400:]]
        if not agree(found, expected):
            different += 1
            pairs = [pair for pair in zip([*found, "end"], [*expected, "end"]) if not agree(*zip(pair))]
            print(f"--- {family}\n{source}\nHere, and in 1.15: {pairs[:3]}", flush=True)
    print(f"{len(cases) - different} of {len(cases)} agree.")


if __name__ == "__main__":
    command, path, mode, *rest = sys.argv[1:]
    if command == "record":
        import tensorflow as tf
    else:
        import tf1_compat.v1 as tf
    warnings.simplefilter("ignore")
    tf.logging.set_verbosity(tf.logging.ERROR)
    if mode == "eager":
        tf.enable_eager_execution()
    {"record": record, "compare": compare}[command](tf, path, mode == "eager", *rest)
