"""What stops a conversion."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

_NODES_SHOWN = 20


class Flaw(NamedTuple):
    op: str
    node: str
    reason: str = ""


class UnsupportedOpError(ValueError, NotImplementedError):
    """The graph has ops that can't be converted. Cut it after them with `inputs`, or before with `outputs`.

    Attributes:
        flaws: A named tuple `(op, node, reason)` for each. `reason` is "" if no form of the op converts.
    """

    def __init__(self, summary: str, flaws: Iterable[Flaw], remedy: str) -> None:
        self.flaws = sorted(set(flaws))
        nodes = defaultdict(list)
        for op, node, reason in self.flaws:
            nodes[f"{op} ({reason})" if reason else op].append(repr(node))
        lines = [f"  {op} at {abridged(names, _NODES_SHOWN)};" for op, names in nodes.items()]
        super().__init__("\n".join([f"{summary}:", *lines, remedy]))


def abridged(items: list[str], limit: int) -> str:
    return ", ".join(items[:limit]) + (f" and {len(items) - limit} more" if len(items) > limit else "")
