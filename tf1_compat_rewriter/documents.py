"""Python files and notebooks, each as one piece of `Code` whose edits can be written back."""

import bisect
import io
import itertools
import json
import re
import tokenize
from pathlib import Path
from typing import Any

from tf1_compat_rewriter.imports import Code, Edit, apply, split_lines

MAX_BYTES = {".py": 8 * 2**20, ".ipynb": 256 * 2**20}

_MAGIC = re.compile(r"\s*(?:[%!?]|[\w\s,.]+=\s*[%!]|[\w.*]+\?+\s*$|(?:cd|ls|pip|pwd)\s)")
_PYTHON_CELL_MAGIC = re.compile(r"\s*%%(capture|prun|time|timeit)\b")
_SOURCE_KEY = re.compile(r'"source"\s*:\s*')


class Unreadable(Exception):
    """Its message follows the file's name."""


class PythonFile:
    def __init__(self, data: bytes) -> None:
        self.encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        self.text = data.decode(self.encoding)
        self.code = Code(self.text)

    def place(self, line: int) -> str:
        return str(line)

    def edited(self, edits: list[Edit]) -> str:
        return apply(self.text, edits)


class Notebook:
    """Its code is that of all its cells, with IPython's magics blanked out, character for character."""

    def __init__(self, data: bytes) -> None:
        self.encoding = json.detect_encoding(data)
        self.text = data.decode(self.encoding)
        notebook = json.loads(self.text)
        if not isinstance(notebook, dict) or not isinstance(notebook.get("cells"), list):
            raise ValueError("it is not a notebook of format 4. Save it again in Jupyter")
        python = (
            notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python").startswith("python")
        )
        self._sources = [cell.get("source", "") for cell in notebook["cells"]]
        self._cells = [
            _masked(f"{''.join(source)}\n", number) if python and cell.get("cell_type") == "code" else ""
            for number, (cell, source) in enumerate(zip(notebook["cells"], self._sources, strict=True), 1)
        ]
        self._starts = [0, *itertools.accumulate(map(len, self._cells))]
        self.code = Code("".join(self._cells))

    def place(self, line: int) -> str:
        index = bisect.bisect_right(self._starts, self.code.line_starts[line - 1]) - 1
        return f"cell {index + 1}:{line - self.code.line_starts.index(self._starts[index])}"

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


def _masked(source: str, number: int) -> str:
    lines = split_lines(source)
    if source.lstrip().startswith("%%") and not _PYTHON_CELL_MAGIC.match(source):
        return re.sub(r"[^\r\n]", " ", source)
    while True:
        try:
            return Code("".join(lines)).text
        except SyntaxError as error:
            # An unclosed quote or bracket in a magic is reported on its own line too.
            at = min(error.lineno or 1, len(lines)) - 1
            if not _MAGIC.match(lines[at]):
                raise Unreadable(f"cell {number}:{at + 1}: does not parse: {error.msg}") from error
        filler = "0"  # A magic may be all that a block holds.
        for index in range(at, len(lines)):
            line = lines[index]
            lines[index] = re.sub(r"[^\r\n]", " ", line)
            indent = len(line) - len(line.lstrip())
            lines[index] = line[:indent] + filler + lines[index][indent + len(filler) :]
            filler = ""
            if not line.rstrip().endswith("\\"):
                break


Document = PythonFile | Notebook


def read(path: Path) -> Document:
    notebook = path.suffix == ".ipynb"
    limit = MAX_BYTES[".ipynb" if notebook else ".py"]
    try:
        if path.stat().st_size > limit:
            raise Unreadable(f" is larger than {limit // 2**20} MB")
        return (Notebook if notebook else PythonFile)(path.read_bytes())
    except SyntaxError as error:
        raise Unreadable(f"{error.lineno or 1}: does not parse: {error.msg}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Unreadable(f"{line}: is not {error.encoding}, and declares no other encoding") from error
    except json.JSONDecodeError as error:
        raise Unreadable(f"{error.lineno}: is not valid JSON: {error.msg}") from error
    except (RecursionError, MemoryError) as error:
        raise Unreadable(" is nested more deeply than Python can parse") from error
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise Unreadable(f" can't be read: {error}") from error
