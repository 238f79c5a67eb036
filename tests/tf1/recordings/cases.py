"""What observe.py records: each layer with its defaults, and then with each argument changed.

A case is Python source whose last line is its result. `observe.Case` defines the names that it may use.
"""


def vary(template, *changes):
    """`template` with its `@` left out, and then replaced by each of `changes`."""
    return [template.replace("@", f", {change}" if change else "") for change in ("", *changes)]


def refused(*sources):
    return [f"{source}  # refused" for source in sources]


def twice(call, default):
    """Sharing and naming."""
    return [
        f"[{call.replace('@', '')} for _ in range(2)]",
        f"[{call.replace('@', f', {default}=name, reuse=reuse')} for name, reuse in [('a', None), ('a', True)]]",
        f"with tf.variable_scope('o', initializer=half, regularizer=l2(0.3)): y = {call.replace('@', '')}\ny",
    ]


COLLECTIONS = ["variables_collections=['mine']", "outputs_collections='outs'", "trainable=False", "scope='s'"]
AFFINE = [
    *COLLECTIONS,
    "activation_fn=tf.tanh",
    "normalizer_fn=layers.layer_norm, normalizer_params={'scale': False}",
    "weights_initializer=half, biases_initializer=tf.ones_initializer()",
    "weights_regularizer=l2(0.1), biases_regularizer=layers.l1_regularizer(0.2)",
    "biases_initializer=None, activation_fn=None",
    "variables_collections={'weights': ['w'], 'biases': ['b']}",
]
CORE = [
    "activation=tf.tanh, use_bias=False, trainable=False, name='n'",
    "bias_initializer=half, bias_regularizer=l2(0.2), activity_regularizer=l2(0.3)",
]
KERNEL = [*CORE, "kernel_initializer=half, kernel_regularizer=l2(0.1)"]
CONSTRAINED = "kernel_constraint=tf.abs, bias_constraint=tf.square"
STEP = "tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum({}))"
IMAGE, VOLUME, SERIES = "x(2, 6, 5, 4)", "x(2, 4, 5, 4, 2)", "x(3, 5, 4)"
RANKS = {1: SERIES, 2: IMAGE, 3: VOLUME}
NORM = [*COLLECTIONS, "center=False", "activation_fn=tf.tanh", "variables_collections={'beta': ['b']}"]
BATCH_NORM = [
    "is_training=False",
    "is_training=late(True), decay=0.9, scale=True",
    "is_training=late(False)",
    "updates_collections=None, decay=0.5",
    "updates_collections=None, decay=0.5, is_training=late(True)",
    "updates_collections=None, is_training=late(False)",
    "updates_collections='mine'",
    "trainable=False, decay=0.5",
    "fused=False, decay=0.5, scale=True",
    "zero_debias_moving_mean=True, decay=0.5",
    "center=False, epsilon=0.1, activation_fn=tf.tanh, scope='s', outputs_collections='outs'",
    "scale=True, param_initializers={'gamma': half, 'moving_mean': half}, variables_collections=['mine']",
    "scale=True, param_regularizers={'beta': l2(0.1), 'gamma': l2(0.2)}",
    "renorm=True, renorm_decay=0.5, renorm_clipping={'rmax': 1.1, 'rmin': 0.9, 'dmax': 0.1}",
    "adjustment=lambda shape: (tf.fill(shape[-1:], 2.0), tf.ones(shape[-1:]))",
    "batch_weights=tf.constant([1.0, 0.5, 2.0]), decay=0.5",
]
LENGTHS = "sequence_length=late([5, 2, 0])"


def unrolled(cell):
    return f"nn.static_rnn({cell}, tf.unstack(x(3, 2, 4), axis=1), dtype=tf.float32)"


def looped(cell):
    return f"nn.dynamic_rnn({cell}, {SERIES}, dtype=tf.float32, {LENGTHS})"


DECODER = """
table, cell = tf.get_variable('table', [7, 4]), rnn.GRUCell(4)
out = tf.layers.Dense(7, kernel_initializer=half)
state, memory, lengths = x(3, 4), x(3, 5, 6), late([5, 2, 3])
teacher = s2s.TrainingHelper(x(3, 5, 4), lengths)
"""


def decoded(helper="teacher", layer="out", options=""):
    return f"{DECODER}s2s.dynamic_decode(s2s.BasicDecoder(cell, {helper}, state, {layer}){options})"


def attended(mechanism, options=""):
    return (
        f"{DECODER}cell = s2s.AttentionWrapper(cell, {mechanism}{options})\n"
        "state = cell.zero_state(3, tf.float32).clone(cell_state=state)\n"
        "s2s.dynamic_decode(s2s.BasicDecoder(cell, teacher, state, out))"
    )


def searched(options="", attention=None):
    wrap = (
        f"cell = s2s.AttentionWrapper(cell, s2s.LuongAttention(4, s2s.tile_batch({attention}, 2), "
        "s2s.tile_batch(lengths, 2)), alignment_history=True)\n"
        "state = cell.zero_state(6, tf.float32).clone(cell_state=state)\n"
    )
    return (
        f"{DECODER}state = s2s.tile_batch(3 * state, 2)\n{wrap if attention else ''}"
        f"beams = s2s.BeamSearchDecoder(cell, 3 * table, [1, 2, 3], 4, state, 2, out{options})\n"
        "s2s.dynamic_decode(beams, maximum_iterations=6)  # no gradient"
    )


