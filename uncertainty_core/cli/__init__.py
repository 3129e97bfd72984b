"""The ``doubtmap`` command. Each command imports torch only once it runs."""

import gc
import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from uncertainty_core.cli import (
    app,
    audit,
    evaluate,
    explain,
    models,
    reproduce,
    review,
    scan,
    training,
)
from uncertainty_core.cli.console import complain, plain_warnings
from uncertainty_core.errors import InputError

BAD_INPUT, INTERRUPTED = 2, 130

cli = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
cli.command()(app.app)
cli.command()(explain.explain)
cli.command()(scan.scan)
cli.command()(audit.audit)
cli.command(cls=review.ReviewCommand)(review.review)
cli.command()(training.train)
cli.command()(training.adapt)
cli.command()(training.calibrate)
evaluations = typer.Typer(help="Measure how far a model can be trusted.", rich_markup_mode=None)
evaluations.command()(evaluate.deletion)
evaluations.command()(evaluate.mosaics)
evaluations.command()(evaluate.ood)
evaluations.command()(evaluate.segmentation)
evaluations.command()(evaluate.detection)
cli.add_typer(evaluations, name="evaluate")
cli.command()(reproduce.reproduce)
cli.command()(models.models)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"doubtmap {version('doubtmap')}")
        raise typer.Exit


@cli.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """See where an image classifier is unsure, and why. With no command, opens the app."""


def launch() -> int:
    """``main``, in a process of its own. Collecting garbage would take a quarter of a short one."""
    gc.set_threshold(100_000, 20, 20)  # imports make countless objects that live for ever
    try:
        return main()
    finally:
        gc.freeze()  # or each is visited again on the way out


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code. Bad input gives one line and no traceback."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if not arguments or (
        arguments[0].startswith("-") and arguments[0] not in ("--help", "--version")
    ):
        arguments.insert(0, "app")
    if isinstance(sys.stdout, io.TextIOWrapper):  # not every terminal has quotes or accents
        sys.stdout.reconfigure(errors="replace")
    try:
        with plain_warnings():
            return cli(arguments, prog_name="doubtmap", standalone_mode=False) or 0
    except InputError as error:
        complain(str(error))
    except typer.TyperException as error:
        complain(f"{error.format_message()} See doubtmap --help.")
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED
    return BAD_INPUT
