"""What can be decided about a file, and the user's own word on it."""

import enum
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Version(enum.Enum):
    TF1 = "TF1"
    TF2 = "TF2"
    COMPAT = "compat.v1"  # TF1's names, in a program that runs on today's TensorFlow as it is
    EITHER = "either"  # It computes the same on both.
    UNCLEAR = "unclear"


class Verdict(NamedTuple):
    version: Version
    reason: str = ""
    line: int = 0  # where the reason lies in the file itself


class Choices:
    """The files and folders that the user calls TF1 or TF2. The longest path that holds a file counts."""

    def __init__(self, tf1: Iterable[str | Path] = (), tf2: Iterable[str | Path] = ()) -> None:
        self._versions: dict[Path, Version] = {}
        self.add(tf1, tf2)

    def add(self, tf1: Iterable[str | Path], tf2: Iterable[str | Path]) -> None:
        old, new = _resolved(tf1), _resolved(tf2)
        if both := old & new:
            raise ValueError(f"{min(both)} is given as both TF1 and TF2.")
        self._versions |= dict.fromkeys(old, Version.TF1) | dict.fromkeys(new, Version.TF2)

    def update(self, others: "Choices") -> None:
        self._versions |= others._versions

    def of(self, path: Path) -> Version | None:
        if not self._versions:
            return None
        return next((self._versions[each] for each in (path, *path.parents) if each in self._versions), None)


def _resolved(paths: Iterable[str | Path]) -> set[Path]:
    found = {Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)}
    for path in found:
        if not path.exists():
            raise FileNotFoundError(f"{path} does not exist.")
    return {path.resolve() for path in found}
