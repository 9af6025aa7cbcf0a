"""What `emulua doctor` finds."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from emulua import install, launcher
from emulua.cli import clients, guidance, options
from emulua.client import Client
from emulua.errors import EmuluaError
from emulua.launcher import cores, programs
from emulua.link.messages import Request
from emulua.paths import Home

Finding = tuple[Literal["ok", "note", "problem"], str]


def examine() -> Iterator[Finding]:
    home = Home()
    try:
        home.prepare()
        install.require_reachable(home)
    except EmuluaError as error:
        yield "problem", str(error)
        return
    yield "ok", f"the meeting folder {home.root} is private"
    journal = home.journal()
    if journal.exists() and not os.access(journal, os.W_OK):
        yield (
            "problem",
            f"the journal in {journal} cannot be written, so no call will run; mend its permissions",
        )
    if install.is_current(home):
        yield "ok", f"the bridge scripts in {home.bridges} are current"
    elif home.bridges.exists():
        yield (
            "problem",
            "the bridge scripts are from another version: run `emulua setup`, and load them again",
        )
    else:
        yield "note", "the bridge scripts are not installed: run `emulua setup`"
    yield from _launchers(home)
    yield "note", guidance.RETROARCH
    yield "note", guidance.PCSX2
    yield from _clients()
    yield from _emulators()


def _launchers(home: Home) -> Iterator[Finding]:
    for kind in ("mgba", *programs.NAMES):
        program = programs.find(home, kind) if kind in programs.NAMES else None
        try:
            launcher.choose(home, Path("game.gb"), kind)
        except EmuluaError as error:
            yield "problem" if program else "note", str(error).splitlines()[0]
        else:
            yield "ok", f"{kind} can be launched" + f": {program}" * bool(program)
    for _, core in cores.named_cores(home):
        if not core.is_file():
            yield "problem", f"the core {core} has gone; name it again with `emulua setup --core PATH`"
    for rom in map(Path, ("game.nes", "game.sfc", "game.gb", "game.gba")):
        try:
            kind = launcher.choose(home, rom).kind
            yield "ok", f"{rom.suffix} files launch in {cores.find(home, rom) if kind == 'libretro' else kind}"
        except EmuluaError as error:
            yield "note", f"{rom.suffix} files cannot be launched: {str(error).splitlines()[-1].strip()}"


def _clients() -> Iterator[Finding]:
    for name in options.CLIENTS:
        settings = clients.settings_of(name)
        try:
            command = clients.command_in(settings)
        except (EmuluaError, OSError) as error:
            yield "note", str(error)
            continue
        if command and any(shutil.which(f"{command}{suffix}") for suffix in ("", ".exe")):
            yield "ok", f"{name} starts emulua from {settings.file}"
        elif command and "${" not in command:
            yield "problem", f"{settings.file} starts {command}, which is not there: run `emulua setup --client {name}`"


def _emulators() -> Iterator[Finding]:
    with Client("cli") as client:
        cards, problems = client.cards.public(), client.cards.problems
        for problem in problems:
            yield "problem", problem
        if not cards and not problems:
            yield "note", "no emulator is connected: load the bridge in one, or use `emulua launch ROM`"
        for card in cards:
            if card.installed not in (None, install.version(client.home)):
                yield "problem", f"{card.id} runs an older bridge: run `emulua setup`, and load the script again"
            result = client.execute(Request("1", "", 2000, pristine=True, quiet=True), card.id)
            if result.ok:
                yield "ok", f"{card.describe()}; it answers over {client.connect(card).transport}s"
            else:
                yield "problem", f"{card.id}: {result.text}"
