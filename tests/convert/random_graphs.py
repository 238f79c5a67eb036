"""Builds a small TF1 model from a seed.

Each block maps a tensor of the shape (batch, SIZE, SIZE) to another, so any block can follow any other.
Biases start at zero and the data is full of zeros and ties, which puts many values right on a kink.
"""

import numpy as np

import tf1_compat.v1 as tf

BATCH, SIZE = 3, 4
PLAIN, WEIGHTED = [], []  # A plain block has no variable, so it may stand in a branch or a loop.


def plain(block):
    PLAIN.append(block)
    return block


def weighted(block):
    WEIGHTED.append(block)
    return block


class RandomGraph:
    """A model in the default graph. `recipe` names its blocks."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.recipe, self.keras_layers, self.depth = [], [], 0
        tf.set_random_seed(seed)
        self.training = tf.placeholder(tf.bool, [], "is_training")
        x = tf.placeholder(tf.float32, [None, SIZE, SIZE], "x")
        self.ids = tf.placeholder(tf.int32, [None, SIZE], "ids")
        self.lengths = tf.placeholder(tf.int32, [None], "lengths")
        self.inputs = [x, self.ids, self.lengths]
        self.tensors = [x * tf.get_variable("gain", initializer=np.ones(SIZE, "float32"))]
        for index in range(self.random.integers(4, 8)):
            with tf.variable_scope(f"block_{index}"):
                self.tensors.append(self.apply(self.choice(PLAIN, WEIGHTED), self.tensors[-1]))
        self.output = self.tensors[-1] + self.tensors[len(self.tensors) // 2] / 2

    @property
    def losses(self):
        own = [loss for layer in self.keras_layers for loss in layer.losses]
        return tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES) + own

    @property
    def updates(self):
        own = [update for layer in self.keras_layers for update in layer.updates]
        return tf.get_collection(tf.GraphKeys.UPDATE_OPS) + own

    def batch(self):
        x = self.random.integers(-4, 5, (BATCH, SIZE, SIZE)) / 2
        x *= self.random.random((BATCH, SIZE, 1)) < 0.8  # Some rows are padding.
        ids, lengths = self.random.integers(0, SIZE, (BATCH, SIZE)), self.random.integers(0, SIZE + 1, BATCH)
        return [x.astype("float32"), ids.astype("int32"), lengths.astype("int32")]

    def choice(self, *options):
        return options[self.random.integers(len(options))]

    def apply(self, blocks, x):
        block = self.choice(*blocks)
        self.recipe.append("." * self.depth + block.__name__)
        self.depth += 1
        y = block(self, x)
        self.depth -= 1
        return tf.reshape(y, [-1, SIZE, SIZE])

    def inner(self, x):
        """A block for a branch or a loop's body, which nest two deep."""
        return self.apply(PLAIN if self.depth < 2 else [activation, arithmetic], x)

    def other(self):
        return self.choice(*self.tensors)

    def keras_layer(self, layer):
        self.keras_layers.append(layer)
        return layer

    def regularizer(self):
        contrib = tf.contrib.layers
        return self.choice(None, contrib.l1_regularizer(0.1), contrib.l2_regularizer(0.1))


def _activation(g):
    nn = tf.nn
    return g.choice(
        nn.relu, nn.relu6, nn.leaky_relu, nn.elu, nn.selu, nn.softplus, nn.softsign, tf.tanh, tf.sigmoid
    )


@plain
def activation(g, x):
    return _activation(g)(x)


@plain
def kink(g, x):
    return g.choice(
        tf.abs,
        lambda x: tf.maximum(0.2 * x, x),
        lambda x: tf.clip_by_value(x, -1, 0.5),
        lambda x: tf.sqrt(tf.maximum(x, 0.25)),
        lambda x: tf.where(x > 0, tf.log1p(tf.abs(x)), x),
        lambda x: x + tf.stop_gradient(tf.sin(x) - x),
        lambda x: x + tf.tanh(x) ** (2 + 0 * g.other()),
    )(x)


@plain
def arithmetic(g, x):
    return g.choice(
        tf.add,
        tf.maximum,
        tf.minimum,
        lambda x, y: x * tf.tanh(y),
        lambda x, y: x / (1 + y * y),
        lambda x, y: tf.tanh(tf.squared_difference(x, y)),
    )(x, g.other())


