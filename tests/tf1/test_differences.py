"""The calls that `upgrade` takes for different in the two versions are so, and its tables fit TensorFlow."""

import ast
from operator import attrgetter

import numpy as np
import pytest

import tf1_compat.v1 as v1
from tf1_compat_rewriter import api, differences, usage

pytestmark = [pytest.mark.needs_tensorflow, pytest.mark.backends("tensorflow")]

# With what 1.15.5 gives.
CALLS = {
    "tf.reduce_max(tf.nn.dropout(tf.ones([999]), 0.2))": 5,
    "tf.image.resize([[[0.0], [1], [2], [3]]], [1, 2])[0, :, 0]": [0, 2],
    "tf.where([True, False], tf.ones([2, 2]), tf.zeros([2, 2]))": [[1, 1], [0, 0]],
    "tf.cond(tf.constant(True), lambda: [tf.ones([])], lambda: [tf.ones([])])": 1,
    "tf.while_loop(lambda i: i < 2, lambda i: i + 1, [0])": 2,
    "tf.reduce_min(tf.random_uniform_initializer()([999])) >= 0": True,
    "isinstance(tf.strings.split(['a']), tf.SparseTensor)": True,
    "tf.image.extract_glimpse(tf.reshape(tf.range(9.0), [1, 3, 3, 1]), [2, 2], [[1.0, 1]], False, False)"
    "[0, 0, 0, 0]": 0,
}


@pytest.mark.parametrize("source", CALLS)
def test_a_call_that_gives_another_value_is_known_to(source):
    import tensorflow

    with v1.Graph().as_default(), v1.Session() as session:
        old = session.run(v1.convert_to_tensor(eval(source, {"tf": v1})))
    np.testing.assert_array_equal(old, np.array(CALLS[source]), strict=False)
    assert not np.array_equal(eval(source, {"tf": tensorflow}), old)
    assert any(map(differences.other_meaning, usage.uses(ast.parse(source), {"tf": "tensorflow"})))


def test_no_name_that_counts_as_tf1s_is_in_todays_tensorflow():
    import tensorflow

    for name in api.TF1_ONLY:
        with pytest.raises(AttributeError):
            attrgetter(name)(tensorflow)
