"""Each lowering against TensorFlow's own op."""

import re

import pytest
from convert.graphs import check
from convert.network_cases import CASES
from helpers import ROOT

from tf1_compat._tensorflow import tf
from tf1_compat.convert.capture.spellings import ASSIGNMENTS, COPIES, SPELLINGS
from tf1_compat.convert.ops import LOWERINGS
from tf1_compat.convert.ops.stochastic import draws
from tf1_compat.convert.program import Node

pytestmark = pytest.mark.needs_tensorflow


@pytest.mark.parametrize("name", CASES)
def test_an_op_matches_tensorflow(name):
    fn, arrays, options = CASES[name]
    check(fn, *arrays, **options)


@pytest.mark.backends("tensorflow")
def test_every_op_has_a_case_and_is_in_the_docs():
    covered = set()
    for fn, arrays, _ in CASES.values():
        with tf.Graph().as_default() as graph:
            fn(*(tf.compat.v1.placeholder(x.dtype, (None, *x.shape[1:])) for x in arrays))
        covered.update(operation.type for operation in graph.get_operations())
    tensorflows = {op for op in LOWERINGS if hasattr(tf.raw_ops, op)} - {"Variable", "While"}
    random = {op for op in LOWERINGS if draws([Node("", op, [])])}  # test_model.py has their distributions.
    assert tensorflows - covered - random == {"Concat"}  # ConcatV2 is lowered through it.
    listed = set(re.findall(r"\w+", (ROOT / "docs/convert-ops.md").read_text("utf-8")))
    assert {*tensorflows, *SPELLINGS, *ASSIGNMENTS, *COPIES} <= listed
