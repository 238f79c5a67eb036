"""Gathers the flat nodes of each condition and loop into one node with blocks, innermost first."""

from collections import defaultdict

from tf1_compat.convert.ops.stochastic import draws
from tf1_compat.convert.ordering import ancestors
from tf1_compat.convert.passes.graph import Context, Graph, Guard
from tf1_compat.convert.passes.loops import nest_loop
from tf1_compat.convert.passes.seeds import nest_shared_seeds
from tf1_compat.convert.program import Block, Node, Ref, producer, ref


def nest(graph: Graph) -> None:
    nest_shared_seeds(graph)
    merges: dict[Context, list[Node]] = defaultdict(list)
    for node in graph.nodes.values():
        if node.op == "Merge":
            merges[*graph.contexts[node.name], Guard(node.inputs[0], True)].append(node)
    for context in sorted([*graph.loops, *merges], key=len, reverse=True):
        if context in graph.loops:
            nest_loop(graph, context)
        else:
            for group in _by_condition(graph, context, merges[context]):
                _nest_condition(graph, context, group)


def _side(graph: Graph, context: Context, side: bool, parameters: list[Ref], merges: list[Node]) -> Block:
    own = (*context[:-1], context[-1]._replace(side=side))
    results = [merge.inputs[1 + side] for merge in merges]
    return graph.block(parameters, results, lambda node: graph.contexts[node.name] == own)


def _by_condition(graph: Graph, context: Context, merges: list[Node]) -> list[list[Node]]:
    """Several `tf.cond` calls may test one tensor. Merges that share a node come from the same call."""
    inside = [node for side in (False, True) for node in _side(graph, context, side, [], merges).nodes]
    names = {node.name for node in inside if node.op != "Const"}
    links = defaultdict(list)
    for node in merges + inside:
        for source in names.intersection(map(producer, graph.inputs(node))):
            links[node.name].append(source)
            links[source].append(node.name)
    groups: list[list[Node]] = []
    group_of: dict[str, list[Node]] = {}
    for merge in merges:
        if merge.name not in group_of:
            groups.append([])
            group_of |= dict.fromkeys(ancestors([merge.name], links.__getitem__), groups[-1])
        group_of[merge.name].append(merge)
    return groups


def _nest_condition(graph: Graph, context: Context, merges: list[Node]) -> None:
    otherwise = _side(graph, context, False, [], merges)
    then = _side(graph, context, True, otherwise.parameters, merges)
    otherwise.parameters = then.parameters
    first = merges[0]
    emit = graph.emitter(first.name, context[:-1], graph.ranks[first.name])
    random = draws(then.nodes + otherwise.nodes)
    cond = emit("Cond", first.inputs[0], *then.parameters, then=then, otherwise=otherwise, draws=random)
    for index, merge in enumerate(merges):
        graph.forward(merge.name, ref(cond, index))