STEPS, SYMBOLS = "[x(2, 4) for _ in range(3)]", "[ids(7, 2) for _ in range(3)]"
FEEDS = [
    "feed_previous=True",
    "feed_previous=late(True)",
    "output_projection=(x(4, 7), x(7)), feed_previous=True",
]
UNROLLED_LOSS = f"[x(2, 7) for _ in range(3)], {SYMBOLS}, [tf.abs(x(2)) for _ in range(3)]"
MODEL = """
with tf.variable_scope('a'): y = layers.fully_connected(x(2, 3), 2, normalizer_fn=layers.batch_norm)
with tf.variable_scope('ab'): y = layers.fully_connected(y, 2, scope='c') + tf.Variable(1.0, name='weights')
y += nn.embedding_lookup(tf.get_variable('table', [5, 2]), [1, 1])
loss, sgd = tf.reduce_sum(tf.sin(y)), tf.train.GradientDescentOptimizer(0.1)
"""
LINEAR = """
y = layers.linear(x(3, 3), 2) + nn.embedding_lookup(tf.get_variable('table', [5, 2]), [1, 1, 3])
loss, sgd = tf.reduce_sum(tf.sin(y)), tf.train.GradientDescentOptimizer(0.1)
"""
HPARAMS = "h = tf.contrib.training.HParams(rate=0.1, n=3, on=True, name='a', sizes=[1, 2], none=None)\n"
TAGS = "x(3, 4, 5), ids(5, 3, 4), late([4, 2, 1])"
TEXTS = "['The cat sat; the CAT ran', \"it's a well-fed XMLCat\", 'the cat the end']"
MNIST = """
import gzip, importlib, tempfile
reader = importlib.import_module(tf.__name__.replace('_core', '') + '.examples.tutorials.mnist.input_data')
with tempfile.TemporaryDirectory() as folder:
    for part, n in [('train', 7), ('t10k', 2)]:
        for kind, shape in [('images-idx3', [n, 2, 2]), ('labels-idx1', [n])]:
            data = np.array([2048 + len(shape), *shape], '>u4').tobytes() + bytes(i % 10 for i in range(np.prod(shape)))
            with gzip.open('%s/%s-%s-ubyte.gz' % (folder, part, kind), 'wb') as file: file.write(data)
    sets = reader.read_data_sets(folder, validation_size=2, seed=3@)
batches = [sets.train.next_batch(3) for _ in range(4)] + [sets.test.next_batch(1, shuffle=False)]
[[tf.constant(a) for a in pair] for pair in batches], sets.train.epochs_completed, sets.validation.num_examples"""


def network(name, options="", size=32):
    module = "vgg" if "vgg" in name else name[:9]
    scope = "vgg_arg_scope" if "vgg" in name else "resnet_arg_scope"
    return (
        f"import importlib\nnet = importlib.import_module(tf.__name__.replace('_core', '') + '.contrib.slim.python.slim.nets.{module}')\n"
        f"with slim.arg_scope(net.{scope}()): y, ends = net.{name}(x(1, {size}, {size}, 3){options})\n"
    )


