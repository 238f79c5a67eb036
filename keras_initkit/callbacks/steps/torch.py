"""`Steps` on torch, where an execution is a list of batches."""

from typing import Any

import torch

from keras_initkit.callbacks.steps import Clock, Steps
from keras_initkit.signal.recorder import Recorder


class BackendSteps(Steps):
    def execute(self, clock: Clock, *args: Any) -> Any:
        (batches,), logs = args, {}
        while batches:
            count = int(min(clock.until_sample(), len(batches)))
            if count:
                logs = self.plain(batches[:count])
                clock.advance(count)
            else:
                logs = self._sample_or(clock, self._tapped, self.plain, batches[:1])
            batches = batches[count or 1 :]
        return logs

    @property
    def is_chief(self) -> bool:
        return not torch.distributed.is_initialized() or torch.distributed.get_rank() == 0

    def _tapped(self, batches: list[Any]) -> tuple[Any, Any]:
        recorder = Recorder(self.model, self.select)
        with recorder.listening():  # eagerly, even under jit_compile: Dynamo can't trace the hooks
            logs = self.model.train_step(batches[0])
        vector = self._pack(recorder)
        return logs, None if vector is None else vector.cpu().numpy()[None]
