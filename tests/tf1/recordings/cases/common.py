"""What the cases are written with."""


def vary(template, *changes):
    """`template` with its `@` left out, and then replaced by each of `changes`."""
    return [template.replace("@", f", {change}" if change else "") for change in ("", *changes)]


def refused(*sources):
    return [f"{source}  # refused" for source in sources]


def twice(call, default):
    """Sharing and naming."""
    return [
        f"[{call.replace('@', '')} for _ in range(2)]",
        f"[{call.replace('@', f', {default}=name, reuse=reuse')} for name, reuse in [('a', None), ('a', "
        "True)]]",
        f"with tf.variable_scope('o', initializer=half, regularizer=l2(0.3)): y = {call.replace('@', '')}\ny",
    ]


IMAGE, VOLUME, SERIES = "x(2, 6, 5, 4)", "x(2, 4, 5, 4, 2)", "x(3, 5, 4)"
RANKS = {1: SERIES, 2: IMAGE, 3: VOLUME}
LINEAR = """
y = layers.linear(x(3, 3), 2) + nn.embedding_lookup(tf.get_variable('table', [5, 2]), [1, 1, 3])
loss, sgd = tf.reduce_sum(tf.sin(y)), tf.train.GradientDescentOptimizer(0.1)
"""
