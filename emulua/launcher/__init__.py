"""Starts emulators with the bridge loaded, and stops those that emulua started."""

import json
import os
import time
from pathlib import Path

from filelock import FileLock

from emulua import roms, scratch, waiting
from emulua.errors import EmuluaError
from emulua.hosts import DEFAULT_PORTS
from emulua.launcher import bizhawk, builds, cores, embedded, mesen, running
from emulua.launcher.descriptor import SIDE_PROCESS, Descriptor, Launch
from emulua.launcher.running import Launched
from emulua.link.cards import Cards
from emulua.link.messages import Card
from emulua.paths import Home
from emulua.processes import process_lives

__all__ = ["DESCRIPTORS", "Launched", "attach", "choose", "reload", "start", "stop", "which"]

#: In the order in which they are tried: those with a debugger first.
DESCRIPTORS = {each.DESCRIPTOR.kind: each.DESCRIPTOR for each in (embedded, mesen, bizhawk, cores)}
# A side process may be in the middle of a state.
_DETACH_SECONDS = 15
# Two starts, a stop, and the parsing of large symbol files.
_RELOAD_SECONDS = 300


def choose(home: Home, rom: Path, kind: str | None = None, window: bool = False) -> Descriptor:
    """The emulator that is named, or else the first that can run a ROM of this name."""
    if kind is None:
        return _first_that_can(home, rom, window)
    if kind.lower() in DEFAULT_PORTS:
        raise EmuluaError(f"emulua does not launch {kind.lower()}: the person starts it, and `attach` connects to it")
    if kind.lower() not in DESCRIPTORS:
        raise EmuluaError(f"cannot launch {kind!r}; the kinds are {', '.join(DESCRIPTORS)}")
    descriptor: Descriptor = DESCRIPTORS[kind.lower()]
    descriptor.check(home, rom, window)
    return descriptor


def _first_that_can(home: Home, rom: Path, window: bool) -> Descriptor:
    if not roms.is_known(rom):
        if window or not cores.find(home, rom):
            raise EmuluaError(f"{rom.name} does not look like a ROM; name the emulator if it is one")
        return cores.DESCRIPTOR
    reasons = []
    for kind in DESCRIPTORS:
        try:
            return choose(home, rom, kind, window)
        except EmuluaError as error:
            reasons.append(str(error).splitlines()[0])
    raise EmuluaError("\n  ".join([f"nothing here can run {rom.name}{' in a window' * window}:", *reasons]))


def start(
    home: Home,
    rom: Path,
    kind: str | None,
    *,
    private: bool = False,
    detached: bool = False,
    window: bool = False,
    symbols: bytes | None = None,
) -> Launched:
    """Start an emulator, and wait for its bridge. Unless `detached`, it ends when this process does.
    `symbols` are a recording's, in place of those beside the ROM."""
    home.prepare()
    build = builds.read(rom)
    descriptor = choose(home, Path(build.name), kind, window)
    build.take_symbols(symbols)
    launched = builds.start(home, build, descriptor, private, detached, window)
    launched.notes = [] if private else build.notes(home, launched.card)
    return launched


def reload(home: Home, card: Card, symbols: bytes | None = None) -> str:
    """Have an emulator's guardian start it again on the ROM's new build, and say how that went."""
    if card.attached or not card.launch:
        raise EmuluaError(
            f"{card.id} was started by the person, not by emulua, so only they can open the new build in it"
        )
    if card.reloads is None:
        raise EmuluaError(f"{card.id} was launched by an earlier emulua; stop it and launch again")
    folder, request = home.scratch / card.launch, home.run / f"{card.launch}.{os.urandom(4).hex()}.reload"
    answer, partial = home.replies / request.name, request.with_suffix(".partial")
    partial.write_bytes(symbols or b"")
    partial.replace(request)
    waiting.until(lambda: not (request.exists() and scratch.is_owned(folder)), _RELOAD_SECONDS)
    request.unlink(missing_ok=True)
    if not waiting.until(lambda: answer.exists() and answer.stat().st_size, 1):
        raise EmuluaError(f"the reload of {card.id} was cut short; `emulua list` shows whether it still runs")
    done, text = json.loads(answer.read_bytes())
    answer.unlink()
    if not done:
        raise EmuluaError(text)
    return str(text)


def attach(home: Home, kind: str | None, port: int | None, *, detached: bool = False) -> tuple[Card, Launched | None]:
    """Connect to the person's RetroArch or PCSX2, through a side process. Each has one, so it may be there already."""
    kind = (kind or "").lower()
    if kind not in DEFAULT_PORTS:
        raise EmuluaError(f"attach is for {' or '.join(DEFAULT_PORTS)}; say which. Other emulators load the bridge")
    port = DEFAULT_PORTS[kind] if port is None else port
    if not 0 < port < 1 << 16:
        raise EmuluaError(f"a port is from 1 to 65535, not {port}")
    home.prepare()
    with FileLock(home.root / "attach.lock"):
        for card in Cards(home).all():
            if (card.kind, card.attached) == (kind, port):
                return card, None
        with builds.own_folder(home, private=False) as folder:
            launch = Launch(home, folder, detached, variables={"ATTACHED": port})
            try:
                attached = running.run(launch, kind, [*SIDE_PROCESS, kind, str(port)], _DETACH_SECONDS)
            except running.EndedError as error:
                raise EmuluaError(f"cannot attach: {error}") from error
            return attached.card, attached


def which(cards: Cards, wanted: str | None) -> Card:
    """With none named, the only one that emulua started comes before the person's."""
    cards.await_reload(wanted)
    launched = [card for card in cards.public() if card.launch]
    return launched[0] if wanted is None and len(launched) == 1 else cards.choose(wanted)


def stop(home: Home, wanted: str | None, via: str = "python") -> Card:
    """End an emulator that some emulua launched, or detach from one. One that a person started is never ended."""
    cards = Cards(home, via)
    card = which(cards, wanted)
    if not card.launch:
        raise EmuluaError(f"{card.id} was started by the person, not by emulua, so only they can close it")
    asked = home.run / f"{card.launch}.quit"
    asked.touch()
    deadline = time.monotonic() + running.STOP_SECONDS
    # The guardian removes the file when the emulator has ended, which is some time after its bridge has.
    while asked.exists() and (not card.pid or process_lives(card.pid)):
        if time.monotonic() > deadline:
            raise EmuluaError(f"{card.id} was asked to stop, but is still running")
        time.sleep(0.01)
    cards.all()
    return card
