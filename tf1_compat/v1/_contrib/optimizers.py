"""The optimizers of `contrib.opt`. They override the hooks that `tf.train.Optimizer` has for subclasses."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from tf1_compat.v1._contrib.training import values_of

__all__ = [
    "AdamWOptimizer",
    "DecoupledWeightDecayExtension",
    "LazyAdamOptimizer",
    "MomentumWOptimizer",
    "NadamOptimizer",
    "ScipyOptimizerInterface",
    "extend_with_decoupled_weight_decay",
]


class _AdamVariant(tf.train.AdamOptimizer):
    def _constants(self, var: Any) -> list[Any]:
        """The rate with Adam's bias correction, both betas, and epsilon."""
        values = [*self._get_beta_accumulators(), self._lr_t, self._beta1_t, self._beta2_t, self._epsilon_t]
        power1, power2, rate, *rest = (tf.cast(value, var.dtype.base_dtype) for value in values)
        return [rate * tf.sqrt(1 - power2) / (1 - power1), *rest]

    def _apply_sparse(self, grad: Any, var: Any) -> Any:
        return self._resource_apply_sparse(grad.values, var, grad.indices)


class LazyAdamOptimizer(_AdamVariant):
    """Adam that leaves a row's moments alone in the steps where it has no gradient."""

    def _resource_apply_sparse(self, grad: Any, var: Any, indices: Any) -> Any:
        rate, beta1, beta2, epsilon = self._constants(var)
        m, v = self.get_slot(var, "m"), self.get_slot(var, "v")
        m_rows = beta1 * tf.gather(m, indices) + (1 - beta1) * grad
        v_rows = beta2 * tf.gather(v, indices) + (1 - beta2) * tf.square(grad)
        step = tf.scatter_sub(var, indices, rate * m_rows / (tf.sqrt(v_rows) + epsilon))
        return tf.group(step, tf.scatter_update(m, indices, m_rows), tf.scatter_update(v, indices, v_rows))


class NadamOptimizer(_AdamVariant):
    """Adam with Nesterov momentum (Dozat 2016)."""

    def _apply_dense(self, grad: Any, var: Any) -> Any:
        rate, beta1, beta2, epsilon = self._constants(var)
        m, v = self.get_slot(var, "m"), self.get_slot(var, "v")
        m, v = m.assign(beta1 * m + (1 - beta1) * grad), v.assign(beta2 * v + (1 - beta2) * tf.square(grad))
        return tf.group(var.assign_sub(rate * (beta1 * m + (1 - beta1) * grad) / (tf.sqrt(v) + epsilon)))

    _resource_apply_dense = _apply_dense

    def _resource_apply_sparse(self, grad: Any, var: Any, indices: Any) -> Any:
        rate, beta1, beta2, epsilon = self._constants(var)

        def rows(name: str, beta: Any, values: Any) -> Any:
            slot = self.get_slot(var, name)
            with tf.control_dependencies([slot.assign(beta * slot)]):
                return tf.gather(tf.scatter_add(slot, indices, (1 - beta) * values), indices)

        ahead = beta1 * rows("m", beta1, grad) + (1 - beta1) * grad
        scale = tf.sqrt(rows("v", beta2, tf.square(grad))) + epsilon
        return tf.group(tf.scatter_sub(var, indices, rate * ahead / scale))


class DecoupledWeightDecayExtension:
    """Shrinks each variable before its step, apart from the gradient (Loshchilov and Hutter 2019)."""

    def __init__(self, weight_decay: Any, *args: Any, **kwargs: Any) -> None:
        self._weight_decay = weight_decay
        self._decayed: set[Any] = set()
        super().__init__(*args, **kwargs)

    def minimize(
        self,
        loss: Any,
        global_step: Any = None,
        var_list: Sequence[Any] | None = None,
        gate_gradients: int = tf.train.Optimizer.GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: Any = None,
        decay_var_list: Sequence[Any] | None = None,
    ) -> Any:
        """As in 1.15, `decay_var_list` counts only in `apply_gradients`."""
        options = gate_gradients, aggregation_method, colocate_gradients_with_ops, name, grad_loss
        return super().minimize(loss, global_step, var_list, *options)  # type: ignore[misc]

    def apply_gradients(
        self,
        grads_and_vars: Any,
        global_step: Any = None,
        name: str | None = None,
        decay_var_list: Sequence[Any] | None = None,
    ) -> Any:
        self._decayed = {var.ref() for var in decay_var_list or []}
        return super().apply_gradients(grads_and_vars, global_step, name)  # type: ignore[misc]

    def _after_decay(self, hook: str, grad: Any, var: Any, *args: Any, indices: Any = None) -> Any:
        decays = []
        if not self._decayed or var.ref() in self._decayed:
            decay = self._weight_decay() if callable(self._weight_decay) else self._weight_decay
            with tf.control_dependencies([values_of(grad)]):  # In 1.15, the decay raced with the gradient.
                if indices is None:
                    decays = [var.assign_sub(decay * var)]
                else:
                    decays = [tf.scatter_sub(var, indices, decay * tf.gather(var, indices))]
        with tf.control_dependencies(decays):
            return getattr(super(), hook)(grad, var, *args)

    def _apply_dense(self, grad: Any, var: Any) -> Any:
        return self._after_decay("_apply_dense", grad, var)

    def _resource_apply_dense(self, grad: Any, var: Any) -> Any:
        return self._after_decay("_resource_apply_dense", grad, var)

    def _apply_sparse(self, grad: Any, var: Any) -> Any:
        return self._after_decay("_apply_sparse", grad, var, indices=grad.indices)

    def _resource_apply_sparse(self, grad: Any, var: Any, indices: Any) -> Any:
        return self._after_decay("_resource_apply_sparse", grad, var, indices, indices=indices)


