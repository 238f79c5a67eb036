"""Each layer of `tf.keras`: its outputs, mask, gradients, losses, initial weights and updates."""

SERIES, IMAGE, VOLUME = "padded(normal(3, 4, 4))", "normal(2, 5, 6, 2)", "normal(2, 4, 3, 4, 2)"
RANKS = {1: SERIES, 2: IMAGE, 3: VOLUME}
MASKED = "masked=<<True|False>>"
TRAINING = "training=<<True|False>>"
PADDING = "<<'valid'|'same'>>"
OPTIONS = "<<||, use_bias=False|, activation='tanh'|, bias_regularizer='l1', bias_initializer='ones'>>"
RECURRENT = """<<|, return_sequences=True|, return_sequences=True, return_state=True>>\
<<|, go_backwards=True|, unroll=True|, use_bias=False|, activation='relu'|, recurrent_regularizer='l2'>>"""

FEEDFORWARD = [
    f"L.Dense(3{OPTIONS}), {SERIES}, {MASKED}",
    f"L.Dense(3, <<'softmax'|'selu'|'hard_sigmoid'>>), <<normal(3, 2)|{SERIES}>>",
    *(
        layer
        for n, x in RANKS.items()
        for layer in [
            f"L.Conv{n}D(3, 2, <<1|2>>, {PADDING}<<{OPTIONS}|, 'channels_last', 1, 'relu', False>>), {x}",
            f"L.Conv{n}D(3, 2, padding={PADDING}, dilation_rate=2), {x}",
            f"L.<<Max|Average>>Pooling{n}D(2, <<None|1>>, {PADDING}), {x}",
            f"L.Global<<Max|Average>>Pooling{n}D(<<|'channels_first'>>), {x}",
            f"L.<<UpSampling|ZeroPadding|Cropping>>{n}D(), {x}",
            f"L.SpatialDropout{n}D(0.4, seed=1), {x}, training=False",
        ]
    ),
    f"L.<<Conv1D|SeparableConv1D>>(3, 2, padding='causal', dilation_rate=<<1|2>>), {SERIES}, {MASKED}",
    f"L.SeparableConv2D(3, 2, <<1|2>>, {PADDING}, depth_multiplier=<<1|2>>{OPTIONS}), {IMAGE}",
    f"L.DepthwiseConv2D(2, 1, {PADDING}, <<1|2>><<{OPTIONS}|, dilation_rate=2|, None, 'tanh'>>), {IMAGE}",
    f"L.Conv2DTranspose(3, 3, 2, {PADDING}, <<None|1>>{OPTIONS}), {IMAGE}",
    f"L.Conv3DTranspose(2, 2, <<1|2>>, {PADDING}<<|, None, None, 'tanh'>>), {VOLUME}",
    f"L.UpSampling2D(<<2|(3, 2)>>, <<None|'channels_first'>>, <<'bilinear'|'nearest'>>), {IMAGE}",
    f"L.LocallyConnected1D(2, 2, implementation=<<1|2|3>>), {SERIES}",
    f"L.LocallyConnected2D(2, 3, <<1|2>>, implementation=<<1|2|3>>), {IMAGE}",
    *(
        f"L.{layer}, {SERIES}, {MASKED}"
        for layer in [
            *["LeakyReLU()", "PReLU(<<|shared_axes=[1]>>)", "ELU(<<|0.5>>)", "ThresholdedReLU(<<|0.2>>)"],
            *["ReLU(<<|0.5|None, 0.1, 0.2|threshold=-0.5>>)", "Softmax(<<|1>>)", "Activation('softmax')"],
            *["Flatten(<<|'channels_first'>>)", "Reshape([-1, 2])", "Permute([2, 1])", "Masking(<<|1.0>>)"],
            *["GlobalAveragePooling1D()", "ActivityRegularization(0.1, 0.2)", "Layer()"],
            "Lambda(lambda x: 2 * x<<|, mask=lambda x, mask: mask>>)",
            "Lambda(lambda x: x * tf.Variable(2.0, name='gain'))",
            "LayerNormalization(<<-1|[1, 2]|1>>, <<1e-3|1e-12>>, <<True|False>>)",
            "TimeDistributed(L.<<Dense(2)|Softmax()|BatchNormalization()|Flatten()>>)",
        ]
    ),
    f"L.<<Dropout|GaussianNoise|GaussianDropout|AlphaDropout>>(0.3), {SERIES}, {MASKED}, training=False",
    "L.RepeatVector(2), normal(3, 2)",
    "L.Embedding(5, 3, mask_zero=<<True|False>>), padded(ids(5, 3, 4))",
    *[
        "L.BatchNormalization(<<-1|1>>, 0.5<<||, 1e-6|, scale=False|, trainable=False|, renorm=True|, "
        "fused=False>>),"
        f" <<normal(4, 3)|{SERIES}, masked=True|{IMAGE}|{VOLUME}>>, {TRAINING}"
    ]
    * 4,
    f"L.BatchNormalization(virtual_batch_size=2), normal(4, 3), {TRAINING}",
    f"L.<<Add|Subtract|Multiply|Average|Maximum|Minimum|Concatenate>>(), {SERIES}, {SERIES}[::-1], {MASKED}",
    f"L.Concatenate(1), {SERIES}, {SERIES}, {MASKED}",
    f"L.Dot(<<1|2|-1|[1, 2]>>, <<True|False>>), <<{SERIES}|normal(3, 4)>>, <<{SERIES}|normal(3, 4)>>",
    f"L.<<Attention|AdditiveAttention>>(<<|True|False, causal=True>>), {SERIES}, {SERIES}[::-1], {MASKED}",
]
RECURRENT_LAYERS = [
    f"L.SimpleRNN(2{RECURRENT}), {SERIES}, {MASKED}",
    f"L.GRU(2{RECURRENT}<<|, reset_after=True>><<|, implementation=2>>), {SERIES}, {MASKED}",
    f"L.LSTM(2{RECURRENT}<<|, unit_forget_bias=False|, implementation=2>>), {SERIES}, {MASKED}",
    f"L.Bidirectional(L.<<GRU|SimpleRNN>>(2{RECURRENT}), <<'concat'|'sum'|'mul'|'ave'|None>>), {SERIES}, "
    f"{MASKED}",
    f"L.Bidirectional(L.SimpleRNN(2, return_sequences=True, time_major=True), <<'concat'|None>>), {SERIES}",
    f"L.RNN([L.<<LSTMCell|GRUCell>>(2), L.SimpleRNNCell(2)], <<True|False>>), {SERIES}, {MASKED}",
    f"L.<<SimpleRNN|GRU>>(2, stateful=True), {SERIES}<<|, initial_state=t(normal(3, 2))>>",
    f"L.ConvLSTM2D(2, 2, padding={PADDING}, return_sequences=<<True|False>>), {VOLUME}",
]
# Dropout's masks are random, so these fix them, or the draws behind them.
DROPOUT = [
    "c = L.<<LSTMCell|GRUCell>>(2, recurrent_dropout=0.5, implementation=<<1|2>>)\n"
    "c.get_recurrent_dropout_mask_for_cell = lambda h, training, count=1: [t([[2.0, 0.0]])] * count\n"
    f"through(L.RNN(c, unroll=True), {SERIES}, training=True)",
    "c, x = L.<<Dropout|AlphaDropout|SpatialDropout1D>>(0.5, seed=3), t(unit(2, 3, 4))\n"
    "[c(x, training=True) for _ in range(1 if tf.executing_eagerly() else 2)] if not "
    "tf.executing_eagerly() else 0",
]
MODELS = [
    "start = L.Input([3]<<|, dtype='int32'>>)\nm = k.Model(start, L.Lambda(lambda x: x * "
    "2)(start))\nm(t(normal(2, 3)))",
    "start = L.Input([4, 4], <<None|3>>)\n"
    "m = k.Model(start, L.TimeDistributed(L.<<Dense(2)|BatchNormalization()>>)(L.Masking()(start)))\n"
    f"loaded(m).predict({SERIES}), m(t({SERIES}), training=True)",
]

TEMPLATES = {
    "layers": [f"through({layer})" for layer in FEEDFORWARD + RECURRENT_LAYERS] + DROPOUT + MODELS,
}
