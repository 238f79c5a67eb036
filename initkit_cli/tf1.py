"""`tf1-compat run`, `tf1-compat upgrade` and `tf1-compat convert`."""

import argparse
import gc
import sys
from collections.abc import Sequence
from pathlib import Path

from initkit_cli.console import FAILED, discard, fail, say
from initkit_cli.convert import add_command

DONE, WOULD_CHANGE = 0, 1
INTERRUPTED, CLOSED_PIPE = 130, 141  # as a shell reports those signals


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser("tf1-compat", description="Run TensorFlow 1 programs on today's stack.")
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    run = commands.add_parser("run", help="run a TF1 program, with no file changed", allow_abbrev=False)
    run.set_defaults(run=_run)
    run.add_argument("-m", dest="module", action="store_true", help="SCRIPT is a module, as in python -m")
    run.add_argument(
        "--package",
        action="append",
        default=[],
        metavar="NAME",
        help="an installed package that is TF1 code too; may be repeated",
    )
    run.add_argument(
        "command", nargs=argparse.PARSER, metavar="SCRIPT", help="the program, and its arguments"
    )

    upgrade = commands.add_parser(
        "upgrade",
        help="point a program's imports at tf1_compat.v1, in place",
        epilog=f"exit status: {WOULD_CHANGE} if --check finds a change, {FAILED} if a file can't be upgraded",
    )
    upgrade.set_defaults(run=_upgrade)
    upgrade.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a file, notebook or folder")
    upgrade.add_argument("--check", action="store_true", help="write nothing, and list what would change")
    upgrade.add_argument("--diff", action="store_true", help="write nothing, and print the changes")

    add_command(commands)
    return top


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    try:
        return arguments.run(arguments)
    except BrokenPipeError:
        discard(sys.stdout)
        return CLOSED_PIPE
    except KeyboardInterrupt:
        if arguments.run is _run:  # The program's own traceback shows where it was.
            raise
        print("tf1-compat: interrupted. No file is half written.", file=sys.stderr)
        return INTERRUPTED
    except Exception as error:
        return fail("tf1-compat", error)


def _run(arguments: argparse.Namespace) -> int:
    from initkit_cli import running

    script, *args = arguments.command
    return (running.run_module if arguments.module else running.run_script)(script, args, arguments.package)


def _upgrade(arguments: argparse.Namespace) -> int:
    from tf1_compat_rewriter.upgrade import plan

    gc.disable()  # Syntax trees are many objects and no cycles: looking for some is wasted work.
    try:
        found = plan(arguments.paths)
    finally:
        gc.enable()
    dry = arguments.check or arguments.diff
    failures, report = found.unreadable, []
    for change in found.changes:
        if arguments.diff:  # in the file's own encoding and line ends, so that `patch` takes it
            sys.stdout.buffer.write(change.diff())
        try:
            if not dry:
                change.write()
            report.append(f"{'would upgrade' if dry else 'upgraded'} {change.path}")
        except OSError as error:
            failures.append(f"{change.path}: can't be written: {error}")
    summary = (
        f"{len(report)} of {found.files} files {'would change' if dry else 'changed'}, "
        f"{len(failures)} failed, {len(found.unsupported)} uses of unsupported names"
    )
    for message in failures:
        print(f"{message}. It is left as it was.", file=sys.stderr)
    say("\n".join([*report, *found.unsupported, summary]), sys.stderr if arguments.diff else sys.stdout)
    sys.stdout.flush()
    return FAILED if failures else WOULD_CHANGE if arguments.check and found.changes else DONE


if __name__ == "__main__":
    sys.exit(main())
