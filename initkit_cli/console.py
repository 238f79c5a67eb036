"""Printing for both commands."""

import os
import sys
from typing import TextIO

FAILED = 2


def say(text: str, stream: TextIO) -> None:
    """Print whatever the stream's encoding is, and whether or not anything still reads it."""
    try:
        print(
            text.encode(stream.encoding, "backslashreplace").decode(stream.encoding), file=stream, flush=True
        )
    except BrokenPipeError:
        discard(stream)


def discard(stream: TextIO) -> None:
    """Its reader, such as `head`, has seen enough. Python would try to flush it again at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def fail(program: str, error: Exception) -> int:
    """One line in place of a traceback, whose exit status of 1 would read as a result."""
    say(f"{program}: error: {' '.join(str(error).split()) or repr(error)}", sys.stderr)
    return FAILED
