"""Losses, metrics, activations, regularizers, constraints, the backend, and preprocessing."""

SHAPE = "s = <<(4, 3)|(4, 2, 3)|(4, 3, 2, 3)>>\n"
ACTIVATION = (
    "<<tf.identity|tf.nn.softmax|tf.sigmoid|k.activations.softmax|k.activations.sigmoid|L.Softmax()>>"
)
SATURATED = "normal(*s).clip(-1, 1) * <<1|1|10>>"  # Further out, the sigmoid kernels round differently.
WEIGHT = "<<None|0.5|t(unit(4))|t(unit(*s[:-1]))|t(unit(4, *[1] * (len(s) - 1)))>>"
REDUCTION = "<<'auto'|'none'|'sum'|'sum_over_batch_size'>>"
REGRESSIONS = {
    "mse": "MeanSquaredError",
    "mae": "MeanAbsoluteError",
    "mape": "MeanAbsolutePercentageError",
    "msle": "MeanSquaredLogarithmicError",
    "hinge": "Hinge",
    "squared_hinge": "SquaredHinge",
    "categorical_hinge": "CategoricalHinge",
    "logcosh": "LogCosh",
    "poisson": "Poisson",
    "kld": "KLDivergence",
}
# The targets of each, and its options in their order.
CROSS_ENTROPIES = {
    ("categorical_crossentropy", "CategoricalCrossentropy"): ("hot(*s)", "<<False|True>>, <<0|0.2>>"),
    ("binary_crossentropy", "BinaryCrossentropy"): ("bits(*s)", "<<False|True>>, <<0|0.2>>"),
    ("sparse_categorical_crossentropy", "SparseCategoricalCrossentropy"): (
        "ids(3, *s[:-1]<<|, 1>>)",
        "<<False|True>>",
    ),
}
LOSSES = [
    *(
        f"{SHAPE}y, w = t(<<bits|unit>>(*s)), {WEIGHT}\n"
        f"f = <<k.losses.{function}|lambda y, p: k.losses.{cls}({REDUCTION})(y, p, w)>>\n"
        "slope(lambda p: f(y, p), unit(*s))"
        for function, cls in REGRESSIONS.items()
    ),
    *(
        f"{SHAPE}y, w = t({targets}), {WEIGHT}\nslope(lambda z: {loss}, {SATURATED})"
        for (function, cls), (targets, options) in CROSS_ENTROPIES.items()
        for loss in [
            f"k.losses.{function}(y, {ACTIVATION}(z), {options})",
            f"k.losses.{cls}({options}, {REDUCTION})(y, {ACTIVATION}(z), w)",
            f"K.{function}(y, {ACTIVATION}(z)<<|, True>>)",
        ]
    ),
    f"{SHAPE}y, w = t(normal(*s)), <<{WEIGHT}|t(unit(*s))>>\n"
    f"slope(lambda p: k.losses.Huber(<<1.0|0.3>>, {REDUCTION})(y, p, w), normal(*s))",
    f"{SHAPE}y, w = t(normal(*s)), {WEIGHT}\n"
    f"slope(lambda p: k.losses.CosineSimilarity(<<-1|1>>, {REDUCTION})(y, p, w), normal(*s))",
    "y = t(bits(4<<|, 1>>))\n"
    f"loss = k.losses.<<MeanSquaredError|BinaryCrossentropy|Huber|Hinge>>(reduction={REDUCTION})\n"
    "slope(lambda p: loss(y, p), unit(4<<|, 1>>))",
    f"y, loss = t(unit(4, 3, 2)), k.losses.<<MeanSquaredError|Huber>>(reduction={REDUCTION})\n"
    "slope(lambda p: loss(y, L.Masking()(p)), padded(normal(4, 3, 2)))",
]

