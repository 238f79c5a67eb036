"""Build one case in a new graph, and note all that a program or a checkpoint could tell about it.

This file runs on real TensorFlow 1.15 to record, and on tf1_compat.v1 to compare.
Usage: observe.py OUTPUT.json
"""

import json
import sys
import zlib

import numpy as np

DRAWS = {"RandomUniform": (0, 1), "RandomStandardNormal": (-3, 3), "TruncatedNormal": (-2, 2)}
IGNORED_COLLECTIONS = {"cond_context", "while_context", "iterators"}


def generator(name):
    return np.random.RandomState(zlib.crc32(name.encode()))


def digest(value):
    """A few numbers that change if any element does."""
    value = np.asarray(value)
    if value.dtype.kind in "OSU":
        return str(value.tolist())
    numbers = np.nan_to_num(value.astype("float64"), nan=-7, posinf=9, neginf=-9).clip(-1e4, 1e4).ravel()
    if numbers.size > 2:
        numbers = generator("digest").standard_normal((2, numbers.size)).dot(numbers) / numbers.size**0.5
    return [float(f"{number:.7g}") for number in numbers]


class Case:
    """The names that a case's source may use."""

    def __init__(self, tf):
        self.tf, self.feed, self.inputs = tf, {}, []
        self.rng = generator("inputs")

    def fed(self, value, shape):
        holder = self.tf.placeholder(value.dtype, shape)
        self.feed[holder] = value
        return holder

    def x(self, *shape, dtype="float32", known=False):
        """Normal noise, whose batch size is not known while the graph is built."""
        values = self.rng.standard_normal(shape).astype(dtype)
        self.inputs.append(self.fed(values, shape if known else (None, *shape[1:])))
        return self.inputs[-1]

    def ids(self, bound, *shape):
        return self.fed(self.rng.randint(bound, size=shape).astype("int32"), (None, *shape[1:]))

    def late(self, value):
        """A value that is known only at run time."""
        value = np.asarray(value)
        return self.fed(value.astype(value.dtype.name.replace("64", "32")), value.shape)

    def evaluate(self, source):
        tf, contrib = self.tf, self.tf.contrib
        names = {"tf": tf, "np": np, "x": self.x, "ids": self.ids, "late": self.late, "nn": tf.nn}
        names.update({name: getattr(contrib, name) for name in ("framework", "layers", "rnn", "slim")})
        names.update(s2s=contrib.seq2seq, legacy=contrib.legacy_seq2seq, l2=contrib.layers.l2_regularizer)
        names.update(half=tf.constant_initializer(0.5))
        *statements, result = source.strip().split("\n")
        exec("\n".join(statements), names)
        return eval(result, names)


def fixed_draws(variables):
    """A feed that replaces the initializers' noise by a ramp, so that their scales compare exactly."""
    feed, seen, pending = {}, set(), [variable.initializer for variable in variables]
    while pending:
        op = pending.pop()
        if op.type in DRAWS:
            shape = op.outputs[0].shape.as_list()
            feed[op.outputs[0]] = generator(op.type).uniform(*DRAWS[op.type], size=shape)
        pending.extend({tensor.op for tensor in op.inputs} - seen)
        seen.update(pending)
    return feed


def stand_in(variable):
    """The value that a checkpoint might hold."""
    name, shape = variable.op.name, variable.shape.as_list()
    if any(word in name for word in ("variance", "stddev", "temperature", "local_step")):
        return generator(name).uniform(0.5, 1.5, shape)
    return generator(name).standard_normal(shape) * min(0.5, np.prod(shape[:-1]) ** -0.5)


def leaves(tf, value):
    if isinstance(value, dict):
        return [leaf for key in sorted(value) for leaf in [key, *leaves(tf, value[key])]]
    if isinstance(value, (list, tuple)):
        return [leaf for item in value for leaf in leaves(tf, item)]
    if isinstance(value, tf.TensorArray):
        return [value.stack()]
    return [tf.sparse.to_dense(value) if isinstance(value, tf.SparseTensor) else value]


def label(tf, item):
    if isinstance(item, tf.Variable):
        return item.op.name
    if isinstance(item, tf.Tensor):
        return "+".join(getattr(item, "aliases", [])) or "tensor"
    return "op" if isinstance(item, tf.Operation) else str(item)


def observe(tf, source):
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True  # It takes longer than the cases do.
    with tf.Graph().as_default() as graph, tf.Session(config=config) as session:
        case = Case(tf)
        try:
            results = leaves(tf, case.evaluate(source))
        except (ValueError, TypeError, KeyError) as error:
            if "# refused" not in source:
                raise
            return {"error": type(error).__name__}
        tensors = [item for item in results if isinstance(item, tf.Tensor)]
        steps = [item for item in results if isinstance(item, tf.Operation)]
        variables = tf.global_variables() + tf.local_variables()
        keys = {key for key in graph.get_all_collection_keys() if isinstance(key, str)} - IGNORED_COLLECTIONS
        found = {
            "results": [
                f"{item.dtype.base_dtype.name}{item.shape.as_list() if item.shape.dims is not None else '?'}"
                if isinstance(item, tf.Tensor)
                else label(tf, item)
                for item in results
            ],
            "variables": [f"{v.op.name} {v.dtype.name}{v.shape.as_list()}" for v in variables],
            "collections": {
                key: [label(tf, item) for item in graph.get_collection(key)]
                for key in keys - {"variables", "local_variables"}
                if graph.get_collection(key)
            },
        }

        def values(fetches):
            return [digest(value) for value in session.run(fetches, case.feed)] if fetches else []

        session.run([tf.tables_initializer(), *(v.initializer for v in variables)], fixed_draws(variables))
        found["initial"] = values(variables)
        loaded = [v for v in {*tf.trainable_variables(), *_moving(tf)} if v.dtype.is_floating]
        session.run([v.initializer for v in loaded], {v.initializer.inputs[1]: stand_in(v) for v in loaded})
        found["regularization"] = values(tf.losses.get_regularization_losses())

        floats = [tf.cast(t, tf.float32) for t in tensors if t.dtype.is_floating]
        gradients = []
        if floats and "# no gradient" not in source:
            total = tf.add_n([tf.reduce_sum(tf.sin(tensor)) for tensor in floats])
            gradients = tf.gradients(total, tf.trainable_variables() + case.inputs)
            gradients = [tf.convert_to_tensor(g) for g in gradients if g is not None]
        outputs = values(tensors + gradients)
        found["values"], found["gradients"] = outputs[: len(tensors)], outputs[len(tensors) :]
        updates = steps + tf.get_collection(tf.GraphKeys.UPDATE_OPS)
        for _ in range(2 if updates else 0):
            session.run(updates, case.feed)
        found["final"] = values([v for v in variables if steps or v not in tf.trainable_variables()])
        return {key: value for key, value in found.items() if value}


def _moving(tf):
    return [v for v in tf.global_variables() if "moving_" in v.op.name or "renorm" in v.op.name]


if __name__ == "__main__":
    import tensorflow
    from cases import CASES

    tensorflow.logging.set_verbosity(tensorflow.logging.ERROR)
    with open(sys.argv[1], "w") as file:
        entries = [
            json.dumps({source: observe(tensorflow, source)}, separators=(",", ":"), sort_keys=True)[1:-1]
            for sources in CASES.values()
            for source in sources
        ]
        file.write("{\n" + ",\n".join(entries) + "\n}\n")
