"""Python files and notebooks, each as one piece of `Code` whose edits can be written back."""

import bisect
import contextlib
import itertools
import json
import re
import tokenize
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tf1_compat_rewriter.imports import Code, Edit, apply, split_lines
from tf1_compat_rewriter.magics import masked

MAX_BYTES = {".py": 8 * 2**20, ".ipynb": 256 * 2**20}

_SOURCE_KEY = re.compile(r'"source"\s*:\s*')


class Unreadable(Exception):
    """Its message follows the file's name."""


class PythonFile:
    def __init__(self, path: Path) -> None:
        data = path.read_bytes()
        try:
            self.encoding, _ = tokenize.detect_encoding(iter(data.splitlines(keepends=True)).__next__)
        except SyntaxError as error:
            raise Unreadable(f"1: can't be decoded: {error.msg}. Save it as UTF-8") from error
        self.text = data.decode(self.encoding)
        self.code = Code(self.text, str(path))
        self.source = self.text

    def place(self, line: int) -> str:
        return str(line)

    def edited(self, edits: list[Edit]) -> str:
        return apply(self.text, edits)


class Notebook:
    """Its code is that of all its cells, with IPython's magics blanked out, character for character."""

    def __init__(self, path: Path) -> None:
        data = path.read_bytes()
        self.encoding = json.detect_encoding(data)
        self.text = data.decode(self.encoding)
        notebook = json.loads(self.text)
        if not isinstance(notebook, dict) or not isinstance(notebook.get("cells"), list):
            raise ValueError("it is not a notebook of format 4. Save it again in Jupyter")
        python = (
            notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python").startswith("python")
        )
        self._sources = [cell.get("source", "") for cell in notebook["cells"]]
        cells = [
            f"{''.join(source)}\n" if python and cell.get("cell_type") == "code" else ""
            for cell, source in zip(notebook["cells"], self._sources, strict=True)
        ]
        self.source = "".join(cells)  # with the magics
        self._starts = [0, *itertools.accumulate(map(len, cells))]
        if self._starts[-1] > MAX_BYTES[".py"]:
            raise Unreadable(f" has more than {MAX_BYTES['.py'] // 2**20} MB of code")
        self._first_lines = list(itertools.accumulate((len(split_lines(cell)) for cell in cells), initial=1))
        try:
            self.code = Code("".join(map(masked, cells)))
        except SyntaxError as error:
            raise Unreadable(f"{self.place(error.lineno or 1)}: does not parse: {error.msg}") from error

    def place(self, line: int) -> str:
        number = bisect.bisect_right(self._first_lines, line)
        return f"cell {number}:{line - self._first_lines[number - 1] + 1}"

    def edited(self, edits: list[Edit]) -> str:
        """The notebook's JSON with only the changed cells' sources written again."""
        by_cell: dict[int, list[Edit]] = {}
        for edit in edits:
            # What is inserted between two cells ends the first, unless it is the very start.
            at = edit.start - (edit.start == edit.end and edit.start > 0)
            index = bisect.bisect_right(self._starts, at) - 1
            base = self._starts[index]
            text = f"{edit.text.rstrip()}\n" if edit.start == self._starts[index + 1] else edit.text
            by_cell.setdefault(index, []).append(Edit(edit.start - base, edit.end - base, text))
        changes = []
        spans = self._source_spans()
        for index, cell_edits in by_cell.items():
            old = self._sources[index]
            new = apply(f"{''.join(old)}\n", cell_edits).removesuffix("\n")
            start, end = spans[index]
            changes.append(Edit(start, end, _like(self.text[start:end], new)))
        return apply(self.text, changes)

    def _source_spans(self) -> dict[int, tuple[int, int]]:
        """Where each cell's source lies in the JSON. Metadata and outputs may have a "source" too."""
        spans, keys = {}, _SOURCE_KEY.finditer(self.text)
        for index, source in enumerate(self._sources):
            for key in keys if source else ():
                value, end = json.JSONDecoder().raw_decode(self.text, key.end())
                if value == source:
                    spans[index] = key.end(), end
                    break
        return spans


def _like(old: str, source: str) -> str:
    """`source` as JSON, laid out as `old` is."""

    def dump(value: Any) -> str:
        return json.dumps(value, ensure_ascii=old.isascii())

    if not old.startswith("["):
        return dump(source)
    inside = old[1:-1]
    before, after = inside[: -len(inside.lstrip())], inside[len(inside.rstrip()) :]
    comma = match[1] if (match := re.search(r'\\n"(\s*,\s*)"', inside)) else f",{before}"
    return f"[{before}{comma.join(map(dump, split_lines(source)))}{after}]"


Document = PythonFile | Notebook


def read(path: Path) -> Document:
    notebook = path.suffix.lower() == ".ipynb"
    limit = MAX_BYTES[".ipynb" if notebook else ".py"]
    with reporting():
        if not path.is_file():
            raise Unreadable(" is not a regular file")
        if path.stat().st_size > limit:
            raise Unreadable(f" is larger than {limit // 2**20} MB")
        return (Notebook if notebook else PythonFile)(path)


@contextlib.contextmanager
def reporting() -> Iterator[None]:
    """Turn whatever a bad file raises into `Unreadable`."""
    try:
        yield
    except SyntaxError as error:
        raise Unreadable(f"{error.lineno or 1}: does not parse: {error.msg}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Unreadable(f"{line}: is not {error.encoding}, and declares no other encoding") from error
    except json.JSONDecodeError as error:
        raise Unreadable(f"{error.lineno}: is not valid JSON: {error.msg}") from error
    except (RecursionError, MemoryError) as error:  # The parser raises both for depth.
        raise Unreadable(" is nested more deeply than Python can parse, or memory ran out") from error
    except (OSError, LookupError, ValueError, TypeError, AttributeError) as error:
        raise Unreadable(f" can't be read: {error}") from error
