"""TF1's random ops, bit for bit, in a graph or eagerly.

The arithmetic follows 1.15's order, as any other order rounds differently.
"""

from collections.abc import Sequence
from typing import Any

from tf1_compat._tensorflow import tf
from tf1_compat.v1._seeds import seed_pair

_PHILOX = 1
_STATELESS = {
    "RandomStandardNormal": "StatelessRandomNormalV2",
    "TruncatedNormal": "StatelessTruncatedNormalV2",
    "RandomUniform": "StatelessRandomUniformV2",
    "RandomUniformInt": "StatelessRandomUniformIntV2",
}


def normal(shape: Sequence[int], mean: Any, stddev: Any, dtype: Any, seed: int | None, *, cut: bool) -> Any:
    op = "TruncatedNormal" if cut else "RandomStandardNormal"
    values = _run(op, shape, seed, dtype=require_float(dtype))
    return values * tf.convert_to_tensor(stddev, dtype) + tf.convert_to_tensor(mean, dtype)


def uniform(shape: Sequence[int], minval: Any, maxval: Any, dtype: Any, seed: int | None) -> Any:
    if not dtype.is_floating and dtype not in (tf.int32, tf.int64):
        raise ValueError(f"Invalid `dtype`: {dtype.name!r}. A uniform draw needs a float, int32 or int64.")
    if maxval is None and dtype.is_integer:
        raise ValueError(f"Invalid `maxval`: None. Pass an upper bound for the integer dtype {dtype.name}.")
    minval = tf.convert_to_tensor(minval, dtype)
    maxval = tf.convert_to_tensor(1 if maxval is None else maxval, dtype)
    if dtype.is_integer:
        return _run("RandomUniformInt", shape, seed, minval=minval, maxval=maxval)
    return _run("RandomUniform", shape, seed, dtype=dtype) * (maxval - minval) + minval


def orthonormal_columns(rows: int, columns: int, dtype: Any, seed: int | None) -> Any:
    q, r = tf.linalg.qr(normal([rows, columns], 0.0, 1.0, dtype, seed, cut=False))
    return q * tf.sign(tf.linalg.diag_part(r))


def require_float(dtype: Any, error: type[Exception] = ValueError) -> Any:
    if not dtype.is_floating:
        raise error(f"Invalid `dtype`: {dtype.name!r}. Pass a floating point type, such as tf.float32.")
    return dtype


def _run(op: str, shape: Sequence[int], op_seed: int | None, **inputs: Any) -> Any:
    seed, seed2 = seed_pair(op_seed)
    shape = tf.convert_to_tensor(shape, dtype_hint=tf.int64)
    if not tf.executing_eagerly():
        return getattr(tf.raw_ops, op)(shape=shape, seed=seed, seed2=seed2, **inputs)
    # An eager kernel keeps its place in the stream from call to call. The stateless twin starts
    # where a new session would: `seed` is Philox's key, and `seed2` the high half of its counter.
    key, counter = tf.constant([seed], tf.uint64), tf.constant([0, seed2], tf.uint64)
    return getattr(tf.raw_ops, _STATELESS[op])(shape=shape, key=key, counter=counter, alg=_PHILOX, **inputs)
