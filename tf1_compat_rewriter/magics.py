"""IPython's magics and shell commands, which stand in a notebook's cells but are not Python."""

import contextlib
import re
import tokenize
from collections.abc import Iterator

from tf1_compat_rewriter.imports import split_lines

_MAGIC = re.compile(
    r"""\s*+(?: [%!?]
              | [\w\s,.]++=\s*+[%!]
              | [\w.*]++\?++\s*$
              | (?:cat|cd|conda|cp|ls|mkdir|mv|pip|pwd|rm)\s++(?![,(]|\S{0,2}=) )""",
    re.VERBOSE,
)
_PYTHON_CELL_MAGIC = re.compile(r"\s*%%(capture|prun|time|timeit)\b")


def _blank(text: str) -> str:
    return re.sub(r"[^\r\n]", " ", text)


def masked(cell: str) -> str:
    """`cell` with its magics blanked out, character for character."""
    if cell.lstrip().startswith("%%") and not _PYTHON_CELL_MAGIC.match(cell):
        return _blank(cell)
    lines = split_lines(cell)
    if not any(map(_MAGIC.match, lines)):
        return cell
    # A magic can only stand where a statement starts, so the tokenizer is given each line as it asks for it.
    starts_statement, last = True, ""

    def feed() -> Iterator[str]:
        nonlocal starts_statement
        continued = False
        for index, line in enumerate(lines):
            if continued or (starts_statement and _MAGIC.match(line)):
                indent = line[: len(line) - len(line.lstrip())]
                filler = f"{indent}0" if last == ":" and not continued else ""  # A block can't be empty.
                lines[index] = filler + _blank(line[len(filler) :])
                continued = line.rstrip().endswith("\\")
            starts_statement = False
            yield lines[index].rstrip("\r\n") + "\n"

    within = False
    with contextlib.suppress(tokenize.TokenError, SyntaxError):  # The parser will say what is wrong.
        for token in tokenize.generate_tokens(feed().__next__):
            if token.type == tokenize.NEWLINE or (token.type == tokenize.NL and not within):
                starts_statement, within = True, False
            elif token.string.strip() and token.type != tokenize.COMMENT:
                last, within = token.string, True
    return "".join(lines)
