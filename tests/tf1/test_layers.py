"""Each layer and argument against what real TensorFlow 1.15 did with the same source."""

import json
import re
from pathlib import Path

import cases
import numpy as np
import pytest
from observe import observe

import tf1_compat.v1 as tf

pytestmark = [
    pytest.mark.needs_tensorflow,
    pytest.mark.backends("tensorflow"),
    pytest.mark.filterwarnings("error:`tf.* is deprecated"),
]

RECORDED = json.loads((Path(__file__).parent / "recordings/cases.json").read_text())
NUMBERS = ["initial", "regularization", "values", "gradients", "final"]


def differences(found, expected):
    for key in sorted(found.keys() | expected.keys()):
        ours, theirs = found.get(key, []), expected.get(key, [])
        if key in NUMBERS and len(ours) == len(theirs):
            pairs = [(i, a, b) for i, (a, b) in enumerate(zip(ours, theirs, strict=True)) if a != b]
            wrong = [p for p in pairs if len(p[1]) != len(p[2]) or not np.allclose(*p[1:], 1e-4, 2e-5)]
            yield from (f"{key}[{i}]: {a}, where 1.15 gave {b}" for i, a, b in wrong)
        elif key == "results" and len(ours) == len(theirs):
            # A static size may be known here that was not known in 1.15, but not the reverse.
            patterns = [re.escape(result).replace("None", r"(None|\d+)") for result in theirs]
            if not all(map(re.fullmatch, patterns, ours)):
                yield f"{key}: {ours}, where 1.15 gave {theirs}"
        elif ours != theirs:
            yield f"{key}: {ours}, where 1.15 gave {theirs}"


@pytest.mark.parametrize(
    "source",
    [
        pytest.param(source, id=f"{family} {number}")
        for family, sources in cases.CASES.items()
        for number, source in enumerate(sources)
    ],
)
def test_as_recorded(source):
    assert not list(differences(observe(tf, source), RECORDED[source])), source
