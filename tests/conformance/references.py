"""Each layer's maths in NumPy, from the papers. `w` maps a weight's name to its value."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit


def highway(w, x):
    gate = expit(x @ w["gate_kernel"] + w["gate_bias"])
    return gate * np.tanh(x @ w["kernel"] + w["bias"]) + (1 - gate) * x


def dense(w, x):
    return np.tanh(x @ w["kernel"] + w["bias"])


def einsum_dense(w, x):
    return np.einsum("abc,dce->abde", x, w["kernel"]) + w["bias"]


def _patches(x, kernel):
    """(batch, *positions, channels, window) with the window's axes as one."""
    window = kernel.shape[:-2]
    patches = sliding_window_view(x, window, axis=tuple(range(1, len(window) + 1)))
    return patches.reshape(*patches.shape[: x.ndim], -1), kernel.reshape(-1, *kernel.shape[-2:])


def _convolve(x, kernel):
    return np.einsum("...cw,wcf->...f", *_patches(x, kernel))


def _depthwise(x, kernel):
    y = np.einsum("...cw,wcm->...cm", *_patches(x, kernel))
    return y.reshape(*y.shape[:-2], -1)


def convolution(w, x):
    return _convolve(x, w["kernel"]) + w["bias"]


def two_groups(w, x):
    halves = map(_convolve, np.split(x, 2, axis=-1), np.split(w["kernel"], 2, axis=-1))
    return np.concatenate(list(halves), axis=-1) + w["bias"]


def depthwise(w, x):
    return _depthwise(x, w["kernel"]) + w["bias"]


def separable(w, x):
    return _convolve(_depthwise(x, w["depthwise_kernel"]), w["pointwise_kernel"]) + w["bias"]


def transposed_by_2(w, x):
    """Each pixel stamps the kernel onto the output, two pixels from its neighbour's stamp."""
    (batch, rows, columns, _), (height, width, filters, _) = x.shape, w["kernel"].shape
    y = np.zeros((batch, 2 * (rows - 1) + height, 2 * (columns - 1) + width, filters))
    for i, j in np.ndindex(rows, columns):
        y[:, 2 * i : 2 * i + height, 2 * j : 2 * j + width] += np.einsum(
            "bc,hwfc->bhwf", x[:, i, j], w["kernel"]
        )
    return y + w["bias"]


def normalized(reference, **summed_axes):
    """`reference` with each named kernel as scale * v / |v|, where |v| sums over the given axes."""

    def run(w, x):
        w = dict(w)
        for name, axes in summed_axes.items():
            length = np.sqrt(np.sum(w[name] ** 2, axis=axes, keepdims=True))
            w[name] = w[f"{name}_scale"].reshape(length.shape) * w[name] / length
        return reference(w, x)

    return run


def _layer_norm(x, gamma):
    return gamma * (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-3)


def _over_time(step):
    def run(w, x):
        h = c = np.zeros((len(x), len(w["recurrent_kernel"])))
        for t in range(x.shape[1]):
            h, c = step(w, x[:, t] @ w["kernel"], h @ w["recurrent_kernel"], h, c)
        return h

    return run


@_over_time
def simple_rnn(w, wx, uh, h, c):
    return np.tanh(wx + uh + w["bias"]), c


@_over_time
def lstm(w, wx, uh, h, c):
    i, f, g, o = np.split(wx + uh + w["bias"], 4, axis=1)
    c = expit(f) * c + expit(i) * np.tanh(g)
    return expit(o) * np.tanh(c), c


@_over_time
def gru(w, wx, uh, h, c):
    (xz, xr, xg), (hz, hr, hg) = np.split(wx + w["bias"][0], 3, 1), np.split(uh + w["bias"][1], 3, 1)
    return expit(xz + hz) * h + (1 - expit(xz + hz)) * np.tanh(xg + expit(xr + hr) * hg), c


@_over_time
def layer_norm_rnn(w, wx, uh, h, c):
    return np.tanh(_layer_norm(wx + uh, w["gamma"]) + w["bias"]), c


@_over_time
def layer_norm_lstm(w, wx, uh, h, c):
    z = _layer_norm(wx, w["input_gamma"]) + _layer_norm(uh, w["recurrent_gamma"]) + w["bias"]
    i, f, g, o = np.split(z, 4, axis=1)
    c = expit(f) * c + expit(i) * np.tanh(g)
    return expit(o) * np.tanh(_layer_norm(c, w["carry_gamma"]) + w["carry_beta"]), c


@_over_time
def layer_norm_gru(w, wx, uh, h, c):
    n = 2 * h.shape[1]
    gates = _layer_norm(wx[:, :n], w["input_gate_gamma"]) + _layer_norm(uh[:, :n], w["recurrent_gate_gamma"])
    z, r = np.split(expit(gates + w["bias"][:n]), 2, axis=1)
    g = _layer_norm(wx[:, n:], w["input_gamma"]) + r * _layer_norm(uh[:, n:], w["recurrent_gamma"])
    return z * h + (1 - z) * np.tanh(g + w["bias"][n:]), c


def calibrated_dense(w, x):
    scaled = {"kernel_scale": w["kernel_scale"] * w["data_scale"], "bias": w["bias"] + w["data_shift"]}
    return normalized(dense, kernel=0)(w | scaled, x)


def scaled_sigmoid(w, x):
    return 4 * expit(x @ w["kernel"] + w["bias"]) - 2
