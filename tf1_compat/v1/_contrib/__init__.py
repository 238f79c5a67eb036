"""`tf.contrib`, written again on today's ops. `tf1_compat_rewriter.namespace` gives these their places."""
