"""`Steps` on torch, where an execution is a list of batches."""

import contextlib
import copy
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import torch
import torch.distributed as dist
from torch.optim.optimizer import register_optimizer_step_pre_hook

from keras_initkit import _keras_private
from keras_initkit.callbacks.steps import Clock, Fault, Outcome, Steps
from keras_initkit.callbacks.steps.journal import Journal, JournalingRecorder
from keras_initkit.signal import backends
from keras_initkit.signal.outputs import Shares
from keras_initkit.signal.recorder import Recorder

_OWN_SHARE = (
    "logs the activations of this rank's share of the batch. For the whole batch, give every rank one"
)
_UNEVEN = "leaves out the samples in which the ranks ran different layers"


class BackendSteps(Steps):
    """The tapped step is eager, even under `jit_compile`: Dynamo can't trace the hooks."""

    def execute(self, clock: Clock, *args: Any) -> Any:
        (batches,), logs = args, {}
        while batches:
            count = int(min(clock.until_sample(), len(batches)))
            if count:
                logs = self.plain(batches[:count])
                clock.advance(count)
            else:
                logs = self._sample(clock, self.plain, batches[:1])
            batches = batches[count or 1 :]
        return logs

    @property
    def is_chief(self) -> bool:
        return _ranks() == 1 or dist.get_rank() == 0

    def begin_fit(self) -> None:
        if _ranks() > 1:
            _monitored_fits(dist.get_rank(), add=1)

    def from_chief(self, number: int) -> int:
        return _gather(number)[0] if _ranks() > 1 and _every_rank_is_monitored() else number

    def _tapped(self, *args: Any) -> Outcome:
        ((batch,),) = args
        if _ranks() > 1:
            return self._tapped_among_ranks(batch)
        journal = Journal(self.model, on_host=self._frugal)
        try:
            return self._tapped_alone(batch, journal)
        finally:
            journal.clear()

    def _tapped_alone(self, batch: Any, journal: Journal) -> Outcome:
        recorder = JournalingRecorder(self.model, self.select, journal)
        if recorder.error:
            return Outcome(fault=Fault.of(recorder.error))
        native: list[Callable[[], object]] = []
        try:
            with _journaling_native_state(self.model, native), recorder.listening():
                logs = self.model.train_step(batch)
        except Exception as error:
            if not backends.load().is_out_of_memory(error):
                raise
            outcome = Outcome(fault=Fault.of(error))
        else:
            outcome = self._outcome(recorder, logs)
            if self._trains_like_own_step(journal):
                return outcome
        for undo in reversed(native):
            undo()
        journal.undo()
        self.model.zero_grad()
        return outcome._replace(trained=False)

    def _trains_like_own_step(self, journal: Journal) -> bool:
        if _keras_private.train_function_part(self.plain, _keras_private.TORCH_STEP) is None:
            return False
        if self.model.run_eagerly or not self.model.jit_compile:
            return True
        # Compiled code draws other random numbers than eager code does.
        generators = {(id(generator), "") for generator in backends.load().generators()}
        seeded = any(map(_keras_private.is_seed_state, journal.variables))
        return not (seeded or generators & journal.python.moved())

    def _tapped_among_ranks(self, batch: Any) -> Outcome:
        """One rank can't take its step back, since the others have joined in it."""
        recorder = Recorder(self.model, self.select)
        with recorder.listening():
            logs = self.model.train_step(batch)
        if self.model.ddp_model is None:  # Under model parallelism each rank has measured whole tensors.
            return self._outcome(recorder, logs)
        if not _every_rank_is_monitored():
            self.warnings[_OWN_SHARE] = ""
            return self._outcome(recorder, logs, Shares(_ranks(), lambda peaks: peaks))
        # The ranks must agree on how to go on, or some would wait for the others for ever.
        faults, measured = zip(*_gather((_fault_of(recorder), recorder.measured)), strict=True)
        if any(faults):
            return Outcome(None, True, logs, next(filter(None, faults)))
        if any(names != measured[0] for names in measured):
            self.warnings[_UNEVEN] = ""
            return Outcome(None, True, logs)
        own = self._outcome(recorder, logs, Shares(_ranks(), _maximum))
        faults, vectors = zip(*_gather((own.fault, own.vectors)), strict=True)
        if any(faults):
            return Outcome(None, True, logs, next(filter(None, faults)))
        return own._replace(vectors=np.concatenate(vectors))

    def _outcome(self, recorder: Recorder, logs: Any, shares: Shares | None = None) -> Outcome:
        vector = recorder.pack(self.layouts, shares)
        return Outcome(
            None if vector is None else vector.cpu().numpy()[None], True, logs, _fault_of(recorder)
        )


def _fault_of(recorder: Recorder) -> Fault | None:
    return Fault.of(recorder.error) if recorder.error else None


@contextlib.contextmanager
def _journaling_native_state(model: Any, undos: list[Callable[[], object]]) -> Iterator[None]:
    """Add to `undos` what takes back the work of torch's own modules and optimizers."""

    def save(tensors: Any) -> None:
        undos.extend(functools.partial(x.detach().copy_, x.detach().clone()) for x in tensors)

    def before_step(optimizer: Any, *_: Any) -> None:
        if threading.get_ident() == thread:
            save(x for group in optimizer.param_groups for x in group["params"] if x.grad is not None)
            undos.append(functools.partial(optimizer.load_state_dict, copy.deepcopy(optimizer.state_dict())))

    thread = threading.get_ident()
    for layer in _keras_private.all_layers(model):
        if isinstance(layer, keras.layers.TorchModuleWrapper) and layer.trainable:
            save(layer.module.buffers())
    with register_optimizer_step_pre_hook(before_step):
        yield


def _ranks() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def _monitored_fits(rank: int, add: int = 0) -> int:
    return dist.group.WORLD.get_group_store().add(f"keras_initkit/monitored_fits/{rank}", add)


def _every_rank_is_monitored() -> bool:
    """Many programs give callbacks to rank 0 alone. After a step, all ranks have begun their `fit`."""
    return len({_monitored_fits(rank) for rank in range(_ranks())}) == 1


def _gather(value: Any) -> list[Any]:
    values = [None] * _ranks()
    dist.all_gather_object(values, value)
    return values


def _maximum(x: torch.Tensor) -> torch.Tensor:
    dist.all_reduce(x, dist.ReduceOp.MAX)
    return x
