"""Options that several commands share, and the emulator that they pick."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from emulua.api import Emulator
    from emulua.link.transport import Transport


CLIENTS = ("claude-code", "claude-desktop", "cursor", "vscode", "codex")

emulator = click.option("--emulator", metavar="ID|KIND", help="Which one, if several are connected.")
transport = click.option("--transport", type=click.Choice(["file", "socket"]), help="Use only this one.")
unsafe = click.option("--unsafe", is_flag=True, help="Lift the sandbox: Lua can do all that you can.")
_rom = click.option("--rom", type=click.Path(path_type=Path), help="Use a throw-away emulator on this ROM.")


def target[F: Callable[..., Any]](command: F) -> F:
    """The options that `open_target` takes."""
    return _rom(emulator(transport(unsafe(command))))


def open_target(
    via: str,
    rom: Path | None,
    emulator: str | None,
    transport: Transport | None,
    unsafe: bool,
    symbols: bool | bytes = True,
) -> Emulator:
    from emulua import api

    if rom:
        return api.launch(rom, emulator, private=True, symbols=symbols, transport=transport, unsafe=unsafe, via=via)
    return api.connect(emulator, transport=transport, unsafe=unsafe, via=via)