@plain
def reduction(g, x):
    reduce = g.choice(
        tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_min, tf.reduce_prod, tf.reduce_logsumexp
    )
    return x + tf.tanh(reduce(x, g.choice(0, 1, -1, [1, 2]), keepdims=True))


@plain
def ranking(g, x):
    return g.choice(
        lambda: tf.nn.top_k(x, SIZE).values,
        lambda: x + tf.one_hot(tf.argmax(x, -1), SIZE),
        lambda: tf.cumsum(x, g.choice(1, 2), g.choice(False, True), g.choice(False, True)) / 2,
    )()


@plain
def rearranging(g, x):
    return g.choice(
        lambda: tf.transpose(x, [0, 2, 1]),
        lambda: tf.concat(tf.split(x, [1, -1], 2)[::-1], 2),
        lambda: tf.pad(x, [[0, 0], [2, 0], [0, 1]], g.choice("CONSTANT", "REFLECT"))[:, :SIZE, 1:],
        lambda: tf.tile(x[:, ::-2], [1, 2, 1]),
        lambda: tf.stack(tf.unstack(tf.reshape(x, [tf.shape(x)[0], 2, -1]), 2, 1), 2),
    )()


@plain
def indexing(g, x):
    rows = tf.tile(tf.range(tf.shape(x)[0])[:, None], [1, SIZE])
    return g.choice(
        lambda: tf.gather(x, g.ids[0], axis=g.choice(1, 2)),
        lambda: tf.gather_nd(x, tf.stack([rows, g.ids], -1)),
        lambda: tf.scatter_nd(tf.stack([rows, g.ids], -1), x, tf.shape(x)),
        lambda: tf.reverse_sequence(x, g.lengths, 1),
        lambda: x * tf.sequence_mask(g.lengths, SIZE, tf.float32)[..., None],
        lambda: x + tf.unsorted_segment_sum(x, g.ids - 1, SIZE) / 4,
    )()


@plain
def image(g, x):
    pool = g.choice(tf.nn.max_pool, tf.nn.avg_pool)
    small = pool(x[..., None], g.choice(2, 3), g.choice(1, 2), g.choice("SAME", "VALID"))
    resize = g.choice(tf.image.resize_nearest_neighbor, tf.image.resize_bilinear)
    return resize(small, [SIZE, SIZE], g.choice(False, True))


@plain
def attention(g, x):
    key = g.other()
    hidden = -1e4 * tf.cast(tf.equal(g.ids, 0), tf.float32)[:, None] * [0, 1, 1, 1]
    return tf.nn.softmax(tf.matmul(x, key, transpose_b=True) / 2 + hidden) @ key


@plain
def cross_entropy(g, x):
    loss = g.choice(
        lambda: tf.nn.softmax_cross_entropy_with_logits_v2(tf.sigmoid(g.other()), x),
        lambda: tf.nn.sparse_softmax_cross_entropy_with_logits(labels=g.ids, logits=x),
        lambda: tf.nn.sigmoid_cross_entropy_with_logits(labels=tf.sigmoid(g.other()), logits=x)[..., 0],
    )()
    return x + tf.tanh(loss / 4)[..., None]


@plain
def condition(g, x):
    test = g.choice(g.training, g.lengths[0] > 1, tf.reduce_mean(x) > 0.11)
    return tf.cond(test, lambda: g.inner(x), lambda: g.inner(-x))


@plain
def guarded_root(g, x):
    return tf.cond(tf.reduce_min(x) > -0.9, lambda: tf.sqrt(x + 1), lambda: x)


@plain
def counted_loop(g, x):
    limit = g.choice(2, g.lengths[0])
    state = tf.while_loop(
        lambda i, _: i < limit,
        lambda i, y: (i + 1, g.inner(y)),
        (0, tf.reshape(x, [-1, SIZE, SIZE])),
        maximum_iterations=3,
        back_prop=g.choice(True, True, False),
    )
    return x / 2 + state[1]


@plain
def loop_that_ends_early(g, x):
    """A step after the last would take the root of a negative number."""
    return tf.while_loop(
        lambda y: tf.reduce_min(y) > 0.05,
        lambda y: tf.sqrt(y) - 0.6,
        [tf.sigmoid(x) + 1],
        maximum_iterations=4,
    )


