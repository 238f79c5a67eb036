"""From a TF1 model and its checkpoint to a Keras 3 model that trains on any backend.

The first part stands in for your old program. The rest converts its result in both ways, with the
source and without, checks the outputs against TF1's, and fine-tunes on mirrored images.
"""

from pathlib import Path
from typing import Any

import keras
import numpy as np
from common import Lab, panels, print_table, run

import tf1_compat
import tf1_compat.v1 as tf


def network(images: Any, is_training: Any) -> Any:
    """TF1 code, as it was written."""
    with tf.variable_scope("features"):
        h = tf.layers.conv2d(images, 16, 3, strides=2, padding="same", use_bias=False)
        h = tf.nn.relu(tf.layers.batch_normalization(h, momentum=0.9, training=is_training))
    h = tf.contrib.layers.fully_connected(tf.layers.flatten(h), 64, scope="hidden")
    h = tf.layers.dropout(h, 0.2, training=is_training)
    with tf.variable_scope("head"):
        weights = tf.get_variable(
            "weights", [64, 10], initializer=tf.truncated_normal_initializer(stddev=0.1)
        )
        return tf.matmul(h, weights) + tf.get_variable("bias", [10], initializer=tf.zeros_initializer())


def train_in_tf1(data: Any, steps: int, checkpoint: Path) -> Any:
    """Leaves a checkpoint, and returns its logits for the test set."""
    with tf.Graph().as_default(), tf.Session() as session:
        tf.set_random_seed(0)
        images = tf.placeholder(tf.float32, [None, *data.x.shape[1:]], name="images")
        labels = tf.placeholder(tf.int32, [None])
        is_training = tf.placeholder_with_default(False, [], name="is_training")
        logits = tf.identity(network(images, is_training), name="logits")
        with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
            step = tf.train.AdamOptimizer(0.003).minimize(
                tf.losses.sparse_softmax_cross_entropy(labels, logits)
            )
        session.run(tf.global_variables_initializer())
        for batch in np.random.default_rng(0).integers(len(data.x), size=(steps, 64)):
            session.run(step, {images: data.x[batch], labels: data.y[batch], is_training: True})
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
        tf.train.Saver().save(session, str(checkpoint))
        return session.run(logits, {images: data.x_test})


def main(lab: Lab, steps: int = 300, epochs: int = 6) -> dict[str, float]:
    data = lab.images.reshaped(*lab.images.x.shape[1:], 1)
    checkpoint = lab.folder / "tf1" / "model.ckpt"
    print(f"Training in TF1 for {steps} steps")
    expected = train_in_tf1(data, steps, checkpoint)

    # With the source: convert the function, and fill it from the checkpoint by name.
    model = tf1_compat.from_function(network, [keras.Input(data.x.shape[1:])])
    tf1_compat.load_checkpoint(model, checkpoint)
    # Without it: the .meta file beside the checkpoint holds the graph.
    from_meta = tf1_compat.from_checkpoint(checkpoint, "images:0", "logits:0", training="is_training:0")

    logits = {
        "from_function": model.predict_on_batch(data.x_test),
        "from_checkpoint": from_meta.predict_on_batch(data.x_test),
    }
    differences = {name: float(np.abs(values - expected).max()) for name, values in logits.items()}
    print_table("Against TF1", ["Converted by", "Largest difference in a logit"], differences.items())
    for values in logits.values():
        np.testing.assert_allclose(values, expected, rtol=1e-4, atol=1e-4)

    # Now it is an ordinary Keras model. Teach it something that it can't do yet.
    mirrored = data._replace(x=data.x[:, :, ::-1].copy(), x_test=data.x_test[:, :, ::-1].copy())
    before = np.mean(model.predict_on_batch(mirrored.x_test).argmax(axis=1) == data.y_test)
    history = lab.fit("fine-tuning", model, mirrored, epochs, optimizer=keras.optimizers.Adam(0.003))
    model.save(lab.folder / "model.keras")

    accuracies = {
        "TF1": float(np.mean(expected.argmax(axis=1) == data.y_test)),
        "converted": float(np.mean(logits["from_function"].argmax(axis=1) == data.y_test)),
        "converted, on mirrored images": float(before),
        "fine-tuned, on mirrored images": history["val_accuracy"][-1],
    }
    print_table(
        "Test accuracy", ["Model", "Accuracy"], ([name, f"{a:.1%}"] for name, a in accuracies.items())
    )
    figure, (check_axes, tuning_axes) = panels(1, 2)
    check_axes.plot(expected.ravel(), logits["from_function"].ravel(), ".", markersize=2)
    check_axes.set(title=f"Logits agree to {max(differences.values()):.0e}", xlabel="TF1")
    check_axes.set_ylabel(f"Keras 3 on {keras.backend.backend()}")
    tuning_axes.plot([before, *history["val_accuracy"]], "o-", label="on mirrored images")
    tuning_axes.axhline(accuracies["TF1"], color="0.5", linestyle=":", label="TF1, on the originals")
    tuning_axes.set(title="Fine-tuning", xlabel="epoch", ylabel="test accuracy")
    tuning_axes.legend()
    lab.save(figure)
    return differences | accuracies


if __name__ == "__main__":
    run(main)