def extend_with_decoupled_weight_decay(base_optimizer: type) -> type:
    return type("OptimizerWithDecoupledWeightDecay", (DecoupledWeightDecayExtension, base_optimizer), {})


class AdamWOptimizer(DecoupledWeightDecayExtension, tf.train.AdamOptimizer):
    def __init__(
        self,
        weight_decay: Any,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "AdamW",
    ) -> None:
        super().__init__(weight_decay, learning_rate, beta1, beta2, epsilon, use_locking, name)


class MomentumWOptimizer(DecoupledWeightDecayExtension, tf.train.MomentumOptimizer):
    def __init__(
        self,
        weight_decay: Any,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "MomentumW",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(weight_decay, learning_rate, momentum, use_locking, name, use_nesterov)


class ScipyOptimizerInterface:
    """Minimizes `loss` with `scipy.optimize.minimize`, by default with L-BFGS-B."""

    def __init__(
        self,
        loss: Any,
        var_list: Sequence[Any] | None = None,
        equalities: Sequence[Any] | None = None,
        inequalities: Sequence[Any] | None = None,
        var_to_bounds: Mapping[Any, tuple[Any, Any]] | None = None,
        **optimizer_kwargs: Any,
    ) -> None:
        self._variables = list(tf.trainable_variables() if var_list is None else var_list)
        self._shapes = [var.shape.as_list() for var in self._variables]
        self._ends = np.cumsum([np.prod(shape, dtype=int) for shape in self._shapes])[:-1]
        self._loss = self._with_gradient(loss)
        constraints = [("eq", equalities), ("ineq", inequalities)]
        self._constraints = [
            (kind, self._with_gradient(t)) for kind, tensors in constraints for t in tensors or []
        ]
        self.optimizer_kwargs = {"method": "L-BFGS-B"} | optimizer_kwargs
        if var_to_bounds is not None:
            bounds = [var_to_bounds.get(var, (-np.inf, np.inf)) for var in self._variables]
            sides = [
                self._packed(map(np.broadcast_to, side, self._shapes)) for side in zip(*bounds, strict=True)
            ]
            self.optimizer_kwargs["bounds"] = list(zip(*sides, strict=True))

    def _with_gradient(self, tensor: Any) -> list[Any]:
        pairs = zip(tf.gradients(tensor, self._variables), self._variables, strict=True)
        return [tensor, [tf.zeros_like(var) if g is None else tf.convert_to_tensor(g) for g, var in pairs]]

    @staticmethod
    def _packed(arrays: Any) -> Any:
        return np.concatenate([np.ravel(array) for array in arrays]).astype("float64")

    def minimize(
        self,
        session: Any = None,
        feed_dict: Mapping[Any, Any] | None = None,
        fetches: Sequence[Any] | None = None,
        step_callback: Callable[[Any], Any] | None = None,
        loss_callback: Callable[..., Any] | None = None,
        **run_kwargs: Any,
    ) -> None:
        """Leave the variables at the minimum. `loss_callback` gets `fetches` at each evaluation."""
        from scipy.optimize import minimize

        session = session or tf.get_default_session()

        def load(point: Any) -> None:
            parts = zip(self._variables, np.split(point, self._ends), self._shapes, strict=True)
            feed = {var.initializer.inputs[1]: part.reshape(shape) for var, part, shape in parts}
            session.run([var.initializer for var in self._variables], feed, **run_kwargs)

        def evaluate(point: Any, tensors: list[Any], extra: Sequence[Any] = ()) -> tuple[float, Any, Any]:
            load(point)
            value, gradients, fetched = session.run([*tensors, list(extra)], feed_dict)
            return float(np.sum(value)), self._packed(gradients), fetched

        def loss(point: Any) -> tuple[float, Any]:
            value, gradient, fetched = evaluate(point, self._loss, fetches or [])
            if loss_callback:
                loss_callback(*fetched)
            return value, gradient

        constraints = [
            {"type": kind, "fun": lambda x, t=t: evaluate(x, t)[0], "jac": lambda x, t=t: evaluate(x, t)[1]}
            for kind, t in self._constraints
        ]
        start = self._packed(session.run(self._variables))
        options = {"jac": True, "callback": step_callback, "constraints": constraints} | self.optimizer_kwargs
        load(minimize(loss, start, **options).x)