SCORES = "<<unit(*s)|ids(5, *s) / np.float32(4)|ids(11, *s) / np.float32(10)>>"
THRESHOLDS = "<<|0.3|[0.2, 0.7]|[0.0, 0.5, 1.0]>>"
METRICS = [
    f"s = <<(6, 3)|(6, 2, 3)>>\nstreamed(k.metrics.{metric}, lambda: [{data}<<|, unit(6, *[1] * (len(s) - "
    "1))|"
    ", unit(*s[:-1])>>])"
    for data, metrics in {
        "unit(*s), unit(*s)": [
            *(f"{name}()" for name in REGRESSIONS.values() if name != "LogCosh"),
            *["LogCoshError()", "RootMeanSquaredError()", "CosineSimilarity(axis=<<-1|1>>)"],
            "MeanRelativeError(unit(*s))",
        ],
        f"bits(*s), {SCORES}": [
            *(f"{a}{b}({THRESHOLDS})" for a in ("True", "False") for b in ("Positives", "Negatives")),
            *(
                f"{name}(<<{THRESHOLDS}|top_k=2|class_id=1|top_k=1, class_id=2>>)"
                for name in ("Precision", "Recall")
            ),
            "AUC(<<200|5|11>>, <<'ROC'|'PR'>>, <<'interpolation'|'minoring'|'majoring'>>)",
            "AUC(thresholds=<<[0.25, 0.5, 0.75]|[0.3, 0.4]>>)",
            "SensitivityAtSpecificity(<<0.3|0.8>><<|, 11|, 5, 'n'>>)",
            "SpecificityAtSensitivity(<<0.3|0.8>><<|, 11|, 5, 'n'>>)",
            "BinaryAccuracy(threshold=<<0.5|0.3>>)",
            "BinaryCrossentropy(from_logits=<<True|False>>, label_smoothing=<<0|0.1>>)",
        ],
        "hot(*s), probabilities(*s)": [
            "CategoricalAccuracy()",
            "TopKCategoricalAccuracy(2)",
            "CategoricalCrossentropy(label_smoothing=<<0|0.1>>)",
        ],
        "ids(3, *s[:-1]<<|, 1>>), probabilities(*s)": [
            "SparseCategoricalAccuracy()",
            "SparseTopKCategoricalAccuracy(2)",
            "SparseCategoricalCrossentropy(<<|'n', None, True, -1>>)",
        ],
        "ids(3, *s[:-1]), ids(3, *s[:-1])": ["Accuracy()", "MeanIoU(<<3|4>>)"],
        "normal(*s)": ["Mean()", "Sum()"],
    }.items()
    for metric in metrics
] + [
    "s = <<(6, 3)|(6, 1, 3)|(6, 2, 3)>>\nk.metrics." + call
    for call in [
        "binary_accuracy(t(bits(*s)), t(unit(*s))<<|, 0.3>>)",
        "categorical_accuracy(t(hot(*s)), t(unit(*s)))",
        "sparse_categorical_accuracy(t(ids(3, *s[:-1]<<|, 1>>)), t(unit(*s)))",
        "top_k_categorical_accuracy(t(hot(6, 3)), t(unit(6, 3)), 2)",
        "sparse_top_k_categorical_accuracy(t(ids(3, 6<<|, 1>>)), t(unit(6, 3)), 2)",
    ]
]

ONE_INPUT = [
    "k.activations.<<elu|selu|softplus|softsign|tanh|exponential|hard_sigmoid|sigmoid|linear>>(x)",
    "k.activations.relu(x, <<0.0|0.2>>, <<None|6|0.5>>, <<0|0.3|-0.3>>)",
    "k.activations.softmax(x<<|, 0|, 1>>)",
    "k.regularizers.<<l1(l=0.2)|l2(l=0.2)|l1_l2()|l2()|L1L2()|get('l1_l2')|get('l1')>>(x) + 0 * K.sum(x)",
    "k.constraints.<<MaxNorm(0.5)|UnitNorm(1)|NonNeg()|MinMaxNorm(0.9, 1.1, 0.5)|max_norm(1, [0, 1])>>(x)",
    "K.<<max|min|sum|prod|var|std|mean|logsumexp>>(x<<|, 1|, -1, True|, [0, 1]>>)",
    "K.<<cumsum|cumprod|l2_normalize|softmax>>(x, <<0|-1>>)",
    "K.<<sqrt|abs|square|exp|sin|cos|softplus|hard_sigmoid|elu|flatten|batch_flatten|transpose>>(x)",
    "K.softmax(K.flatten(x))",
    "K.clip(x, <<-0.5|0.5>>, <<0.2|None>>)",
    "K.<<repeat_elements(x, 2, 1)|tile(x, [2] * K.ndim(x))|reverse(x, 1)|pow(x, 2)|gather(x, [1, 1])>>",
    "K.dot(x, t(normal(<<|2, >>3, 2)))",
    "K.bias_add(x, t(normal(3)), <<None|'channels_first'>>)",
    "K.<<in_train_phase|in_test_phase>>(x, 2 * x, <<None|True|0>>)",
    "K.switch(x > 0, x, 2 * x)",
    "K.normalize_batch_in_training(x, t(unit(3)), t(unit(3)), list(range(K.ndim(x) - 1)))",
    "K.batch_normalization(x, t(unit(3)), t(unit(3)), t(unit(3)), t(unit(3)))",
]
FORMAT = "<<'channels_last'|None>>"
PADDING = "<<'valid'|'same'>>"
BACKEND = [
    *(f"slope(lambda x: {call}, normal(<<3, 3|2, 3, 3|2, 3, 3, 3>>))" for call in ONE_INPUT),
    *[
        "slope(lambda x, y: K.batch_dot(x, y, <<None|1|2|[1, 2]|[2, 1]|-1|[2, 3]|[3, 2]>>), "
        "normal(<<3, 3|3, 3, 3|3, 3, 3, 3>>), normal(<<3, 3|3, 3, 3|3, 3, 3, 3>>))"
    ]
    * 4,
    "slope(lambda x: K.resize_images(x, 2, <<1|3>>, <<'channels_last'|'channels_first'>>, "
    "<<'nearest'|'bilinear'>>), normal(2, 3, 4, 2))",
    f"slope(lambda x, w: K.conv2d(x, w, <<(1, 1)|(2, 2)>>, {PADDING}, {FORMAT}), "
    "normal(2, 5, 5, 2), normal(2, 3, 2, 3))",
    "slope(lambda x, w: K.conv1d(x, w, 1, <<'causal'|'same'>>, None, 2), normal(2, 6, 2), normal(2, 2, 3))",
    f"slope(lambda x: K.pool2d(x, (2, 3), (2, 1), {PADDING}, pool_mode=<<'max'|'avg'>>), normal(2, 5, 5, 2))",
    "K.ctc_decode(t(probabilities(3, 7, 4)), t([7, 4, 2])<<|, False, 4, 2>>)",
    "y = t(ids(3, 2, 2))\nslope(lambda p: K.ctc_batch_cost(y, p, t([[6], [5]]), t([[2], [1]])), "
    "probabilities(2, 6, 4))",
    "v = K.variable(unit(3))\nstep = K.moving_average_update(v, t(unit(3)), 0.9)\n"
    "run(tf.global_variables_initializer())\nrun(step)\nv",
    "step = lambda x, states: (x + states[0], [x * states[0]])\nmask = <<None|t(padded(unit(3, 4)) > 0)>>\n"
    "slope(lambda x, h: K.rnn(step, x, [h], <<False|True>>, mask, None, <<False|True>>), normal(3, 4, 2), "
    "normal(3, 2))",
    "K.<<argmax|argmin|round|sign|any|all>>(t(normal(3, 4))), K.one_hot(t(ids(3, 4)), 3), K.arange(4)",
    "w = L.Dense(300, kernel_initializer=<<'uniform'|'normal'|'truncated_normal'|'he_normal'|'lecun_uniform'|"
    "'glorot_normal'|'orthogonal'|k.initializers.he_uniform()|k.initializers.RandomNormal()>>)\n"
    "w.build((1, 300))\n'%.1g' % w.get_weights()[0].std()",
]

