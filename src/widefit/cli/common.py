"""The options that several commands take, and how a command ends when the user made a mistake."""

import signal
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand, TyperOption

from widefit._core.errors import InputError
from widefit._runtime.terminal import printable

Data = Annotated[
    Path,
    Argument(metavar="DATA", help="Text (or .gz), xlsx, Parquet, GEO, GCT, PLINK (.bed, .raw), VCF, .h5ad and more."),
]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the results.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Worker processes; by default one for each core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")]
_LISTS = ("missing", "categories", "drop", "covariates", "preprocess", "methods", "times")


class Command(TyperCommand):
    """Refuses a second value for an option that takes one, where the parser would keep the last in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = Counter(self.make_parser(ctx).parse_args(args=list(args))[2])
        for option, count in given.items():
            if count > 1 and isinstance(option, TyperOption) and not option.multiple:
                if not option.is_flag:
                    ctx.fail(f"{option.opts[0]} is given {count} times, and takes one value. Give it once.")
                if len(both := {*option.opts, *option.secondary_opts}.intersection(args)) > 1:
                    ctx.fail(f"{' and '.join(sorted(both))} contradict each other. Give one of them.")
        return super().parse_args(ctx, args)


def names_option(help: str) -> Any:
    return Option(metavar="A,B", help=help)


def column_option(help: str, *flags: str) -> Any:
    return Option(*flags, metavar="COLUMN", help=help)


def reading(
    transpose: Annotated[bool, Option("--transpose", help="Features are rows and samples are columns.")] = False,
    id_column: Annotated[str | None, column_option("The column of sample IDs, if it is not found.", "--id")] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook, or an R file's object.")] = None,
    samples: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Another table, joined by ID, for named columns. Repeatable.")
    ] = None,
    samples_sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet or R object of --samples.")] = None,
    by_position: Annotated[bool, Option("--by-position", help="Pair --samples in order, if there are no IDs.")] = False,
    encoding: Annotated[str | None, Option(metavar="NAME", help="Of text files; by default UTF-8.")] = None,
    layer: Annotated[str | None, Option(metavar="NAME", help="The layer of an .h5ad file; by default X.")] = None,
    long: Annotated[str | None, Option(metavar="SAMPLE,FEATURE,VALUE", help="If each value has its own row.")] = None,
    fill: Annotated[float | None, Option(metavar="NUMBER", help="What a gap among the features stands for.")] = None,
    missing: Annotated[list[str] | None, names_option("More codes that mean a missing value.")] = None,
    where: Annotated[
        list[str] | None, Option(metavar="COLUMN=VALUE", help="Keep only matching samples; also !=. Repeatable.")
    ] = None,
    drop: Annotated[list[str] | None, names_option("Columns that are not features; also patterns, as qc_*.")] = None,
    features: Annotated[
        list[str] | None, Option(metavar="FIRST:LAST", help="The only features: ranges of columns, names or patterns.")
    ] = None,
) -> None:
    """The options of every command that reads a table."""


def with_options[T: Callable[..., None]](*groups: Callable[..., None]) -> Callable[[T], T]:
    """Gives a command the parameters of some functions too, which it takes as `**options`."""

    def extend(command: T) -> T:
        functions: list[Callable[..., None]] = [command, *groups]
        every = [parameter for one in functions for parameter in signature(one).parameters.values()]
        named = [parameter for parameter in every if parameter.kind != parameter.VAR_KEYWORD]
        command.__signature__ = Signature(named)  # type: ignore[attr-defined]
        return command

    return extend


def arguments(given: dict[str, Any]) -> dict[str, Any]:
    """A command's `locals()`, as its function in the API takes them."""
    given = dict(given)
    return {name: joined(value) if name in _LISTS else value for name, value in (given.pop("options") | given).items()}


def joined(values: list[str] | None) -> Any:
    return None if values is None else ",".join(values)


def echo(text: object, err: bool = False) -> None:
    """Print text that may hold users' words."""
    typer.echo(printable(str(text), sys.stderr if err else sys.stdout), err=err)


class _Terminated(KeyboardInterrupt):
    """SIGTERM, with which batch systems end a job, unwinds as Ctrl-C does."""


def _terminate(*_: Any) -> None:
    raise _Terminated


@contextmanager
def mistakes_as_messages(interrupted: str = "Interrupted.") -> Iterator[None]:
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, _terminate))
        try:
            yield
        except (InputError, MemoryError) as error:
            text = str(error) if isinstance(error, InputError) else "Out of memory. Use fewer --jobs or fewer features."
            echo(f"Error: {text}", err=True)
            raise typer.Exit(2) from None
        except KeyboardInterrupt as stop:
            echo(interrupted, err=True)
            raise typer.Exit(128 + (signal.SIGTERM if isinstance(stop, _Terminated) else signal.SIGINT)) from None
