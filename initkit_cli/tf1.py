"""`tf1-compat run`, `tf1-compat upgrade` and `tf1-compat convert`."""

import argparse
import sys
from collections.abc import Sequence

FAILED = 2


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser("tf1-compat", description="Run TensorFlow 1 programs on today's stack.")
    top.add_subparsers(required=True, metavar="COMMAND")
    return top


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    try:
        return arguments.run(arguments)
    except Exception as error:
        print(f"tf1-compat: error: {' '.join(str(error).split()) or repr(error)}", file=sys.stderr)
        return FAILED


if __name__ == "__main__":
    sys.exit(main())