PICTURES = "x = unit(<<8|60>>, 4, 4, 3) * <<1|255>>\nimage = k.preprocessing.image\n"
WORDS = "text, words = k.preprocessing.text, ['The cat, the hat.', 'A cat sat']\n"
PREPROCESSING = [
    *[
        f"{PICTURES}g = image.ImageDataGenerator(<<rotation_range=30|width_shift_range=0.3|zoom_range=0.3|"
        "height_shift_range=2|shear_range=20|channel_shift_range=0.2>>, "
        "<<horizontal_flip=True|rescale=0.5|zca_whitening=True, zca_epsilon=0.1|"
        "samplewise_std_normalization=True|"
        "featurewise_std_normalization=True|fill_mode='constant'|fill_mode='reflect'|fill_mode='wrap'>>)\n"
        "g.fit(x)\nnext(g.flow(x, np.arange(len(x)), 3, seed=1))"
    ]
    * 4,
    f"{PICTURES}image.<<random_rotation(x[0], 40@)|random_shift(x[0], 0.3, 0.2@)|random_shear(x[0], 30@)|"
    "random_zoom(x[0], (0.6, 1.4)@)>>".replace("@", "<<|, 0, 1, 2>>"),
    # Pillow's releases round other factors differently.
    f"{PICTURES}image.<<random_brightness(x[0], (2, 2))|apply_brightness_shift(x[0], 1.0)|"
    "ImageDataGenerator(brightness_range=(2, 2)).random_transform(x[0])|"
    "img_to_array(image.array_to_img(x[0]))>>",
    f"{WORDS}m = text.Tokenizer(<<None|4>>, oov_token=<<None|'?'>>)\nm.fit_on_texts(words)\n"
    "m.texts_to_sequences(words), m.texts_to_matrix(words, <<'tfidf'|'freq'|'count'>>)",
    f"{WORDS}text.text_to_word_sequence(text=words[0]), text.hashing_trick(words[1], 9, 'md5'), "
    "len(text.one_hot(text=words[0], n=5))",
    "k.preprocessing.sequence.pad_sequences([[1, 2, 3], [4]], <<None|2>>, padding=<<'pre'|'post'>>)",
    "list(k.preprocessing.sequence.TimeseriesGenerator(unit(9), unit(9), 3, <<1|2>>, reverse=<<True|"
    "False>>)[0])",
    "k.utils.to_categorical(ids(3, 4<<|, 1|, 2>>)), k.utils.normalize(normal(3, 2), <<0|-1>>, <<1|2>>)",
    "k.applications.<<vgg16|resnet50|resnet_v2|densenet|mobilenet_v2|xception>>.preprocess_input(255 * "
    "unit(1, 2, 2, 3))",
]

TEMPLATES = {"losses": LOSSES, "metrics": METRICS, "backend": BACKEND, "preprocessing": PREPROCESSING}