@plain
def loop_over_rows(g, x):
    rows, back_prop = tf.transpose(x, [1, 0, 2]), g.choice(True, True, False)
    function = _activation(g)
    rows = g.choice(
        lambda: tf.map_fn(function, rows, back_prop=back_prop),
        lambda: tf.scan(
            lambda total, row: function(total / 2 + row), rows, back_prop=back_prop, reverse=True
        ),
    )()
    return x / 2 + tf.transpose(rows, [1, 0, 2])


@weighted
def dense(g, x):
    function, regularizer = _activation(g), g.regularizer()
    return g.choice(
        lambda: tf.layers.dense(
            x, SIZE, function, kernel_regularizer=regularizer, bias_regularizer=regularizer
        ),
        lambda: tf.layers.dense(x, SIZE, function, activity_regularizer=regularizer),
        lambda: tf.contrib.layers.fully_connected(x, SIZE, function, weights_regularizer=regularizer),
    )()


@weighted
def convolution(g, x):
    function, x = _activation(g), tf.reshape(x, [-1, SIZE, 2, 2])
    return g.choice(
        lambda: tf.layers.conv2d(x, 2, 2, padding="same", activation=function, dilation_rate=g.choice(1, 2)),
        lambda: tf.layers.separable_conv2d(x, 2, 2, padding="same", dilation_rate=g.choice(1, 2)),
        lambda: tf.layers.conv2d_transpose(tf.layers.conv2d(x, 3, 3, 2, "same"), 2, 3, 2, "same"),
        lambda: tf.contrib.layers.conv2d(
            x, 2, 3, activation_fn=function, weights_regularizer=g.regularizer()
        ),
    )()


@weighted
def normalization(g, x):
    x, fused = g.choice(x, x[:, None]), g.choice(None, False)
    in_place = {"updates_collections": g.choice(None, tf.GraphKeys.UPDATE_OPS), "fused": fused}
    return g.choice(
        lambda: tf.layers.batch_normalization(x, momentum=0.5, epsilon=0.1, training=g.training, fused=fused),
        lambda: tf.contrib.layers.batch_norm(
            x, 0.5, scale=True, epsilon=0.1, is_training=g.training, **in_place
        ),
        lambda: tf.contrib.layers.layer_norm(x + np.arange(SIZE, dtype="float32") / 3, begin_norm_axis=-1),
    )()


@weighted
def keras_layers(g, x):
    layers, regularizer = tf.keras.layers, g.choice(None, "l1", "l2")
    return g.choice(
        lambda: g.keras_layer(layers.Dense(SIZE, "relu", kernel_regularizer=regularizer))(x),
        lambda: g.keras_layer(layers.Conv1D(SIZE, 2, padding="causal", activity_regularizer=regularizer))(x),
        lambda: g.keras_layer(layers.BatchNormalization(momentum=0.5, epsilon=0.1))(x, training=g.training),
        lambda: g.keras_layer(layers.GRU(SIZE, return_sequences=True, recurrent_regularizer=regularizer))(x),
        lambda: g.keras_layer(layers.PReLU())(x),
    )()


@weighted
def embedding(g, x):
    table = tf.get_variable("table", [SIZE, SIZE], regularizer=g.regularizer())
    return x + tf.nn.embedding_lookup(table, g.ids, max_norm=g.choice(None, 0.8))


@weighted
def recurrence(g, x):
    cells = tf.nn.rnn_cell
    kinds = cells.LSTMCell, cells.GRUCell, cells.BasicRNNCell
    cell = cells.MultiRNNCell([g.choice(*kinds)(SIZE) for _ in range(g.choice(1, 2))])
    return tf.nn.dynamic_rnn(cell, x, g.choice(None, g.lengths), dtype=tf.float32)[0]


@weighted
def running_mean(g, x):
    """An assignment that the output reads. No gradient passes through it."""
    mean = tf.get_variable("mean", initializer=np.zeros(SIZE, "float32"), trainable=False)
    updated = tf.cond(
        g.training,
        lambda: tf.identity(tf.assign(mean, (mean + tf.reduce_mean(x, [0, 1])) / 2)),
        mean.read_value,
    )
    return x - updated
