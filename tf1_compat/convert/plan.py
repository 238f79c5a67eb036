"""Runs a program stage by stage, each through its layer, where the monitor and `initialize` can see it."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from tf1_compat.convert.execution import Environment, Routine, Run
from tf1_compat.convert.ops import values
from tf1_compat.convert.program import Program, Ref, Stage, producer
from tf1_compat.convert.scope_layer import ScopeLayer


class Plan:
    """A program, made ready to run through `layers`."""

    def __init__(self, source: Program, layers: Mapping[str, ScopeLayer]) -> None:
        self.program = source
        self._stages: list[tuple[Stage, Any, Routine, Ref, list[Ref]]] = []
        kept = {*source.outputs, *source.losses, *(value for _, value in source.updates)}
        for stage in reversed(source.stages):
            layer, nodes, result = layers.get(stage.layer or ""), stage.nodes, stage.output
            if hasattr(layer, "activation"):
                nodes, result = nodes[:-1], nodes[-1].inputs[0]
            own = {node.name for node in stage.nodes}
            used = {result, *(x for node in stage.nodes for x in node.inputs if producer(x) not in own)}
            spent = list(used - kept)
            kept |= used
            self._stages.append((stage, layer, Routine(nodes, kept), result, spent))
        self._stages.reverse()

    def __call__(self, inputs: Sequence[Any], run: Run) -> Environment:
        environment = dict(zip(self.program.inputs, inputs, strict=True))
        for stage, layer, routine, result, spent in self._stages:
            if layer is None:
                routine(environment, run)
            else:
                compute = functools.partial(_run_stage, routine, environment, run, stage.input, result)
                environment[stage.output] = layer(values.as_tensor(environment[stage.input]), stage=compute)
            for source in spent:
                environment.pop(source, None)
        return environment


def _run_stage(routine: Routine, environment: Environment, run: Run, source: Ref, result: Ref, x: Any) -> Any:
    environment[source] = x
    routine(environment, run)
    return values.as_tensor(environment[result])
