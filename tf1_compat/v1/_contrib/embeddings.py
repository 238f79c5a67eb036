"""Embeddings of sequences of ids."""

from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat.v1._contrib.transforms import dense_to_sparse
from tf1_compat.v1._contrib.variables import model_variable

__all__ = ["bow_encoder", "embed_sequence", "embedding_lookup_unique"]


def embedding_lookup_unique(
    params: Any, ids: Any, partition_strategy: str = "mod", name: str | None = None
) -> Any:
    """`tf.nn.embedding_lookup`, which fetches each distinct id once."""
    with tf.name_scope(name, "EmbeddingLookupUnique", [params, ids]):
        ids = tf.convert_to_tensor(ids)
        distinct, positions = tf.unique(tf.reshape(ids, [-1]))
        rows = tf.nn.embedding_lookup(params, distinct, partition_strategy)
        outputs = tf.gather(rows, tf.reshape(positions, tf.shape(ids)))
        outputs.set_shape(ids.shape.concatenate(rows.shape[1:]))
        return outputs


def embed_sequence(
    ids: Any,
    vocab_size: int | None = None,
    embed_dim: int | None = None,
    unique: bool = False,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    scope: Any = None,
    reuse: Any = None,
) -> Any:
    """The embedding of each id."""
    if not (reuse or (vocab_size and embed_dim)):
        raise ValueError(f"Pass `vocab_size` and `embed_dim`, or `reuse`. Got {vocab_size} and {embed_dim}.")
    with tf.variable_scope(scope, "EmbedSequence", [ids], reuse=reuse):
        shape = [vocab_size, embed_dim] if vocab_size and embed_dim else None
        table = model_variable("embeddings", shape, tf.float32, initializer, regularizer, trainable)
        return (embedding_lookup_unique if unique else tf.nn.embedding_lookup)(table, ids)


def bow_encoder(
    ids: Any,
    vocab_size: int,
    embed_dim: int,
    sparse_lookup: bool = True,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    scope: Any = None,
    reuse: Any = None,
) -> Any:
    """The mean embedding of each row of ids. With `sparse_lookup`, id 0 is padding."""
    with tf.variable_scope(scope, "bow_encoder", [ids], reuse=reuse):
        table = model_variable(
            "embeddings", [vocab_size, embed_dim], tf.float32, initializer, regularizer, trainable
        )
        if not sparse_lookup:
            return tf.reduce_mean(tf.nn.embedding_lookup(table, ids), 1)
        ids = ids if isinstance(ids, tf.SparseTensor) else dense_to_sparse(ids)
        return tf.nn.safe_embedding_lookup_sparse([table], ids, combiner="mean", default_id=0)
