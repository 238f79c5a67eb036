"""contrib.layers, and the networks built from them."""

from .common import IMAGE, RANKS, SERIES, VOLUME, refused, twice, vary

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


def network(name, options="", size=32):
    module = "vgg" if "vgg" in name else name[:9]
    scope = "vgg_arg_scope" if "vgg" in name else "resnet_arg_scope"
    return (
        "import importlib\nnet = importlib.import_module(tf.__name__.replace('_core', "
        f"'') + '.contrib.slim.python.slim.nets.{module}')\n"
        f"with slim.arg_scope(net.{scope}()): y, ends = net.{name}(x(1, {size}, {size}, 3){options})\n"
    )


CASES = {
    "affine": [
        *vary("layers.fully_connected(x(2, 4), 3@)", *AFFINE, "weights_initializer=None"),
        *twice("layers.fully_connected(x(2, 4), 3@)", "scope"),
        f"layers.fully_connected({SERIES}, 3), layers.fully_connected(x(2, 3, dtype='float64'), 2)",
        *vary(
            f"layers.legacy_fully_connected({SERIES}, 3@)",
            "tf.tanh, half, half, 'n', ['w'], ['b'], ['outs'], False, l2(0.1), l2(0.2)",
            "bias_init=None",
        ),
        *vary(
            f"layers.conv2d({IMAGE}, 3, 2@)",
            "weights_regularizer=l2(0.0)",
            "weights_initializer='he_normal', weights_regularizer='l2'",
            "weights_initializer=tf.keras.initializers.he_uniform(), biases_initializer=tf.ones_initializer",
        ),
        *(
            f"{layer}(tf.placeholder_with_default({IMAGE}, [None, None, None, 4]){rest})"
            for layer, rest in [
                ("layers.conv2d", ", 3, 2, rate=2"),
                ("layers.conv2d_transpose", ", 3, 2, 2"),
                ("layers.separable_conv2d", ", None, 2, rate=2"),
                ("layers.batch_norm", ", updates_collections=None"),
                ("layers.instance_norm", ""),
                ("layers.layer_norm", ""),
                ("layers.flatten", ""),
                ("tf.layers.conv2d", ", 3, 2, dilation_rate=2, kernel_regularizer=l2(0.0)"),
                ("tf.layers.conv2d_transpose", ", 3, 2, 2"),
            ]
        ),
        # 1.15 can't run these on a CPU, so only their shapes and variables count.
        *(
            f"layers.{layer}, data_format='{layout}').shape.as_list()"
            for layer, layout in [
                (f"conv1d({SERIES}, 3, 2, 2", "NCW"),
                (f"conv2d({IMAGE}, 3, 2, [2, 1]", "NCHW"),
                (f"conv3d({VOLUME}, 3, 2, 2", "NCDHW"),
                (f"conv2d_transpose({IMAGE}, 3, 2, [2, 1]", "NCHW"),
                (f"conv3d_transpose({VOLUME}, 3, 2, 2", "NCDHW"),
                (f"separable_conv2d({IMAGE}, 3, 2, 2, 2", "NCHW"),
                (f"batch_norm({IMAGE}, is_training=False", "NCHW"),
                (f"max_pool2d({IMAGE}, 2, [2, 1]", "NCHW"),
                (f"avg_pool3d({VOLUME}, 2", "NCDHW"),
            ]
        ),
        "layers.legacy_relu(x(2, 4), 3), layers.legacy_linear(x(2, 4), 3)",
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
            "trainable=False",
        ),
        f"layers.gdn({IMAGE}, data_format='channels_first').shape.as_list()",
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
        f"tf.contrib.nn.alpha_dropout({SERIES}, late(0.7), seed=1), "
        f"tf.contrib.nn.alpha_dropout({SERIES}, 1.0)",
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
            "variables_collections=['mine']",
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
        f"layers.repeat(x(2, 3), 2, layers.linear, 3), layers.repeat({IMAGE}, 1, "
        "layers.conv2d_transpose, 2, 2)",
        f"layers.repeat({IMAGE}, 2, layers.max_pool2d, 1, outputs_collections='outs')",
        *vary("layers.stack(x(2, 3), layers.fully_connected, [4, 2]@)", "scope='s'"),
        f"layers.stack({IMAGE}, layers.separable_conv2d, [(3, 2, 1), (2, [1, 2], 2)])",
        f"[y.op.name for y in (layers.conv2d({IMAGE}, 3, 2), layers.linear(x(2, 3), 2), "
        f"layers.max_pool2d({IMAGE}, 2),"
        f" layers.avg_pool2d({IMAGE}, 2), layers.flatten({IMAGE}), layers.batch_norm({IMAGE}))]",
        *refused(
            f"layers.maxout({IMAGE}, 3)",
            "layers.embed_sequence(ids(7, 2))",
            "tf.contrib.nn.alpha_dropout(x(2), 0.0)",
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
