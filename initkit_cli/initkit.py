"""`initkit diagnose` and `initkit report`."""

import argparse
import contextlib
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from initkit_cli.console import FAILED, fail, say

if TYPE_CHECKING:
    from keras_initkit import Report

HEALTHY, SICK = 0, 1


def parser() -> argparse.ArgumentParser:
    epilog = f"exit status: {HEALTHY} with no findings, {SICK} with findings, {FAILED} on an error"
    top = argparse.ArgumentParser(
        "initkit", description="Say what is wrong with a Keras model.", epilog=epilog
    )
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    diagnose = commands.add_parser("diagnose", help="run one batch through a saved model", epilog=epilog)
    diagnose.set_defaults(run=_diagnose)
    diagnose.add_argument("model", type=Path, metavar="MODEL.keras")
    diagnose.add_argument(
        "--data",
        type=Path,
        metavar="FILE",
        help="inputs as .npy, or inputs and targets as .npz (default: standard normal noise)",
    )
    diagnose.add_argument(
        "--batch-size", type=_positive, default=64, metavar="N", help="examples to use (default: 64)"
    )
    diagnose.add_argument(
        "--import",
        action="append",
        default=[],
        dest="modules",
        metavar="MODULE",
        help="a module or .py file that defines the model's own layers; may be repeated",
    )

    report = commands.add_parser("report", help="read what a VarianceMonitor logged", epilog=epilog)
    report.set_defaults(run=_report)
    report.add_argument("log_dir", metavar="LOGDIR", help="a folder or URL; runs below it are included")

    for command in (diagnose, report):
        command.add_argument("--json", action="store_true", help="print JSON in place of the table")
        command.add_argument(
            "--plot", type=Path, metavar="FILE", help="save variance and histograms against depth"
        )
    return top


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    try:
        with contextlib.redirect_stdout(sys.stderr):  # What a user's module prints must not spoil the JSON.
            reports = arguments.run(arguments)
        if arguments.plot:
            _plot(reports, arguments.plot)
    except Exception as error:
        return fail("initkit", error)
    say(_as_json(reports) if arguments.json else _as_text(reports), sys.stdout)
    return SICK if any(report.findings for report in reports.values()) else HEALTHY


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def _diagnose(arguments: argparse.Namespace) -> dict[str, "Report"]:
    from initkit_cli.model_files import load_model

    for path in filter(None, (arguments.model, arguments.data)):
        if not path.is_file():
            raise FileNotFoundError(f"{str(path)!r} is not a file.")
    model = load_model(arguments.model, arguments.modules)

    from initkit_cli.data_files import load_batch
    from keras_initkit import diagnose

    return {".": diagnose(model, *load_batch(arguments.data, model, arguments.batch_size))}


def _report(arguments: argparse.Namespace) -> dict[str, "Report"]:
    from keras_initkit_reports.reading import read_reports

    return read_reports(arguments.log_dir)


def _plot(reports: dict[str, "Report"], path: Path) -> None:
    for run, report in reports.items():
        suffix = "" if len(reports) == 1 or run == "." else "-" + run.replace("/", "-")
        report.plot(path.with_stem(path.stem + suffix))


def _as_json(reports: dict[str, "Report"]) -> str:
    runs = {run: report.to_dict() for run, report in reports.items()}
    if len(runs) == 1:
        return json.dumps(*runs.values(), indent=2)
    return json.dumps({"runs": runs}, indent=2)


def _as_text(reports: dict[str, "Report"]) -> str:
    return "\n\n".join(
        str(report) if report.step is None else f"Run {run!r}, step {report.step}\n\n{report}"
        for run, report in reports.items()
    )


if __name__ == "__main__":
    sys.exit(main())
