"""Random ops that TF1 gave one seed draw the same numbers, as when an image and its mask flip alike."""

from collections import defaultdict

from tf1_compat.convert.ops.stochastic import SEEDS
from tf1_compat.convert.passes.graph import Graph
from tf1_compat.convert.program import Node, Ref


def nest_shared_seeds(graph: Graph) -> None:
    """Takes TF1's seeds away. Ops that had the same ones share a new seed at each call."""
    groups: dict[tuple[object, ...], list[Node]] = defaultdict(list)
    for node in graph.nodes.values():
        seeds = [node.attrs.pop(key, 0) for key in SEEDS]
        if any(seeds):  # For two zeros, TensorFlow picks a seed at random.
            groups[node.op, graph.contexts[node.name], *seeds].append(node)
    for first, *others in groups.values():
        if others:
            seed = graph.emitter(first.name, graph.contexts[first.name], graph.ranks[first.name])("Seed")
            for node in (first, *others):
                _draw_from(graph, node, seed)


def _draw_from(graph: Graph, node: Node, seed: Ref) -> None:
    body = graph.block([], [node.name], lambda other: other.name == node.name)
    emit = graph.emitter(node.name, graph.contexts[node.name], graph.ranks[node.name])
    graph.forward(node.name, emit("Seeded", seed, *body.parameters, body=body))
