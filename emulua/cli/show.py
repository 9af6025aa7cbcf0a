"""Prints a result: what the snippet gave goes to standard output, and all else to standard error."""

import sys
from typing import TYPE_CHECKING

import click

from emulua.paths import Home
from emulua.source import printable

if TYPE_CHECKING:
    from emulua.result import Result


def note(text: str) -> None:
    click.secho(printable(text), err=True, dim=True)


def result(shown: Result) -> None:
    for notice in shown.notices:
        note(f"[{notice}]")
    if shown.output:
        click.echo(printable(shown.output))
    if not shown.ok:
        click.secho(printable(shown.shown()), err=True, fg="red")
    elif shown.text:
        click.echo(printable(shown.text))
    for number, png in enumerate(shown.pictures, 1):
        from emulua.pictures import readable

        path = Home().work / f"screenshot-{shown.seq}-{number}.png"
        path.write_bytes(readable(png))
        click.echo(path)


def result_and_trailer(shown: Result) -> None:
    result(shown)
    if sys.stderr.isatty():
        note(shown.trailer())
