"""A training step of `helpers.mlp`, worked out by hand in NumPy."""

import numpy as np
from scipy.special import softmax

NAMES = ("first", "second", "logits")


def step(weights, x, y, learning_rate=0.1):
    """The expected scalars by tag, the tensors by histogram tag, and the next weights."""
    w1, b1, w2, b2, w3, b3 = weights = [np.float64(weight) for weight in weights]
    h1 = np.maximum(x @ w1 + b1, 0)
    h2 = np.tanh(h1 @ w2 + b2)
    out = h2 @ w3 + b3
    d_out = (softmax(out, axis=1) - np.eye(3)[y]) / len(x)
    d_h2 = d_out @ w3.T
    d_z2 = d_h2 * (1 - h2**2)
    d_h1 = d_z2 @ w2.T
    d_z1 = d_h1 * (h1 > 0)
    gradients = [x.T @ d_z1, d_z1.sum(0), h1.T @ d_z2, d_z2.sum(0), h2.T @ d_out, d_out.sum(0)]

    scalars = {
        "dead_fraction/first": np.mean(h1.max(axis=0) == 0),
        "saturated_fraction/second": np.mean(np.abs(h2) > 0.98),
    }
    tensors = {}
    for name, output, gradient in zip(NAMES, (h1, h2, out), (d_h1, d_h2, d_out), strict=True):
        scalars[f"activation_mean/{name}"] = output.mean()
        scalars[f"activation_variance/{name}"] = output.var()
        scalars[f"gradient_variance/{name}"] = gradient.var()
        tensors |= {f"activation_histogram/{name}": output, f"gradient_histogram/{name}": gradient}
    paths = [f"{name}/{weight}" for name in NAMES for weight in ("kernel", "bias")]
    for path, weight, gradient in zip(paths, weights, gradients, strict=True):
        scalars[f"weight_variance/{path}"] = weight.var()
        scalars[f"weight_gradient_variance/{path}"] = gradient.var()
        tensors[f"weight_histogram/{path}"] = weight
        if weight.any():
            scalars[f"update_ratio/{path}"] = (
                learning_rate * np.linalg.norm(gradient) / np.linalg.norm(weight)
            )
    return scalars, tensors, [w - learning_rate * g for w, g in zip(weights, gradients, strict=True)]