CASES = {
    "core layers": [
        *vary("tf.layers.dense(x(2, 4), 3@)", *KERNEL),
        *twice("tf.layers.dense(x(2, 4), 3@)", "name"),
        STEP.format(f"tf.layers.dense(x(2, 4), 3, {CONSTRAINED})"),
        f"tf.layers.Dense(3).apply({SERIES})",
        *(
            case
            for n, x in RANKS.items()
            for case in [
                *vary(
                    f"tf.layers.conv{n}d({x}, 3, 2@)", *KERNEL, "strides=2, padding='SAME'", "dilation_rate=2"
                ),
                STEP.format(f"tf.layers.conv{n}d({x}, 3, 2, {CONSTRAINED})"),
                *vary(f"tf.layers.max_pooling{n}d({x}, 3, 2@)", "padding='same', name='n'"),
                *vary(f"tf.layers.average_pooling{n}d({x}, 3, 2@)", "padding='same'"),
            ]
        ),
        f"tf.layers.conv1d({SERIES}, 3, 2, padding='causal')",
        *vary(
            f"tf.layers.conv2d_transpose({IMAGE}, 3, (3, 2)@)",
            *KERNEL,
            "strides=2, padding='same'",
            "strides=3",
        ),
        *vary(f"tf.layers.conv3d_transpose({VOLUME}, 3, 2@)", *KERNEL, "strides=2, padding='same'"),
        "tf.layers.conv2d_transpose(x(2, 3, 3, 2, known=True), 3, 2)",
        *(
            case
            for n in (1, 2)
            for case in vary(
                f"tf.layers.separable_conv{n}d({RANKS[n]}, 3, 2@)",
                *CORE,
                "strides=2, padding='same', depth_multiplier=2",
                "dilation_rate=2",
                "depthwise_initializer=half, pointwise_regularizer=l2(0.1)",
                "pointwise_initializer=half, depthwise_regularizer=l2(0.1)",
            )
        ),
        *(
            case
            for x in ("x(3, 4)", SERIES, IMAGE, VOLUME)
            for case in vary(
                f"tf.layers.batch_normalization({x}, momentum=0.5@)",
                "training=True",
                "training=late(True), center=False, scale=False, epsilon=0.1",
                "training=late(False)",
                "training=True, trainable=False",
                "training=True, fused=False, axis=1",
            )
        ),
        *vary(
            "tf.layers.batch_normalization(x(4, 3, 3, 2), training=True@)",
            "beta_initializer=half, gamma_initializer=half, beta_regularizer=l2(0.1), gamma_regularizer=l2(0.2)",
            "moving_mean_initializer=half, moving_variance_initializer=half, name='n'",
            "renorm=True, renorm_momentum=0.5, renorm_clipping={'rmax': 1.1}",
            "virtual_batch_size=2",
            "adjustment=lambda shape: (tf.fill(shape[-1:], 2.0), tf.ones(shape[-1:]))",
        ),
        "tf.layers.batch_normalization(1e-3 * x(4, 3, 3, 2), training=True, epsilon=1e-8)",
        *vary(
            f"tf.layers.dropout({SERIES}, 0.4, seed=1@)",
            "training=True",
            "training=late(True), noise_shape=[3, 1, 4]",
        ),
        *vary(f"tf.layers.flatten({IMAGE}@)", "data_format='channels_first'"),
    ],
    "core": [
        "[d.value for d in x(2, 3).shape], x(2, 3).get_shape()[1].value, x(2, 3).shape[1] * 2",
        "nn.conv2d_transpose(x(2, 3, 3, 4), x(2, 2, 5, 4, known=True), [2, 6, 6, 5], [1, 2, 2, 1])",
        "nn.conv2d_transpose(x(2, 3, 3, 4), x(2, 2, 5, 4, known=True), output_shape=[late(2), 6, 6, 5], strides=2)",
        "nn.conv3d_transpose(x(2, 2, 2, 2, 1), x(2, 2, 2, 3, 1, known=True), [2, 4, 4, 4, 3], [1, 2, 2, 2, 1])",
        "nn.fused_batch_norm(1e-3 * x(2, 3, 3, 2), [1.0, 2.0], [0.0, 1.0], epsilon=1e-9)[0]",
        f"nn.dropout({SERIES}, 0.7, seed=3), nn.dropout({SERIES}, late(0.7), seed=3)",
        "tf.cond(late(True), lambda: tf.layers.dense(tf.ones([2, 3]), 2), lambda: tf.ones([2, 2]))",
        "v = tf.Variable([1.0, 2.0])\ntf.scatter_update(v, [0], [3.0]).op, tf.assign_add(tf.Variable(1), 2).op",
        "tf.get_variable('v', [6, 2], partitioner=tf.fixed_size_partitioner(2)).as_tensor()",
        "tf.__version__, tf.VERSION, tf.estimator.ModeKeys.PREDICT, tf.contrib.learn.ModeKeys.INFER",
        "isinstance(tf.Variable(1, use_resource=True), tf.Variable), tf.contrib.framework.nest.is_sequence([])",
        "[tf.get_variable(n, [], initializer=half, regularizer=lambda w: w * len(n)) for n in ('a', 'bcd')]",
        "tf.compat.v1.layers.dense(x(2, 3), 2)",
        f"tf.losses.softmax_cross_entropy(nn.softmax(x(2, 3)), x(2, 3)), tf.image.resize_images({IMAGE}, [3, 8])",
        *(
            f"{LINEAR}tf.train.{name}Optimizer(0.1{extra}).minimize(loss, tf.train.get_or_create_global_step())"
            for name, extra in [
                ("Adam", ""),
                ("RMSProp", ""),
                ("Adagrad", ""),
                ("Adadelta", ""),
                ("Momentum", ", 0.9"),
            ]
        ),
        f"{LINEAR}tf.train.ExponentialMovingAverage(0.5, zero_debias=True).apply([loss, *tf.trainable_variables()])",
    ],
    "keras": [
        f"tf.keras.layers.{layer}"
        for layer in [
            "Dense(3, kernel_initializer='he_normal', kernel_regularizer='l2')(x(2, 4))",
            "Dense(3, kernel_initializer='random_uniform', bias_initializer='truncated_normal')(x(2, 4))",
            "Dense(3, kernel_initializer='normal')(tf.layers.dense(x(2, 4), 2))",
            f"Conv2D(3, 2, activation='relu')({IMAGE})",
            f"Conv2DTranspose(3, 2, strides=2)({IMAGE})",
            f"DepthwiseConv2D(2)({IMAGE})",
            f"BatchNormalization()({IMAGE}, training=True)",
            f"BatchNormalization(trainable=False)({IMAGE}, training=True)",
            f"LayerNormalization()({SERIES})",
            "Embedding(7, 3)(ids(7, 2, 4))",
            f"PReLU()({SERIES})",
            f"LSTM(3)({SERIES})",
            f"GRU(3, return_sequences=True)({SERIES})",
            f"Bidirectional(tf.keras.layers.SimpleRNN(3))({SERIES})",
            f"TimeDistributed(tf.keras.layers.Dense(3))({SERIES})",
            f"RNN([tf.keras.layers.GRUCell(3), tf.keras.layers.GRUCell(2)])({SERIES})",
            "ConvLSTM2D(2, 2)(x(2, 2, 3, 3, 2))",
            f"Activation('hard_sigmoid')({SERIES})",
        ]
    ]
    + ["tf.keras.Sequential([tf.keras.layers.Dense(3), tf.keras.layers.Dense(2)])(x(2, 4))"],
    "keras programs": [
        "k = tf.keras\nmodel = k.Sequential([k.layers.Dense(4, input_shape=[3]), k.layers.BatchNormalization(), "
        "k.layers.Dense(2, 'softmax')])\n"
        "model.set_weights([np.cos(np.arange(w.size)).reshape(w.shape) ** 2 for w in model.get_weights()])\n"
        f"model.compile({optimizer}, 'sparse_categorical_crossentropy', ['acc'])\n"
        "data = np.sin(np.arange(24.0)).reshape(8, 3)\n"
        "history = model.fit(data, np.arange(8) % 2, 4, 2, 0, shuffle=False).history\n"
        "history = {key: tf.constant(np.float32(value)) for key, value in history.items()}\n"
        "history, tf.constant(model.predict_proba(data)), model.predict_classes(data).tolist()  # no gradient"
        for optimizer in ("'adam'", "k.optimizers.SGD(lr=0.1, decay=0.1)", "tf.train.RMSPropOptimizer(0.1)")
    ],
    "affine": [
        *vary("layers.fully_connected(x(2, 4), 3@)", *AFFINE, "weights_initializer=None"),
        *twice("layers.fully_connected(x(2, 4), 3@)", "scope"),
        f"layers.fully_connected({SERIES}, 3), layers.fully_connected(x(2, 3, dtype='float64'), 2)",
        "[f(x(2, 4), 3) for f in (layers.linear, layers.relu, layers.relu6, layers.elu)]",
        *vary(
            f"layers.conv2d({IMAGE}, 3, 2@)",
            *AFFINE,
            "stride=[2, 1], padding='VALID'",
            "rate=2",
            "padding='valid'",
        ),
        *twice(f"layers.conv2d({IMAGE}, 3, [1, 2]@)", "scope"),
        *vary(f"layers.conv1d({SERIES}, 3, 2@)", "stride=2", "rate=2, padding='VALID'"),
        *vary(f"layers.conv3d({VOLUME}, 3, 2@)", "stride=[1, 2, 1]", "rate=2"),
        *(f"layers.convolution({x}, 3, 2)" for x in RANKS.values()),
        *vary(
            f"layers.conv2d_transpose({IMAGE}, 3, [3, 2]@)", *AFFINE, "stride=2", "stride=3, padding='VALID'"
        ),
        *vary(f"layers.conv3d_transpose({VOLUME}, 3, 2@)", "stride=2, padding='VALID'"),
        "layers.conv2d_transpose(x(2, 3, 3, 2, known=True), 3, 2, 2)",
        *(
            case
            for outputs in ("3", "None")
            for case in vary(
                f"layers.separable_conv2d({IMAGE}, {outputs}, 2@)",
                *AFFINE,
                "depth_multiplier=2, stride=2, padding='VALID'",
                "rate=2, pointwise_initializer=half",
            )
        ),
        *vary(f"layers.conv2d_in_plane({IMAGE}, 2@)", *AFFINE, "stride=2, padding='VALID'"),
        *vary(
            f"layers.bias_add({IMAGE}@)",
            *COLLECTIONS,
            "activation_fn=tf.tanh, initializer=half, regularizer=l2(0.1)",
        ),
        f"layers.bias_add({IMAGE}, data_format='NCHW')",
        *refused("layers.conv2d(x(2, 4), 3, 2)", f"layers.conv2d({IMAGE}, 3, 2, data_format='HWNC')"),
        *refused(f"layers.conv2d({IMAGE}, 3, 2, stride=2, rate=2)"),
    ],
    "normalizers": [
        *(
            case
            for x in ("x(3, 4)", SERIES, "x(3, 4, 5, 2)")
            for case in vary(f"layers.batch_norm({x}@)", *BATCH_NORM)
        ),
        *twice(f"layers.batch_norm({IMAGE}@)", "scope"),
        *twice(f"layers.batch_norm({SERIES}@)", "scope"),
        "layers.batch_norm(x(3, 4), data_format='NCHW', fused=False)",
        f"layers.batch_norm({SERIES}, data_format='NCHW', updates_collections=None, scale=True)",
        f"layers.batch_norm({VOLUME}), layers.batch_norm(1e-3 * {IMAGE}, epsilon=1e-8)",
        *vary(
            f"layers.layer_norm({SERIES}@)", *NORM, "scale=False", "begin_norm_axis=-1", "begin_params_axis=1"
        ),
        *twice(f"layers.layer_norm({SERIES}@)", "scope"),
        *vary(
            f"layers.instance_norm({IMAGE}@)",
            *NORM,
            "scale=False, epsilon=0.1",
            "param_initializers={'gamma': half}, data_format='NCHW'",
        ),
        *vary(
            f"layers.group_norm({IMAGE}, 2@)",
            *NORM,
            "scale=False, epsilon=0.1, mean_close_to_zero=True",
            "param_initializers={'beta': half}, channels_axis=1, reduction_axes=(2, 3)",
            "reduction_axes=[1]",
        ),
        *vary(
            f"layers.gdn({IMAGE}@)",
            "True, 0.2, 0.3, 0.1, activity_regularizer=l2(0.1), name='n'",
            "data_format='channels_first', trainable=False",
        ),
        *vary(f"layers.unit_norm({SERIES}, 1@)", "epsilon=0.1, scope='s'"),
        *refused(f"layers.group_norm({IMAGE}, 3)", f"layers.layer_norm({SERIES}, begin_norm_axis=3)"),
        *refused(
            f"layers.unit_norm({SERIES}, -1)",
            f"layers.batch_norm({SERIES}, renorm=True, updates_collections=None)",
        ),
    ],
    "other layers": [
        *(
            case
            for kind in ("max", "avg")
            for n in (2, 3)
            for case in vary(
                f"layers.{kind}_pool{n}d({RANKS[n]}, 3@)",
                "stride=1, padding='SAME', outputs_collections='outs'",
                "scope='s', outputs_collections='outs'",
            )
        ),
        *vary(
            f"slim.pool({IMAGE}, 2, 'MAX'@)",
            "padding='SAME', stride=2, outputs_collections='outs'",
            "dilation_rate=2",
        ),
        *vary(
            f"layers.dropout({SERIES}, seed=1@)",
            "keep_prob=0.8, noise_shape=[3, 1, 4], outputs_collections='outs'",
            "keep_prob=late(0.8), is_training=late(True), scope='s'",
            "is_training=False",
        ),
        *vary(f"tf.contrib.nn.alpha_dropout({SERIES}, 0.7, seed=1@)", "noise_shape=[1, 5, 4], name='n'"),
        f"tf.contrib.nn.alpha_dropout({SERIES}, late(0.7), seed=1), tf.contrib.nn.alpha_dropout({SERIES}, 1.0)",
        *vary(f"tf.contrib.nn.scaled_softplus({SERIES}, 0.3@)", "clip=0.5"),
        "tf.contrib.nn.sampled_sparse_softmax_loss(x(6, 3), x(6), ids(6, 2, 1), x(2, 3), 2, 6, "
        "(tf.constant([1, 4], tf.int64), tf.ones([2, 1]), tf.ones([2])))",
        *vary(f"layers.flatten({IMAGE}@)", "outputs_collections='outs', scope='s'"),
        *vary(
            "layers.one_hot_encoding(ids(4, 3), 4@)",
            "on_value=0.9, off_value=0.1, outputs_collections='outs'",
        ),
        *vary("layers.dense_to_sparse(ids(3, 2, 4)@)", "eos_token=1"),
        f"y = layers.softmax({SERIES}, 'Predictions')\ny, y.name",
        *vary(
            f"layers.spatial_softmax({IMAGE}@)",
            "temperature=2.0, name='n', trainable=False",
            "data_format='NCHW'",
        ),
        f"layers.maxout({IMAGE}, 2), layers.maxout({IMAGE}, 3, axis=1)",
        *vary(f"layers.images_to_sequence({IMAGE}@)", "data_format='NCHW', outputs_collections='outs'"),
        *vary("layers.sequence_to_images(x(3, 4, 2, known=True), 2@)", "output_data_format='channels_first'"),
        *(
            f"tf.contrib.image.{call}  # no gradient"
            for call in [
                f"rotate({IMAGE}, [0.3, 2.0], 'BILINEAR')",
                "rotate(x(5, 4, known=True), 0.4)",
                "translate(x(5, 4, 2, known=True), [1, -2])",
                f"transform({IMAGE}, [1, 0.2, 0, 0.1, 1, 0, 0, 0.01], 'BILINEAR', [3, 3])",
            ]
        ),
        f"layers.scale_gradient({SERIES}, 0.25)",
        *vary(
            "layers.embed_sequence(ids(7, 2, 4), 7, 3@)", "unique=True, initializer=half, regularizer=l2(0.1)"
        ),
        *twice("layers.embed_sequence(ids(7, 2, 4), 7, 3@)", "scope"),
        *vary("layers.bow_encoder(ids(3, 2, 4), 7, 3@)", "sparse_lookup=False, trainable=False, scope='s'"),
        *vary(f"layers.repeat({IMAGE}, 2, layers.conv2d, 3, 2@)", "scope='s', activation_fn=None"),
        f"layers.repeat(x(2, 3), 2, layers.linear, 3), layers.repeat({IMAGE}, 1, layers.conv2d_transpose, 2, 2)",
        f"layers.repeat({IMAGE}, 2, layers.max_pool2d, 1, outputs_collections='outs')",
        *vary("layers.stack(x(2, 3), layers.fully_connected, [4, 2]@)", "scope='s'"),
        f"layers.stack({IMAGE}, layers.separable_conv2d, [(3, 2, 1), (2, [1, 2], 2)])",
        f"[y.op.name for y in (layers.conv2d({IMAGE}, 3, 2), layers.linear(x(2, 3), 2), layers.max_pool2d({IMAGE}, 2),"
        f" layers.avg_pool2d({IMAGE}, 2), layers.flatten({IMAGE}), layers.batch_norm({IMAGE}))]",
        *refused(
            f"layers.maxout({IMAGE}, 3)",
            "layers.embed_sequence(ids(7, 2))",
            "tf.contrib.nn.alpha_dropout(x(2), 0.0)",
        ),
    ],
    "framework": [
        "[r(x(2, 3)) for r in (l2(0.1), layers.l1_regularizer(0.1), layers.l1_l2_regularizer(0.1, 0.2), l2(late(0.1)))]",
        "[r(x(2, 3)) for r in (l2(0.0), layers.l1_l2_regularizer(0.0, 0.2), layers.l1_l2_regularizer(0.0, 0.0))]",
        "layers.sum_regularizer([l2(0.1), None, l2(0.0)])(x(2)), layers.sum_regularizer([None])",
        f"{MODEL}layers.apply_regularization(l2(0.1), tf.trainable_variables())",
        *refused("l2(1)", "l2(-0.1)", "layers.apply_regularization(l2(0.1))"),
        *(
            f"{MODEL}{query}"
            for query in [
                "slim.get_variables('a'), slim.get_variables('a/'), slim.get_variables('a', 'weights')",
                "slim.get_model_variables(), slim.get_trainable_variables('ab'), slim.get_local_variables()",
                "slim.get_variables_by_name('weights'), slim.get_variables_by_suffix('mean', 'a')",
                "slim.get_variables_to_restore(exclude=['ab']), slim.get_variables_to_restore(['a'], ['a/.*/Batch'])",
                "slim.get_unique_variable('ab/c/biases'), slim.get_variable_full_name(tf.global_variables()[0])",
                "slim.filter_variables(tf.global_variables(), ['weights'], ['^ab']), "
                "slim.filter_variables(tf.global_variables(), ['weights'], reg_search=False)",
                "slim.model_analyzer.analyze_vars(tf.trainable_variables())",
                "slim.add_model_variable(tf.global_variables()[-1]), slim.get_or_create_global_step()",
                "op, feed = slim.assign_from_values({'table:0': np.arange(10.0)})\nlen(feed), op.type",
                "[s.op.name for s in slim.summarize_variables('ab') + [layers.summarize_activation(nn.relu6(y))]]",
            ]
        ),
        *refused(f"{MODEL}slim.get_unique_variable('a')", f"{MODEL}slim.get_variables_to_restore('a')"),
        *vary(
            "slim.variable('v', [2]@)", "collections=['mine', 'variables'], trainable=False, device='/cpu:0'"
        ),
        *vary(
            "slim.model_variable('v', [2]@)", "initializer=half, regularizer=l2(0.1), collections=['mine']"
        ),
        "slim.local_variable([1, 2], name='a'), slim.global_variable(0.5)",
        "choose = slim.VariableDeviceChooser(2)\n[choose(None) for _ in range(3)], slim.VariableDeviceChooser()(None)",
        "with slim.arg_scope([slim.model_variable], trainable=False): y = layers.linear(x(2, 3), 2)\ny",
        "with slim.arg_scope([slim.conv2d], padding='VALID', stride=2) as outer:\n"
        f"    with slim.arg_scope([slim.conv2d], stride=1): a = slim.conv2d({IMAGE}, 2, 2)\n"
        f"with slim.arg_scope(outer): b = slim.conv2d({IMAGE}, 2, 2, padding='SAME')\n"
        "a, b, list(outer.values()), slim.has_arg_scope(slim.conv2d), slim.has_arg_scope(len)",
        "f = slim.add_arg_scope(lambda a, b=1, c=2: a + b + c)\nwith slim.arg_scope([f], b=5): y = f(0)\n"
        "y, f(0), slim.arg_scoped_arguments(f)",
        *refused(
            "slim.arg_scope([len]).__enter__()",
            "slim.arg_scope(len).__enter__()",
            "slim.arg_scope({}, a=1).__enter__()",
        ),
        "with slim.arg_scope([slim.fully_connected], outputs_collections='ends'):\n"
        "    slim.stack(x(2, 3), slim.fully_connected, [3, 2], scope='s')\nslim.utils.convert_collection_to_dict('ends')",
        *(
            f"{HPARAMS}{call}\nh.to_json(sort_keys=True), repr(h), 'n' in h, h.get('m', 4)"
            for call in [
                "h.parse('rate=1e-3,n=4, on=false,name=b c,sizes=[3, 4 5]')",
                "h.parse('on=1,rate=2').parse('')",
                'h.parse_json(\'{"rate": 1, "sizes": [7], "none": "x"}\')',
                "h.override_from_dict({'n': np.int64(2)}).del_hparam('on')",
                "h.add_hparam('more', (0.5, 1.0))",
            ]
        ),
        *refused(
            *(
                f"{HPARAMS}h.{call}"
                for call in [
                    *(
                        f"parse('{text}')"
                        for text in ["n=0.5", "m=1", "n=1,n=2", "n", "sizes=3", "n=[3]", "on=yes"]
                    ),
                    *(
                        f"set_hparam({pair})"
                        for pair in ["'n', 0.5", "'on', 1", "'name', 1", "'rate', '1'", "'m', 1"]
                    ),
                    "add_hparam('n', 1)",
                    "get('n', 'x')",
                ]
            )
        ),
        "tf.contrib.training.parse_values('a[1]=2,a[0]=3,b=4', {'a': int}, ignore_unknown=True)",
        *(
            f"words = tf.contrib.learn.preprocessing.VocabularyProcessor(5, {least})\n"
            f"rows = np.array(list(words.fit_transform({TEXTS})))\n"
            "rows.tolist(), list(words.reverse(rows)), len(words.vocabulary_), next(words.transform(['new cat'])).tolist()"
            for least in (0, 1)
        ),
    ],
    "training": [
        *vary(MNIST, "one_hot=True, dtype=tf.uint8, reshape=False"),
        *vary(
            f"{MODEL}layers.optimize_loss(loss, tf.train.create_global_step(), 0.1, 'Momentum'@).op",
            "clip_gradients=0.5, gradient_multipliers={'table:0': 2.0}, name='n', increment_global_step=False",
            "learning_rate_decay_fn=lambda rate, step: rate / 2, summaries=layers.OPTIMIZER_SUMMARIES",
            "variables=tf.trainable_variables()[:1], update_ops=[], gradient_noise_scale=0.0",
        ),
        f"{MODEL}layers.optimize_loss(loss, None, None, sgd).op",
        *vary(
            f"{MODEL}slim.learning.create_train_op(loss, sgd@).op",
            "clip_gradient_norm=0.2, gradient_multipliers={'table': 2.0}, summarize_gradients=True",
            "global_step=None, variables_to_train=tf.trainable_variables()[:1], check_numerics=False",
        ),
        f"{MODEL}t = tf.contrib.training\nt.create_train_op(loss, sgd, transform_grads_fn=t.clip_gradient_norms_fn(0.1)).op",
        *(
            f"tf.get_variable_scope().set_use_resource({resource}){LINEAR}tf.contrib.opt.{optimizer}"
            for resource in (False, True)
            for optimizer in [
                "LazyAdamOptimizer(0.1).minimize(loss)",
                "AdamWOptimizer(0.1).apply_gradients(sgd.compute_gradients(tf.reduce_sum(y)), "
                "decay_var_list=tf.trainable_variables()[:1])",
                "AdamWOptimizer(0.1, 0.05).minimize(tf.reduce_sum(y))",
                "MomentumWOptimizer(0.1, 0.05, 0.9).minimize(tf.reduce_sum(y), decay_var_list=tf.trainable_variables()[:1])",
            ]
        ),
        f"{LINEAR}tf.contrib.opt.NadamOptimizer(0.1).minimize(loss)",
        *(
            f"slim.losses.{loss}, slim.losses.get_total_loss()"
            for weights in ("1.0", "late([1.0, 0.0, 2.0])")
            for loss in [
                f"absolute_difference(x(3, 2), x(3, 2), {weights})",
                f"mean_squared_error(x(3, 2), x(3, 2), {weights})",
                f"log_loss(tf.sigmoid(x(3, 2)), tf.sigmoid(x(3, 2)), {weights})",
                f"cosine_distance(x(3, 2), x(3, 2), 1, {weights})",
                f"sigmoid_cross_entropy(x(3, 2), tf.sigmoid(x(3, 2)), {weights}, 0.1)",
                f"softmax_cross_entropy(x(3, 4), tf.one_hot(ids(4, 3), 4), {weights}, 0.1)",
                f"sparse_softmax_cross_entropy(x(3, 4), ids(4, 3, 1), {weights})",
            ]
        ),
        "slim.losses.hinge_loss(x(3, 2), tf.one_hot(ids(2, 3), 2))",
        *vary("slim.metrics.accuracy(ids(2, 6), ids(2, 6)@)", "weights=tf.abs(x(6))"),
        *(
            f"slim.metrics.streaming_{metric}[1].op"
            for metric in [
                *(f"{name}(ids(2, 9), ids(2, 9))" for name in ("accuracy", "precision", "recall")),
                *(
                    f"{a}_{b}(ids(2, 9), ids(2, 9))"
                    for a in ("true", "false")
                    for b in ("positives", "negatives")
                ),
                *(
                    f"{name}_error(x(4), x(4))"
                    for name in ("mean_absolute", "mean_squared", "root_mean_squared")
                ),
                "mean(x(4))",
                "auc(tf.sigmoid(x(9)), ids(2, 9))",
                "mean_iou(ids(3, 9), ids(3, 9), 3)",
                "sparse_recall_at_k(x(4, 5), tf.cast(ids(5, 4), tf.int64), 2)",
            ]
        ),
        "slim.metrics.aggregate_metric_map({'a': (1, 2), 'b': (3, 4)})",
        "d = tf.contrib.distributions\np, q = (d.MultivariateNormalDiag(x(2, 3), tf.exp(x(2, 3))) for _ in 'pq')\n"
        "p.log_prob(x(2, 3)), p.entropy(), p.mean(), p.stddev(), d.kl_divergence(p, q), d.Normal(0.0, 2.0).prob(x(2))",
        *vary(f"tf.contrib.crf.crf_log_likelihood({TAGS}@)", "x(5, 5, known=True)"),
        "tf.contrib.crf.crf_log_likelihood(x(2, 1, 3), ids(3, 2, 1), late([1, 0]))  # no gradient",
        "tf.contrib.crf.crf_decode(x(3, 4, 5), x(5, 5, known=True), late([4, 2, 1]))  # no gradient",
        "tf.contrib.crf.viterbi_decode(np.arange(12).reshape(4, 3) * 7 % 5, np.arange(9).reshape(3, 3) * 5 % 4)",
        "t = tf.contrib.lookup\nt.index_table_from_tensor(mapping=['a', 'b']).lookup(tf.constant(['b', 'c']))",
        "d = tf.data.Dataset.range(5).apply(tf.contrib.data.batch_and_drop_remainder(2))\n"
        "d.apply(tf.contrib.data.map_and_batch(tf.square, 2)).make_one_shot_iterator().get_next()",
        "tf.abs(tf.contrib.signal.stft(x(2, 16), 8, 4, pad_end=True))",
    ],
    "cells": [
        *(
            run(f"rnn.{cell}")
            for run in (unrolled, looped)
            for cell in [
                *(
                    f"{name}(3)"
                    for name in ("BasicRNNCell", "BasicLSTMCell", "GRUCell", "LSTMCell", "NASCell")
                ),
                *(
                    f"{name}(3)"
                    for name in ("LayerNormBasicLSTMCell", "LSTMBlockCell", "UGRNNCell", "SRUCell")
                ),
                *(f"{name}(3)" for name in ("GRUBlockCell", "GRUBlockCellV2", "IndRNNCell")),
                "MultiRNNCell([rnn.GRUCell(3), rnn.LayerNormBasicLSTMCell(2)])",
                "OutputProjectionWrapper(rnn.GRUCell(3), 2)",
                "InputProjectionWrapper(rnn.GRUCell(3), 2)",
                "ResidualWrapper(rnn.GRUCell(4))",
                "HighwayWrapper(rnn.GRUCell(4))",
                "AttentionCellWrapper(rnn.BasicLSTMCell(3), 2)",
            ]
        ),
        *(
            looped(f"rnn.{cell}")
            for cell in [
                "BasicLSTMCell(3, 0.5, False, tf.sigmoid, name='n')",
                "GRUCell(3, tf.sigmoid, kernel_initializer=half, bias_initializer=half)",
                "LSTMCell(3, True, 0.3, half, 2, 0.2, forget_bias=0.0, activation=nn.relu)",
                "LSTMBlockCell(3, 0.5, use_peephole=True, name='n')",
                "LayerNormBasicLSTMCell(3, 0.5, activation=nn.relu, norm_gain=2.0, norm_shift=0.5)",
                "LayerNormBasicLSTMCell(3, layer_norm=False)",
                "LayerNormBasicLSTMCell(3, dropout_keep_prob=late(1.0))",
                "NASCell(3, 2, True)",
                "CoupledInputForgetGateLSTMCell(3)",
                "CoupledInputForgetGateLSTMCell(3, True, half, 2, 0.1, forget_bias=0.5, activation=nn.relu)",
                "UGRNNCell(3, half, 0.5, nn.relu)",
                "OutputProjectionWrapper(rnn.BasicLSTMCell(3), 2, tf.tanh)",
                "InputProjectionWrapper(rnn.GRUCell(3), 2, tf.tanh)",
                "HighwayWrapper(rnn.GRUCell(4), False, 0.5)",
                "AttentionCellWrapper(rnn.GRUCell(3), 2, 4, 5, 6, False)",
                "DeviceWrapper(rnn.GRUCell(3), '/cpu:0')",
                "DropoutWrapper(rnn.GRUCell(3), 0.8, 0.7, 0.9, True, 4, tf.float32, seed=1)",
            ]
        ),
        unrolled("rnn.LayerNormBasicLSTMCell(3, dropout_keep_prob=0.6, dropout_prob_seed=1)"),
        unrolled("rnn.DropoutWrapper(rnn.BasicLSTMCell(3), 0.8, 0.7, 0.9, seed=1)"),
        unrolled("rnn.LSTMBlockCell(3, cell_clip=0.1)"),
        *vary(
            f"nn.static_rnn(rnn.EmbeddingWrapper(rnn.GRUCell(3), 7, 2@), {SYMBOLS}, dtype=tf.float32)", "half"
        ),
        *vary(
            "nn.dynamic_rnn(rnn.Conv2DLSTMCell(input_shape=[3, 3, 2], output_channels=3, kernel_shape=[2, 2]@), "
            "x(2, 2, 3, 3, 2), dtype=tf.float32)",
            "use_bias=False, forget_bias=0.0, name='n'",
        ),
        "nn.dynamic_rnn(rnn.ConvLSTMCell(1, [3, 2], 3, [2]), x(2, 2, 3, 2), dtype=tf.float32)",
        *vary(
            "rnn.LSTMBlockFusedCell(3)(x(5, 3, 4, known=True), dtype=tf.float32@)",
            "sequence_length=late([5, 2, 1])",
            "scope='s'",
        ),
        "rnn.TimeReversedFusedRNN(rnn.FusedRNNCellAdaptor(rnn.GRUCell(3), True))(x(5, 3, 4), None, tf.float32, [5, 2, 1])",
        f"rnn.FusedRNNCellAdaptor(rnn.GRUCell(3))({STEPS}, dtype=tf.float32)",
        f"rnn.static_bidirectional_rnn(rnn.GRUCell(2), rnn.BasicLSTMCell(3), {STEPS}, dtype=tf.float32)",
        *(
            f"rnn.stack_bidirectional_{kind}(*[[rnn.GRUCell(2), rnn.GRUCell(3)] for _ in 'fb'], {rest})"
            for kind, rest in [
                ("rnn", f"{STEPS}, [x(2, 2), x(2, 3)], dtype=tf.float32"),
                ("dynamic_rnn", f"{SERIES}, dtype=tf.float32, {LENGTHS}, scope='s'"),
            ]
        ),
        "class Own(rnn.RNNCell):\n    state_size = output_size = 3\n"
        "    def call(self, inputs, state):\n        y = layers.fully_connected(tf.concat([inputs, state], 1), 3)\n"
        f"        return y, y\n{looped('Own()')}",
        "class Old(rnn.RNNCell):\n    state_size = output_size = 3\n    def __init__(self): self.size = 3\n"
        "    def __call__(self, inputs, state, scope=None):\n"
        "        return (tf.layers.dense(inputs, self.size) + state,) * 2\n"
        f"{looped('rnn.MultiRNNCell([rnn.DropoutWrapper(Old()), Old()])')}",
        looped("tf.keras.layers.LSTMCell(3, recurrent_initializer='ones')"),
    ],
    "seq2seq": [
        *(decoded(options=options) for options in ("", ", True, True, scope='s'", ", maximum_iterations=2")),
        decoded("s2s.TrainingHelper(x(5, 3, 4), lengths, time_major=True)", "None"),
        *(
            decoded(f"s2s.{helper}", layer, ", maximum_iterations=4, parallel_iterations=1")
            for helper, layer in [
                ("GreedyEmbeddingHelper(table, [1, 2, 3], 4)", "out"),
                ("SampleEmbeddingHelper(lambda i: tf.gather(table, i), [1, 2, 3], 4, 0.5, seed=1)", "out"),
                ("ScheduledEmbeddingTrainingHelper(x(3, 5, 4), lengths, table, 0.5, False, 1, 2)", "out"),
                ("ScheduledOutputTrainingHelper(x(3, 5, 4), lengths, 0.5, seed=1)", "None"),
                (
                    "ScheduledOutputTrainingHelper(x(3, 5, 4), lengths, 0.5, False, 1, tf.sin, x(3, 5, 2))",
                    "None",
                ),
                (
                    "InferenceHelper(tf.sin, [4], tf.float32, x(3, 4), lambda y: y[:, 0] > 0.2, tf.cos)",
                    "None",
                ),
                ("CustomHelper(teacher.initialize, teacher.sample, teacher.next_inputs)", "out"),
            ]
        ),
        *(
            attended(f"s2s.{mechanism}")
            for mechanism in [
                *vary(
                    "LuongAttention(4, memory@)",
                    "lengths, True",
                    "lengths, False, tf.sigmoid, -1.0, name='n'",
                ),
                *vary(
                    "BahdanauAttention(3, memory@)",
                    "lengths, True",
                    "custom_key_value_fn=lambda k, v: (k, k)",
                ),
                *vary(
                    "BahdanauMonotonicAttention(3, memory@)",
                    "lengths, True, score_bias_init=0.5, mode='recursive'",
                ),
                *vary("LuongMonotonicAttention(4, memory@)", "lengths, True, mode='hard'"),
            ]
        ),
        *(
            attended("s2s.BahdanauAttention(3, memory)", f", {options}")
            for options in [
                "2, True",
                "output_attention=False, cell_input_fn=lambda inputs, attention: inputs, name='n'",
                "attention_layer=tf.layers.Dense(3), initial_cell_state=state",
            ]
        ),
        attended("[s2s.LuongAttention(4, memory), s2s.BahdanauAttention(2, memory)]", ", [2, 3], True"),
        searched(),
        searched(", 0.8"),
        searched(attention="tf.placeholder_with_default(memory, [None, None, 6])"),
        searched(", 0.5, 0.3, False", attention="memory"),
        "s2s.gather_tree(ids(5, 4, 2, 3), ids(3, 4, 2, 3), [4, 2], 0), s2s.hardmax(x(2, 3))",
        *vary(
            "s2s.sequence_loss(x(3, 4, 5), ids(5, 3, 4), nn.relu(x(3, 4))@)",
            "False",
            "True, False",
            "False, False",
            "False, False, True",
            "False, False, False, True",
            "False, False, True, True",
            "softmax_loss_function=lambda labels, logits: logits[:, 0]",
        ),
        *refused("s2s.sequence_loss(x(3, 4), ids(5, 3, 4), x(3, 4))"),
    ],
    "legacy seq2seq": [
        *vary(f"legacy.rnn_decoder({STEPS}, x(2, 4), rnn.GRUCell(4)@)", "lambda last, i: last * i, 's'"),
        *vary(
            f"legacy.attention_decoder({STEPS}, x(2, 4), x(2, 5, 3), rnn.GRUCell(4)@)",
            "4, 2, lambda last, i: last, initial_state_attention=True",
        ),
        *vary(
            f"legacy.embedding_rnn_decoder({SYMBOLS}, x(2, 4), rnn.GRUCell(4), 7, 3@)",
            "feed_previous=True, update_embedding_for_previous=False",
        ),
        *vary(
            f"legacy.embedding_attention_decoder({SYMBOLS}, x(2, 4), x(2, 5, 3), rnn.GRUCell(4), 7, 3@)",
            "2, 7, None, True",
        ),
        f"legacy.basic_rnn_seq2seq({STEPS}, {STEPS}, rnn.BasicLSTMCell(4))",
        f"legacy.tied_rnn_seq2seq({STEPS}, {STEPS}, rnn.GRUCell(4))",
        *vary(f"legacy.embedding_rnn_seq2seq({SYMBOLS}, {SYMBOLS}, rnn.GRUCell(4), 7, 7, 3@)", *FEEDS),
        *vary(f"legacy.embedding_tied_rnn_seq2seq({SYMBOLS}, {SYMBOLS}, rnn.GRUCell(4), 7, 3@)", *FEEDS),
        *vary(
            f"legacy.embedding_attention_seq2seq({SYMBOLS}, {SYMBOLS}, rnn.MultiRNNCell([rnn.BasicLSTMCell(4)]), 7, 7, 3@)",
            *FEEDS,
            "num_heads=2, initial_state_attention=True",
        ),
        f"legacy.one2many_rnn_seq2seq({SYMBOLS}, {{'a': {SYMBOLS}}}, rnn.GRUCell(4), {{'a': rnn.GRUCell(4)}}, 7, {{'a': 7}}, 3, True)",
        *vary(
            f"legacy.sequence_loss_by_example({UNROLLED_LOSS}@)", "False, lambda labels, logits: logits[:, 0]"
        ),
        *vary(f"legacy.sequence_loss({UNROLLED_LOSS}@)", "False, False"),
        *vary(
            f"legacy.model_with_buckets({SYMBOLS}, {SYMBOLS}, {SYMBOLS}, [tf.ones([2])] * 3, "
            "[(1, 2), (3, 3)], lambda a, b: legacy.embedding_rnn_seq2seq(a, b, rnn.GRUCell(4), 7, 7, 3)@)",
            "per_example_loss=True",
        ),
    ],
    "networks": [
        network(name, f", [net.{name}_block(n, 2, 2, 2) for n in 'ab']{options}", 16) + "y, ends"
        for name in ("resnet_v1", "resnet_v2")
        for options in (", 3", ", None, False, False, 4")
    ]
    + [
        # These are too large to run here, so they are built and then emptied of their variables.
        network(name, ", 5", 224)
        + "sizes = [f'{v.op.name}{v.shape.as_list()}' for v in tf.global_variables()]\n"
        + "[tf.get_default_graph().clear_collection(key) for key in tf.get_default_graph().collections]\n"
        + "import zlib\nzlib.crc32(str([sizes, [(k, v.shape.as_list()) for k, v in ends.items()]]).encode())"
        for name in ("vgg_a", "vgg_16", "vgg_19", "resnet_v1_50", "resnet_v2_50")
    ],
}
