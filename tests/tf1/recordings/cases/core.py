"""tf.layers, tf.keras and the core names whose behaviour moved."""

from .common import IMAGE, LINEAR, RANKS, SERIES, VOLUME, refused, twice, vary

CORE = [
    "activation=tf.tanh, use_bias=False, trainable=False, name='n'",
    "bias_initializer=half, bias_regularizer=l2(0.2), activity_regularizer=l2(0.3)",
]
KERNEL = [*CORE, "kernel_initializer=half, kernel_regularizer=l2(0.1)"]
CONSTRAINED = "kernel_constraint=tf.abs, bias_constraint=tf.square"
PICTURE = "np.sin(np.arange(60.0)).reshape(4, 5, 3)"
STEP = "tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum({}))"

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
            "beta_initializer=half, gamma_initializer=half, beta_regularizer=l2(0.1), "
            "gamma_regularizer=l2(0.2)",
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
        "nn.conv2d_transpose(x(2, 3, 3, 4), x(2, 2, 5, 4, known=True), output_shape=[late(2), 6, 6, "
        "5], strides=2)",
        "nn.conv3d_transpose(x(2, 2, 2, 2, 1), x(2, 2, 2, 3, 1, known=True), [2, 4, 4, 4, 3], [1, 2, "
        "2, 2, 1])",
        "nn.fused_batch_norm(1e-3 * x(2, 3, 3, 2), [1.0, 2.0], [0.0, 1.0], epsilon=1e-9)[0]",
        f"nn.dropout({SERIES}, 0.7, seed=3), nn.dropout({SERIES}, late(0.7), seed=3)",
        "tf.cond(late(True), lambda: tf.layers.dense(tf.ones([2, 3]), 2), lambda: tf.ones([2, 2]))",
        "v = tf.Variable([1.0, 2.0])\ntf.scatter_update(v, [0], [3.0]).op, "
        "tf.assign_add(tf.Variable(1), 2).op",
        "tf.get_variable('v', [6, 2], partitioner=tf.fixed_size_partitioner(2)).as_tensor()",
        "tf.__version__, tf.VERSION, tf.estimator.ModeKeys.PREDICT, tf.contrib.learn.ModeKeys.INFER",
        "isinstance(tf.Variable(1, use_resource=True), tf.Variable), "
        "tf.contrib.framework.nest.is_sequence([])",
        "[tf.get_variable(n, [], initializer=half, regularizer=lambda w: w * len(n)) for n in ('a', 'bcd')]",
        "tf.compat.v1.layers.dense(x(2, 3), 2)",
        "tf.losses.softmax_cross_entropy(nn.softmax(x(2, 3)), x(2, 3)), "
        f"tf.image.resize_images({IMAGE}, [3, 8])",
        *(
            f"{LINEAR}tf.train.{name}Optimizer(0.1{extra}).minimize(loss, "
            "tf.train.get_or_create_global_step())"
            for name, extra in [
                ("Adam", ""),
                ("RMSProp", ""),
                ("Adagrad", ""),
                ("Adadelta", ""),
                ("Momentum", ", 0.9"),
            ]
        ),
        f"{LINEAR}tf.train.ExponentialMovingAverage(0.5, zero_debias=True).apply([loss, "
        "*tf.trainable_variables()])",
    ],
    "drift": [
        *refused(
            "nn.sigmoid_cross_entropy_with_logits(x(2, 3), x(2, 3))",
            "nn.softmax_cross_entropy_with_logits(x(2, 3), x(2, 3))",
            "slim.nn.sparse_softmax_cross_entropy_with_logits(ids(3, 2), x(2, 3))",
        ),
        "nn.sigmoid_cross_entropy_with_logits(logits=x(2, 3), labels=x(2, 3))",
        "framework.remove_squeezable_dimensions(predictions=x(2, 3, 1), labels=x(2, 3))",
        "nn.atrous_conv2d_transpose(x(2, 4, 4, 3), x(2, 2, 5, 3, known=True), [2, 4, 4, 5], 2, 'SAME')",
        "nn.conv1d_transpose(x(2, 4, 3), x(2, 5, 3, known=True), [2, 8, 5], 2)",
        "tf.get_variable('v', [4 / 2, np.ceil(np.float32(2.5))]), tf.placeholder('float', [4 / 2]).shape",
        f"k = tf.keras\n[f({SERIES}, {SERIES}) for f in (k.losses.cosine_similarity, k.metrics.cosine, "
        "k.losses.CosineSimilarity(), k.losses.get('cosine_similarity'), "
        "k.metrics.get('cosine_similarity'))]",
        *(
            f"tf.keras.backend.batch_dot(x{x}, x{y}, {axes})"
            for x, y, axes in [
                ((2, 3, 4, 5), (2, 3, 5, 2), None),
                ((2, 3, 4, 5), (2, 3, 2, 5), 3),
                ((2, 3, 5, 4), (2, 3, 5, 2), [2, 2]),
                ((2, 3, 5), (2, 3, 4, 5), [2, 3]),
                ((2, 3, 4), (2, 3, 4, 5), [2, 2]),
                ((2, 3, 4), (2, 5, 4), 2),
                ((2, 4), (2, 4, 3), None),
            ]
        ),
        *(
            f"tf.constant(tf.keras.preprocessing.image.{call.format(PICTURE)})"
            for call in [
                "apply_affine_transform({}, theta=20, tx=1)",
                "ImageDataGenerator().apply_transform({}, dict(theta=20, tx=1, shear=5, zx=0.8))",
                "ImageDataGenerator(data_format='channels_first').apply_transform({}, dict(ty=1))",
            ]
        ),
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
        "k = tf.keras\nmodel = k.Sequential([k.layers.Dense(4, input_shape=[3]), "
        "k.layers.BatchNormalization(), "
        "k.layers.Dense(2, 'softmax')])\n"
        "model.set_weights([np.cos(np.arange(w.size)).reshape(w.shape) ** 2 for w in model.get_weights()])\n"
        f"model.compile({optimizer}, 'sparse_categorical_crossentropy', ['acc'])\n"
        "data = np.sin(np.arange(24.0)).reshape(8, 3)\n"
        "history = model.fit(data, np.arange(8) % 2, 4, 2, 0, shuffle=False).history\n"
        "history = {key: tf.constant(np.float32(value)) for key, value in history.items()}\n"
        "history, tf.constant(model.predict_proba(data)), model.predict_classes(data).tolist()  # no gradient"
        for optimizer in ("'adam'", "k.optimizers.SGD(lr=0.1, decay=0.1)", "tf.train.RMSPropOptimizer(0.1)")
    ],
}
