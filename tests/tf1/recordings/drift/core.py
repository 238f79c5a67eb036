"""Functions of the core whose source or kernels have changed since 1.15."""

PICTURE = "t((unit(<<|2, >>5, 6, 3) * 200).astype(<<'uint8'|'int32'|'float32'|'float64'|'uint16'>>))"

TEMPLATES = {
    "core": [
        *[f"x = tf.image.per_image_standardization({PICTURE})\nx, x.dtype.name"] * 2,
        "tf.image.resize_image_with_pad(t(unit(<<4, 3|7, 8|18, 15|2, 27, 20|28, 28>>, 1)), <<7, 7|15, 15|"
        "14, 14|13, 13|9, 5>>)",
        "tf.image.resize_images(t(unit(5, 6, 2)), <<[7, 4]|[15, 13]>>, <<0|1|2|3>>, <<True|False>>)",
        "corners = unit(9, 2)\nboxes = t(np.hstack([corners, corners + 0.5]))\n"
        "tf.image.non_max_suppression_padded(boxes, t(normal(9)), <<3|8>>, 0.3, <<-9.0|0.2>>, <<True|"
        "False>>)",
        "png = tf.image.encode_png(t(ids(255, 3, 4, <<1|3|4>>).astype('uint8')))\n"
        "tf.image.decode_image(png, <<None|1|3>>, <<tf.uint8|tf.float32|tf.uint16|tf.int32>>)",
        "tf.image.adjust_hue(t(unit(2, 2, 3)), <<0.3|1.4>>), tf.image.adjust_saturation(t(unit(2, 2, "
        "3)), 1.5)",
        "slope(lambda x, w: tf.nn.weighted_moments(x, [0], w), normal(4, 3), unit(4, 1))",
        "slope(lambda x: tf.nn.moments(x, <<[0]|[0, 1]>>), normal(4, 3))",
        "slope(lambda x: tf.clip_by_norm(x, <<0.5|9.0>>), normal(4, 3))",
        "slope(lambda x: tf.nn.<<elu|selu|softplus|relu6|leaky_relu|swish>>(x), np.float32([-30, -1, 0, "
        "1, 6]))",
        "slope(lambda x, w: tf.nn.depthwise_conv2d_native(x, w, [1] * 4, 'SAME', dilations=[1, <<1, 1|2, "
        "2>>, 1]), "
        "normal(1, 5, 5, 2), normal(2, 2, 2, 1))",
        "ids_ = tf.SparseTensor([[0, 0], [0, 1], [1, 0]], ids(4, 3).astype('int64'), [2, 2])\n"
        "w = tf.SparseTensor(ids_.indices, unit(3), [2, 2])\n"
        "tf.nn.embedding_lookup_sparse(t(normal(4, 2)), ids_, <<None|w>>, combiner=<<'mean'|'sum'|'sqrtn'>>)",
        "cell = L.<<GRUCell|SimpleRNNCell|LSTMCell>>(2)\n"
        "found = tf.nn.dynamic_rnn(cell, t(normal(3, 4, 2)), <<None|t([4, 2, 1])>>, dtype='float32')\n"
        "[y.shape.as_list() for y in tf.nest.flatten(found)], type(found[1]) is list",
        "d = tf.data.Dataset.range(6)<<.repeat(2).shuffle(6, 1)|"
        ".shuffle(4, 1, False).repeat(2)|.shuffle(4, 1)>>\n"
        "order = tf.data.make_one_shot_iterator(d.batch(12)).get_next()\n"
        "tf.sort(order) if tf.executing_eagerly() else order  # Eagerly it is another draw.",
    ]
}
