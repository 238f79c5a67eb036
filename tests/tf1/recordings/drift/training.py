"""Whole models: what `fit` and its kin report, and the weights that they leave."""

CLIPPING = "<<||, clipnorm=0.05|, clipvalue=0.02|, clipnorm=0.05, clipvalue=0.02>>"
SCHEDULE = """k.optimizers.schedules.<<ExponentialDecay(0.1, 2, 0.5<<|, True>>)|\
InverseTimeDecay(0.1, 2, 0.5)|\
PiecewiseConstantDecay([1], [0.1, 0.01])|PolynomialDecay(0.1, 2, 0.01, 2.0<<|, True>>)>>"""
RATE = f"<<0.1|lr=0.05|learning_rate=0.2, decay=0.3|{SCHEDULE}|k.experimental.CosineDecay(0.1, 3, 0.1)>>"
OPTIMIZERS = [
    f"k.optimizers.{name}(<<|{RATE}{CLIPPING}|{RATE}{options}{CLIPPING}>>)"
    for name, options in {
        "SGD": ", momentum=0.8<<|, nesterov=True>>",
        "RMSprop": "<<, momentum=0.5|, centered=True|, rho=0.5, epsilon=0.01>>",
        "Adagrad": ", initial_accumulator_value=0.5",
        "Adadelta": ", rho=0.5, epsilon=0.01",
        "Adam": "<<, amsgrad=True|, beta_1=0.5, epsilon=0.01|, epsilon=None>>",
        "Adamax": ", beta_2=0.5",
        "Nadam": ", schedule_decay=0.1",
        "Ftrl": ", l1_regularization_strength=0.01, l2_shrinkage_regularization_strength=0.1",
    }.items()
]
ANY_OPTIMIZER = f"""<<'sgd'|'adagrad'|'rmsprop'|'adadelta'|tf.train.MomentumOptimizer(0.1, 0.5)|\
k.optimizers.SGD(0.5{CLIPPING})|k.optimizers.SGD(0.5)|k.optimizers.Adam(0.1, epsilon=0.01)>>"""

