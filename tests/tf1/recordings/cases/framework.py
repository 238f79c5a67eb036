"""Variables, scopes, hyperparameters, losses and training."""

from .common import IMAGE, LINEAR, refused, vary

MODEL = """
with tf.variable_scope('a'): y = layers.fully_connected(x(2, 3), 2, normalizer_fn=layers.batch_norm)
with tf.variable_scope('ab'): y = layers.fully_connected(y, 2, scope='c') + tf.Variable(1.0, name='weights')
y += nn.embedding_lookup(tf.get_variable('table', [5, 2]), [1, 1])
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
            data = np.array([2048 + len(shape), *shape], '>u4').tobytes()
            data += bytes(i % 10 for i in range(np.prod(shape)))
            with gzip.open('%s/%s-%s-ubyte.gz' % (folder, part, kind), 'wb') as file: file.write(data)
    sets = reader.read_data_sets(folder, validation_size=2, seed=3@)
batches = [sets.train.next_batch(3) for _ in range(4)] + [sets.test.next_batch(1, shuffle=False)]
[list(map(tf.constant, b)) for b in batches], sets.train.epochs_completed, sets.validation.num_examples"""

CASES = {
    "framework": [
        "[r(x(2, 3)) for r in (l2(0.1), layers.l1_regularizer(0.1), layers.l1_l2_regularizer(0.1, "
        "0.2), l2(late(0.1)))]",
        "[r(x(2, 3)) for r in (l2(0.0), layers.l1_l2_regularizer(0.0, 0.2), "
        "layers.l1_l2_regularizer(0.0, 0.0))]",
        "layers.sum_regularizer([l2(0.1), None, l2(0.0)])(x(2)), layers.sum_regularizer([None])",
        f"{MODEL}layers.apply_regularization(l2(0.1), tf.trainable_variables())",
        *refused("l2(1)", "l2(-0.1)", "layers.apply_regularization(l2(0.1))"),
        *(
            f"{MODEL}{query}"
            for query in [
                "slim.get_variables('a'), slim.get_variables('a/'), slim.get_variables('a', 'weights')",
                "slim.get_model_variables(), slim.get_trainable_variables('ab'), slim.get_local_variables()",
                "slim.get_variables_by_name('weights'), slim.get_variables_by_suffix('mean', 'a')",
                "slim.get_variables_to_restore(exclude=['ab']), slim.get_variables_to_restore(['a'], "
                "['a/.*/Batch'])",
                "slim.get_unique_variable('ab/c/biases'), "
                "slim.get_variable_full_name(tf.global_variables()[0])",
                "slim.filter_variables(tf.global_variables(), ['weights'], ['^ab']), "
                "slim.filter_variables(tf.global_variables(), ['weights'], reg_search=False)",
                "slim.model_analyzer.analyze_vars(tf.trainable_variables())",
                "slim.add_model_variable(tf.global_variables()[-1]), slim.get_or_create_global_step()",
                "op, feed = slim.assign_from_values({'table:0': np.arange(10.0)})\nlen(feed), op.type",
                "[s.op.name "
                "for s in slim.summarize_variables('ab') + [layers.summarize_activation(nn.relu6(y))]]",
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
        "choose = slim.VariableDeviceChooser(2)\n[choose(None) for _ in range(3)], "
        "slim.VariableDeviceChooser()(None)",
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
        "    slim.stack(x(2, 3), slim.fully_connected, [3, 2], scope='s')\n"
        "slim.utils.convert_collection_to_dict('ends')",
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
            "rows.tolist(), list(words.reverse(rows)), len(words.vocabulary_), "
            "next(words.transform(['new cat'])).tolist()"
            for least in (0, 1)
        ),
    ],
    "training": [
        *vary(MNIST, "one_hot=True, dtype=tf.uint8, reshape=False"),
        *vary(
            f"{MODEL}layers.optimize_loss(loss, tf.train.create_global_step(), 0.1, 'Momentum'@).op",
            "clip_gradients=0.5, gradient_multipliers={'table:0': 2.0}, name='n', "
            "increment_global_step=False",
            "learning_rate_decay_fn=lambda rate, step: rate / 2, summaries=layers.OPTIMIZER_SUMMARIES",
            "variables=tf.trainable_variables()[:1], update_ops=[], gradient_noise_scale=0.0",
        ),
        f"{MODEL}layers.optimize_loss(loss, None, None, sgd).op",
        *vary(
            f"{MODEL}slim.learning.create_train_op(loss, sgd@).op",
            "clip_gradient_norm=0.2, gradient_multipliers={'table': 2.0}, summarize_gradients=True",
            "global_step=None, variables_to_train=tf.trainable_variables()[:1], check_numerics=False",
        ),
        f"{MODEL}t = tf.contrib.training\nt.create_train_op(loss, sgd, "
        "transform_grads_fn=t.clip_gradient_norms_fn(0.1)).op",
        *(
            f"tf.get_variable_scope().set_use_resource({resource}){LINEAR}tf.contrib.opt.{optimizer}"
            for resource in (False, True)
            for optimizer in [
                "LazyAdamOptimizer(0.1).minimize(loss)",
                "AdamWOptimizer(0.1).apply_gradients(sgd.compute_gradients(tf.reduce_sum(y)), "
                "decay_var_list=tf.trainable_variables()[:1])",
                "AdamWOptimizer(0.1, 0.05).minimize(tf.reduce_sum(y))",
                "MomentumWOptimizer(0.1, 0.05, 0.9).minimize(tf.reduce_sum(y), "
                "decay_var_list=tf.trainable_variables()[:1])",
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
        "d = tf.contrib.distributions\np, q = (d.MultivariateNormalDiag(x(2, 3), tf.exp(x(2, "
        "3))) for _ in 'pq')\n"
        "p.log_prob(x(2, 3)), p.entropy(), p.mean(), p.stddev(), d.kl_divergence(p, q), d.Normal(0.0, "
        "2.0).prob(x(2))",
        *vary(f"tf.contrib.crf.crf_log_likelihood({TAGS}@)", "x(5, 5, known=True)"),
        "tf.contrib.crf.crf_log_likelihood(x(2, 1, 3), ids(3, 2, 1), late([1, 0]))  # no gradient",
        "tf.contrib.crf.crf_decode(x(3, 4, 5), x(5, 5, known=True), late([4, 2, 1]))  # no gradient",
        "tf.contrib.crf.viterbi_decode(np.arange(12).reshape(4, 3) * 7 % 5, np.arange(9).reshape(3, "
        "3) * 5 % 4)",
        "t = tf.contrib.lookup\nt.index_table_from_tensor(mapping=['a', 'b']).lookup(tf.constant(['b', "
        "'c']))",
        "d = tf.data.Dataset.range(5).apply(tf.contrib.data.batch_and_drop_remainder(2))\n"
        "d.apply(tf.contrib.data.map_and_batch(tf.square, 2)).make_one_shot_iterator().get_next()",
        "tf.abs(tf.contrib.signal.stft(x(2, 16), 8, 4, pad_end=True))",
    ],
}
