"""Stops the training of a frozen graph whose batch norms have lost their updates.

It would train on the batch's statistics and then predict with the old ones. Inference is right as it is.
"""

from typing import Any

from tf1_compat.convert.ops.table import lowers
from tf1_compat.convert.ops.values import Raw
from tf1_compat.convert.passes.graph import Graph
from tf1_compat.convert.program import Ref


@lowers("StaleStatistics")
def stale_statistics(x: Raw, *, example: str, run: Any) -> Any:
    if run.training:
        raise ValueError(
            "Freezing took the updates of the moving statistics out of the graph, so the model can infer but "
            "can't train. Convert the checkpoint instead, or feed the training flag False in both modes. To "
            f"train and leave them as they are, say so (exclude=[{example!r}], --exclude {example})."
        )
    return x


def guarded(graph: Graph, output: Ref, example: str) -> Ref:
    """`example` names one of the statistics."""
    result = graph.add("StaleStatistics", output, scope="stale_statistics", example=example)
    if spec := graph.specs.get(graph.resolve(output)):
        graph.specs[result] = spec
    return result