REDUCTION = "<<|reduction='sum'|reduction='sum_over_batch_size'>>"
ACCURACY = "'accuracy'|'acc'|'ce'"
# A loss, its targets, and metrics that suit them. `s` is the shape of the output.
TASKS = [
    (
        "<<'categorical_crossentropy'|k.losses.CategoricalCrossentropy(<<|True|label_smoothing=0.2>>)>>",
        "hot(*s)",
        f"{ACCURACY}|'categorical_accuracy'|k.metrics.TopKCategoricalAccuracy(2)|'categorical_crossentropy'",
    ),
    (
        "<<'sparse_categorical_crossentropy'|"
        "k.losses.SparseCategoricalCrossentropy(<<|True|False, 'sum'>>)>>",
        "ids(3, *s[:-1]<<|, 1>>)",
        f"{ACCURACY}|'sparse_categorical_accuracy'|k.metrics.SparseCategoricalAccuracy()",
    ),
    (
        "<<'binary_crossentropy'|k.losses.BinaryCrossentropy(<<|True|label_smoothing=0.2>>)>>",
        "<<bits|hot>>(*s)",
        f"{ACCURACY}|'binary_accuracy'|k.metrics.BinaryAccuracy(threshold=0.3)|'mse'",
    ),
    (
        f"<<'mse'|'mae'|'logcosh'|'huber_loss'|'cosine_proximity'|'cosine_similarity'|'hinge'|'msle'|"
        f"k.losses.Huber(0.3)|k.losses.MeanSquaredError({REDUCTION})|lambda y, p: K.abs(y - p)|"
        "lambda y, p: K.sum(K.square(y - p))>>",
        "unit(*s)",
        "'acc'|'mae'|'mape'|'logcosh'|'cosine_proximity'|'kullback_leibler_divergence'|k.metrics.RootMeanSquaredError()",
    ),
]
TRUNKS = [
    "x = normal(7, 4)\nbody = [L.Dense(4, 'tanh', input_shape=[4]<<|, kernel_regularizer='l2'|"
    ", activity_regularizer=k.regularizers.l1(0.1)|, kernel_constraint='unit_norm'>>)"
    "<<|, L.BatchNormalization(momentum=0.5)>>]",
    "x = padded(1 + ids(4, 7, 4))\nbody = [L.Embedding(5, 3, mask_zero=True, input_length=4)"
    "<<||, L.SimpleRNN(2, return_sequences=True, unroll=True)|, L.ReLU()|, L.BatchNormalization()|"
    ", L.GlobalAveragePooling1D()|, L.TimeDistributed(L.Dense(2))>>]",
]
LAST = """L.Dense(3, <<'softmax'|'softmax'|'sigmoid'|None>>)\
<<|||, L.Activation('softmax')|, L.Softmax()|, L.Activation('sigmoid')>>"""
WEIGHTS = "<<{}|{}|dict(sample_weight=unit(7))|dict(class_weight={0: 1.0, 1: 3.0, 2: 0.5})>>"
REPORT = """<<m.fit(x, y, 3, 2, 0, shuffle=False, **w).history|\
m.fit(x, y, 3, 1, 0, validation_split=0.3, shuffle=False, **w).history|\
[m.train_on_batch(x, y, reset_metrics=<<True|False>>, **w) for _ in range(2)]|\
m.evaluate(x, y, 3, 0, w.get('sample_weight'))|\
m.fit_generator(iter_batches(), 2, 1, 0, workers=0).history|\
m.fit(tf.data.Dataset.from_tensor_slices((x, y)).batch(3), verbose=0, steps_per_epoch=3).history|\
m.evaluate(tf.data.Dataset.from_tensor_slices((x, y)).batch(3), steps=3, verbose=0)>>"""
BATCHES = "iter_batches = lambda: ((x[a:b], y[a:b]) for a, b in [(0, 5), (5, 7)] * 2)\n"
MODELS = [
    f"""{trunk}
m = loaded(k.Sequential([*body, {LAST}]))
s = (7, *m.output_shape[1:])
y, w = {targets}, {WEIGHTS}
m.compile({ANY_OPTIMIZER}, {loss}, [<<{metrics}>>]<<|, weighted_metrics=[<<{metrics}>>]>>)
{BATCHES}{REPORT}, m.metrics_names, m.get_weights()"""
    for loss, targets, metrics in TASKS
    for trunk in TRUNKS
]
TEMPORAL = [
    f"""x, s = padded(normal(7, 4, 2)), (7, 4, 3)
m = loaded(k.Sequential([<<L.Masking|L.Layer>>(input_shape=[4, 2]), {LAST}]))
y, w = {targets}, dict(sample_weight=unit(7, 4))
m.compile('sgd', {loss}, weighted_metrics=[<<{metrics}>>], sample_weight_mode='temporal')
m.fit(x, y, 4, 1, 0, shuffle=False, **w).history, m.get_weights()"""
    for loss, targets, metrics in TASKS
]
TWO_OUTPUTS = f"""x, start = normal(7, 4), L.Input([4])
hidden = L.Dense(3, 'tanh'<<|, activity_regularizer='l2'>>)(start)
m = k.Model(start, [L.Dense(1, 'sigmoid', name='a')(hidden), L.Dense(3, 'softmax', name='b')(hidden)])
<<|m.add_loss(0.1 * K.mean(K.square(hidden)))|m.add_metric(K.mean(hidden), aggregation='mean', name='h')>>
losses = ['binary_crossentropy', <<'categorical_crossentropy'|'binary_crossentropy'|'mse'>>]
loaded(m).compile({ANY_OPTIMIZER}, losses, <<['acc']|dict(b=['accuracy', 'mae'])|None>>, <<None|[0.3, 2.0]>>)
y = [bits(7<<|, 1>>), hot(7, 3)]
w = <<{{}}|dict(sample_weight=[unit(7), unit(7)])|dict(sample_weight=dict(b=unit(7)))|\
dict(class_weight=dict(a={{0: 1.0, 1: 3.0}}))>>
<<m.fit(x, y, 3, 2, 0, shuffle=False, **w).history|m.train_on_batch(x, y, **w)>>, m.get_weights()"""

