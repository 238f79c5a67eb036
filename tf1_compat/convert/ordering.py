"""Walks graphs of any depth, without recursion."""

from collections.abc import Callable, Iterable

Parents = Callable[[str], Iterable[str]]


def ancestors(roots: Iterable[str], parents: Parents) -> set[str]:
    """`roots` and all that they depend on. The graph may have cycles."""
    found = set(roots)
    pending = list(found)
    while pending:
        for parent in parents(pending.pop()):
            if parent not in found:
                found.add(parent)
                pending.append(parent)
    return found


def parents_first(roots: Iterable[str], parents: Parents) -> list[str]:
    """`roots` in their own order, except that each follows all that it depends on."""
    order: list[str] = []
    finished: dict[str, bool] = {}
    for root in roots:
        if root in finished:
            continue
        finished[root] = False
        stack = [(root, iter(parents(root)))]
        while stack:
            name, remaining = stack[-1]
            if (parent := next(remaining, None)) is None:
                finished[name] = True
                order.append(stack.pop()[0])
            elif parent not in finished:
                finished[parent] = False
                stack.append((parent, iter(parents(parent))))
            elif not finished[parent]:
                raise ValueError(f"{parent!r} depends on itself, other than through a loop.")
    return order
