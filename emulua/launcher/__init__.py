"""Starts emulators with the bridge loaded, and stops those that emulua started."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from emulua import install
from emulua.cards import Cards
from emulua.errors import EmuluaError
from emulua.launcher import embedded, programs, roms
from emulua.messages import PRIVATE, Card
from emulua.paths import BRIDGES, KINDS, Home

_START_SECONDS, _STOP_SECONDS = 45, 10
# How long a bridge gets to close its own emulator. The embedded one has nothing to save.
_GRACE = {"mgba": 0, "mesen": 0.3, "bizhawk": 5}
_MISSING_LIBRARY = 127


@dataclass
class Launched:
    card: Card
    home: Home
    guardian: "subprocess.Popen[bytes]"

    def stop(self) -> None:
        if self.guardian.poll() is None and self.home.run.exists():
            (self.home.run / f"{self.card.launch}.quit").touch()  # A forked child may hold the pipe open.
        if self.guardian.stdin:
            self.guardian.stdin.close()
        self.guardian.wait(_STOP_SECONDS)
        Cards(self.home).all()  # This clears its files away.


def _choose_kind(home: Home, rom: Path, kind: str | None) -> str:
    if kind is None and not roms.is_known(rom):
        raise EmuluaError(f"{rom.name} does not look like a ROM; name the emulator if it is one")
    if kind is None:
        if roms.is_handheld(rom) and sys.platform != "win32":
            return "mgba"
        return "bizhawk" if programs.find(home, "bizhawk") and not programs.find(home, "mesen") else "mesen"
    if kind.lower() not in KINDS:
        raise EmuluaError(f"cannot launch {kind!r}; the kinds are {', '.join(KINDS)}")
    if kind.lower() == "mgba" and roms.is_known(rom) and not roms.is_handheld(rom):
        raise EmuluaError(f"mGBA runs only Game Boy and GBA games; launch {rom.name} in mesen or bizhawk")
    return kind.lower()


def start(home: Home, rom: Path, kind: str | None, *, private: bool = False, detached: bool = False) -> Launched:
    """Start an emulator, and wait for its bridge. Unless `detached`, it ends when this process does."""
    home.prepare()
    save = rom.expanduser().absolute().with_suffix(".sav")
    rom = roms.prepare(home, rom)
    kind = _choose_kind(home, rom, kind)
    token = PRIVATE * private + os.urandom(6).hex()
    if kind != "mgba":
        install.bridges(home)
        return _run(home, kind, programs.command(home, kind, rom, f"{home.run}/{token}"), token, rom, detached)
    arguments = [str(BRIDGES / "mgba.lua"), str(rom), *[str(save)] * (save.exists() and not private)]
    try:
        return _run(home, kind, [str(embedded.host_program()), *arguments], token, rom, detached)
    except _EndedError as error:
        if error.status != _MISSING_LIBRARY:
            raise
    # The system's libmgba has been upgraded since the host was built.
    return _run(home, kind, [str(embedded.host_program(rebuild=True)), *arguments], token, rom, detached)


class _EndedError(EmuluaError):
    status = 0


def _run(home: Home, kind: str, command: list[str], token: str, rom: Path, detached: bool) -> Launched:
    prefix, cards = f"{home.run}/{token}", Cards(home)
    log = Path(f"{prefix}.log")
    guardian_command = [sys.executable, "-P", str(Path(__file__).with_name("guardian.py")), prefix]
    with log.open("wb") as errors:
        guardian = subprocess.Popen(
            [*guardian_command, "detached" if detached else "tied", str(_GRACE[kind]), *command],
            stdin=subprocess.DEVNULL if detached else subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            env=os.environ | {"EMULUA_HOME": str(home.root), "EMULUA_LAUNCH": token, "EMULUA_ROM": str(rom)},
            start_new_session=True,  # Ctrl-C in the terminal stops a snippet, and not the emulator.
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
            | getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    began = time.monotonic()
    while guardian.poll() is None and (waited := time.monotonic() - began) < _START_SECONDS:
        if card := next((card for card in cards.all() if card.launch == token and card.rom), None):
            return Launched(card, home, guardian)
        time.sleep(min(0.002 + waited / 20, 0.05))
    said = "".join(log.read_text("utf-8", "replace").strip().splitlines()[-1:])
    if guardian.returncode is None:
        Path(f"{prefix}.quit").touch()
        guardian.wait(_STOP_SECONDS)
        raise EmuluaError(
            f"{kind} did not load {rom.name} and the bridge within {_START_SECONDS} s, and was closed; "
            "start it by hand once, in case it shows a first-run dialog or cannot run this ROM"
        )
    log.unlink(missing_ok=True)
    error = _EndedError(f"{kind} ended at once, with status {guardian.returncode}{said and ': '}{said}")
    error.status = guardian.returncode
    raise error


def stop(home: Home, wanted: str | None) -> Card:
    """End an emulator that some emulua launched. One that a person started is never touched."""
    cards = Cards(home)
    launched = [card for card in cards.public() if card.launch]
    card = launched[0] if wanted is None and len(launched) == 1 else cards.choose(wanted)
    if not card.launch:
        raise EmuluaError(f"{card.id} was started by the person, not by emulua, so only they can close it")
    asked = home.run / f"{card.launch}.quit"
    asked.touch()
    deadline = time.monotonic() + _STOP_SECONDS
    while asked.exists() and cards.lives(card):
        if time.monotonic() > deadline:
            raise EmuluaError(f"{card.id} was asked to stop, but is still running")
        time.sleep(0.01)
    cards.all()
    return card
