"""The commands that run Lua: for a model, from a file, and by hand."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from emulua import source
from emulua.cli import options, show

if TYPE_CHECKING:
    from emulua.link.transport import Transport

_timeout = click.option("--timeout-ms", type=int, default=10_000, help="Stop a snippet after this long.")


@click.command()
@options.transport
@options.unsafe
def serve(transport: Transport | None, unsafe: bool) -> None:
    """Be an MCP server on standard input and output."""
    from emulua import server
    from emulua.client import Client

    server.serve(Client("mcp", transport=transport, unsafe=unsafe))


@click.command()
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False, allow_dash=True))
@click.option("-e", "--execute", "code", metavar="CODE", help="Run this instead of a file.")
@click.option("-d", "--description", help="One line for the journal and the emulator's console.")
@_timeout
@options.target
def run(file: str | None, code: str | None, description: str | None, timeout_ms: int, **target: Any) -> None:
    """Run a Lua file ("-" is standard input), or -e CODE.

    Prints what it printed and returned, and the path of each screenshot. A file can require and read the
    files in its folder.

    \b
    emulua run -e 'mcp.press("Start") mcp.screenshot()'
    emulua run --rom game.gb check.lua
    """
    from emulua.link.messages import Request

    if (file is None) == (code is None):
        raise click.UsageError("give a file, or -e CODE")
    if file is not None:
        code = source.decode(sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes(), file)
    assert code is not None
    request = Request(code, description or (f"run {Path(file).name}" if file else code), timeout_ms, roomy=True)
    request.script = os.path.abspath(file) if file and file != "-" else None
    with options.open_target("cli", **target) as emulator:
        result = emulator.send(request)
    show.result_and_trailer(result)
    sys.exit(0 if result.ok else 1)


@click.command()
@_timeout
@options.target
def repl(timeout_ms: int, **target: Any) -> None:
    """Type Lua, with history and completion. Ctrl-C stops a snippet, and Ctrl-D leaves."""
    from emulua.cli.repl import loop

    with options.open_target("repl", **target) as emulator:
        sys.exit(0 if loop(emulator, timeout_ms) else 1)


@click.command()
def demo() -> None:
    """Watch a cheat being made, through the MCP server, in the project's own game."""
    import asyncio

    from emulua.cli.demo import play

    sys.exit(0 if asyncio.run(play()) else 1)


COMMANDS = [serve, run, repl, demo]