SMALL = """m = loaded(k.Sequential([L.Dense(1, input_shape=[2])]))
m.compile(k.optimizers.SGD(0.1), 'mse')
x, y = normal(6, 2), normal(6, 1)
fit = lambda *callbacks: m.fit(x, y, 4, 6, 0, list(callbacks), shuffle=False).history
"""
CURVE = (
    "name = <<'score'|'val_acc'|'acc_top'|'val_auc'>>\ncurve = scripted(name, ids(9, 6) / 8<<|+ 1|* -1>>)\n"
)
CALLBACKS = [
    f"{SMALL}{CURVE}fit(curve, k.callbacks.{callback}), m.get_weights()"
    for callback in [
        "EarlyStopping(name, <<0|0.2>>, <<0|1|2|9>>, mode=<<'auto'|'max'>>, restore_best_weights=True)",
        "EarlyStopping(name, patience=<<0|1|2>>, baseline=<<None|0.4|-0.2>>)",
        "ReduceLROnPlateau(name, 0.5, <<0|1>>, cooldown=<<0|1>>, min_lr=<<0|0.03>>)",
        "LearningRateScheduler(<<lambda epoch: 0.1 / (1 + epoch)|lambda epoch, rate: rate * 0.5>>)",
    ]
] + [
    f"""{SMALL}{CURVE}import os
options = dict(<<save_best_only=True|period=2|save_freq=<<3|8>>>>)
fit(curve, k.callbacks.ModelCheckpoint(folder + '/{{epoch}}.h5', name, save_weights_only=True, **options))
sorted(os.listdir(folder))""",
    f"""{SMALL}seen = []
note = lambda batch, logs: seen.append([float(logs['loss']), int(logs['size']), int(logs['batch'])])
fit(k.callbacks.LambdaCallback(on_batch_end=note)), seen""",
    f"{SMALL}again = k.callbacks.History()\nfit(again), fit(again), again.history",
    f"{SMALL}fit(k.callbacks.CSVLogger(folder + '/log'))\nopen(folder + '/log').readline()",
    f"""{SMALL}fit()
m.save(folder + <<'/m.h5'|'/m'|'/m', save_format='tf'>>)
m = k.models.load_model(__import__('glob').glob(folder + '/m*')[0])
fit(), m.get_weights()""",
]

VARIABLES = """table = tf.Variable(normal(4, 2), use_resource=True)
scale = tf.Variable(normal(2), use_resource=True<<|, constraint=k.constraints.NonNeg()>>)
loss, both = lambda: tf.reduce_sum(tf.sin(tf.gather(table, [1, 1, 3]) * scale)), [table, scale]
"""
STEPS = [
    f"""{VARIABLES}o = {optimizer}
pairs = lambda: zip(slope(lambda: [loss()], weights=lambda: both)[1], both)
step = lambda: <<o.minimize(loss, both)|o.apply_gradients(pairs())>>
for _ in range(3):
    made = step()
    if _ == 0 and not tf.executing_eagerly(): run(tf.global_variables_initializer())
    run(made)
both, o.iterations"""
    for optimizer in OPTIMIZERS
] + [
    f"{VARIABLES}run(tf.global_variables_initializer())\n"
    f"k.optimizers.SGD(0.1{CLIPPING}).get_gradients(loss(), both)"
]

TEMPLATES = {
    "models": [*MODELS, *MODELS, *TEMPORAL, TWO_OUTPUTS, TWO_OUTPUTS],
    "callbacks": CALLBACKS,
    "optimizers": STEPS,
}
