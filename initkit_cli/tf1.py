"""`tf1-compat run`, `tf1-compat upgrade` and `tf1-compat convert`."""

import argparse
import gc
import sys
from collections.abc import Sequence
from pathlib import Path

from initkit_cli.console import FAILED, discard, fail, say
from initkit_cli.convert import add_command

DONE, WOULD_CHANGE, UNCLEAR = 0, 1, 3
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
    _add_choices(run)
    run.add_argument(
        "command", nargs=argparse.PARSER, metavar="SCRIPT", help="the program, and its arguments"
    )

    upgrade = commands.add_parser(
        "upgrade",
        help="point a program's imports at tf1_compat.v1, in place",
        epilog=f"exit status: {WOULD_CHANGE} if --check finds a change, "
        f"{FAILED} if a file can't be upgraded, {UNCLEAR} if one needs --tf1 or --tf2",
    )
    upgrade.set_defaults(run=_upgrade)
    upgrade.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a file, notebook or folder")
    upgrade.add_argument("--check", action="store_true", help="write nothing, and list what would change")
    upgrade.add_argument("--diff", action="store_true", help="write nothing, and print the changes")
    _add_choices(upgrade)

    add_command(commands)
    return top


def _add_choices(command: argparse.ArgumentParser) -> None:
    for option, meaning in [("--tf1", "is TF1 code"), ("--tf2", "is TF2 code, and is left alone")]:
        command.add_argument(
            option,
            action="append",
            default=[],
            type=Path,
            metavar="PATH",
            help=f"this file or folder {meaning}, whatever the evidence; may be repeated",
        )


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
    from tf1_compat_rewriter import loading

    loading.choices.add(arguments.tf1, arguments.tf2)
    script, *args = arguments.command
    return (running.run_module if arguments.module else running.run_script)(script, args, arguments.package)


def _upgrade(arguments: argparse.Namespace) -> int:
    from tf1_compat_rewriter.upgrade import plan
    from tf1_compat_rewriter.verdicts import Choices

    gc.disable()  # Syntax trees are many objects and no cycles: looking for some is wasted work.
    try:
        found = plan(arguments.paths, Choices(arguments.tf1, arguments.tf2))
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
    if found.left_alone or found.unclear:
        summary += f", {len(found.left_alone)} left alone, {len(found.unclear)} unclear"
    for message in [*failures, *found.unclear]:
        print(f"{message}. It is left as it was.", file=sys.stderr)
    if found.unclear:
        print("Say which version each is, with --tf1 PATH or --tf2 PATH.", file=sys.stderr)
    lines = [*report, *found.left_alone, *found.warnings, *found.unsupported, summary]
    say("\n".join(lines), sys.stderr if arguments.diff else sys.stdout)
    sys.stdout.flush()
    if failures or found.unclear:
        return FAILED if failures else UNCLEAR
    return WOULD_CHANGE if arguments.check and found.changes else DONE


if __name__ == "__main__":
    sys.exit(main())
