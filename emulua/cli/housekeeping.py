"""The commands that set emulators up, and list, start and stop them, and look after their saves."""

import json
import sys
from pathlib import Path

import click

from emulua.cli import options, show
from emulua.errors import EmuluaError
from emulua.hosts import DEFAULT_PORTS
from emulua.paths import Home
from emulua.source import printable

_PROGRAM = click.Path(exists=True, path_type=Path)
_CLIENT = click.Choice(options.CLIENTS, case_sensitive=False)


def _home() -> Home:
    home = Home()
    home.prepare()
    return home


@click.command()
@click.option("--client", "client_names", type=_CLIENT, multiple=True, help="Add emulua to this MCP client's settings.")
@click.option("--mesen", type=_PROGRAM, help="Remember Mesen's program or Mesen.app, for launching.")
@click.option("--bizhawk", type=_PROGRAM, help="Remember EmuHawk.exe or EmuHawkMono.sh, for launching.")
@click.option("--core", "core_files", type=_PROGRAM, multiple=True, help="Remember a libretro core, for launching.")
def setup(client_names: tuple[str, ...], core_files: tuple[Path, ...], **named: Path | None) -> None:
    """Install the bridge scripts, and print the steps for each emulator and MCP client."""
    from emulua import install, variables
    from emulua.cli import clients, guidance
    from emulua.launcher import cores, programs

    home = _home()
    install.require_reachable(home)
    install.bridges(home)
    variables.remember(home)
    home.journal().mkdir(mode=0o700, parents=True, exist_ok=True)  # Made here, no MSIX client can redirect it.
    for kind, program in named.items():
        if program:
            programs.remember(home, kind, program)
            show.note(f"{kind} will be launched from {programs.find(home, kind)}")
    for core in core_files:
        show.note(f"{core.name} will run these: {' '.join(cores.remember(home, core))}")
    settings = [clients.settings_of(name) for name in client_names]
    for each in settings:
        clients.add(home, each)
    click.echo(guidance.steps(home, [each.file for each in settings]))


@click.command()
def doctor() -> None:
    """Say what is wrong, and how to mend it."""
    from emulua.cli.doctor import examine

    healthy = True
    for verdict, text in examine():
        colour = {"ok": "green", "note": "yellow", "problem": "red"}[verdict]
        click.echo(f"{click.style(verdict.ljust(7), fg=colour)} {printable(text)}")
        healthy &= verdict != "problem"
    sys.exit(0 if healthy else 1)


@click.command("list")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
def list_emulators(as_json: bool) -> None:
    """List the connected emulators."""
    from emulua import identity
    from emulua.link.cards import Cards

    home = _home()
    cards = Cards(home)
    found = cards.public()
    for card in found:
        game = identity.of_card(home, card)
        line = card.describe() + f", identity {game}" * bool(game)
        click.echo(json.dumps(card.model_dump() | {"identity": game}) if as_json else printable(line))
    for problem in cards.problems or ([] if found else ["no emulator is connected"]):
        show.note(problem)


@click.command("launch")
@click.argument("rom", type=click.Path(path_type=Path))
@click.option("--emulator", metavar="KIND", help="mesen, bizhawk, libretro, or mgba (embedded; for Game Boy and GBA).")
@click.option("--window", is_flag=True, help="Show it in Mesen or BizHawk, running at the console's speed.")
def launch_emulator(rom: Path, emulator: str | None, window: bool) -> None:
    """Start an emulator on a ROM or a zip, with the bridge loaded. It runs until `emulua stop`."""
    from emulua import launcher

    launched = launcher.start(Home(), rom, emulator, detached=True, window=window)
    click.echo(printable(launched.card.describe()))
    for note in launched.notes:
        show.note(note)


@click.command()
@click.argument("which", required=False, metavar="[ID|KIND]")
@options.emulator
def reload(which: str | None, emulator: str | None) -> None:
    """Start a launched emulator again from power-on, on its ROM's new build. It keeps its id and its save."""
    from emulua.client import Client

    with Client("cli") as client:
        click.echo(printable(client.reload(which or emulator)))


@click.command()
@click.argument("kind", type=click.Choice(list(DEFAULT_PORTS), case_sensitive=False))
@click.option("--port", type=int, help="RetroArch's command port, or PCSX2's PINE slot, if not the usual one.")
def attach(kind: str, port: int | None) -> None:
    """Connect to a RetroArch or PCSX2 that runs on this machine, until it quits or `emulua stop`."""
    from emulua import launcher

    click.echo(printable(launcher.attach(Home(), kind, port, detached=True)[0].describe()))


@click.command()
@click.argument("which", required=False, metavar="[ID|KIND]")
@options.emulator
def stop(which: str | None, emulator: str | None) -> None:
    """End an emulator that emulua launched, or detach from one."""
    from emulua import launcher

    click.echo(launcher.stop(_home(), which or emulator, "cli").farewell())


@click.command()
@options.emulator
def release(emulator: str | None) -> None:
    """End a hold, whoever began it."""
    from emulua.client import Client

    with Client("cli") as client:
        result = client.release(emulator)
    show.result(result)
    sys.exit(0 if result.ok else 1)


@click.command()
@click.argument("label", required=False)
@options.emulator
def clear(label: str | None, emulator: str | None) -> None:
    """Remove the callbacks with a label, or all."""
    from emulua.client import Client

    with Client("cli") as client:
        result = client.clear(label, emulator)
    show.result(result)
    sys.exit(0 if result.ok else 1)


@click.command()
@click.argument("count", type=click.IntRange(1), default=1)
@click.option("--redo", is_flag=True, help="Bring back what was undone.")
@click.option("--save", type=click.Choice(["keep", "restore"]), help="If the person's game has saved since.")
@options.emulator
def undo(count: int, redo: bool, save: str | None, emulator: str | None) -> None:
    """Take back the last COUNT calls that changed the game, whoever made them."""
    from emulua.client import Client

    with Client("cli") as client:
        result = client.undo(count, redo, save, emulator)
    if result.outcome == "failed":  # The snippet is not the person's, so its line says nothing.
        for notice in result.notices:
            show.note(f"[{notice}]")
        raise EmuluaError(result.text.splitlines()[0].removeprefix("snippet:1: "))
    show.result(result)
    sys.exit(0 if result.ok else 1)


@click.command()
@click.option("--restore", "copy_id", metavar="ID", help="Put this copy back, after copying what it replaces.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line, with each copy's file.")
@options.emulator
def saves(copy_id: str | None, as_json: bool, emulator: str | None) -> None:
    """List the copies of battery saves, or put one back.

    A copy is made before emulua changes a save, or plays a game that might. It goes back into the connected
    emulator that has its game, or else into that game's next launch.
    """
    from emulua import copies

    home = _home()
    if copy_id is not None:
        click.echo(printable(copies.put_back(home, copy_id, emulator)))
        return
    found = copies.read_all(home)
    for copy in found:
        row = f"{copy.id}  {copy.time.replace('T', ' ')}  {copy.maker:7}  {copy.rom} ({copy.game})"
        click.echo(json.dumps(vars(copy), default=str) if as_json else printable(row))
    if not as_json:
        show.note(f"`emulua saves --restore ID` puts one back; the files are in {home.saves}" if found else "no copies")


COMMANDS = [setup, doctor, list_emulators, launch_emulator, reload, attach, stop, release, clear, undo, saves]
