"""Starts emulators with the bridge loaded, and stops those that emulua started."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from emulua import install, roms, scratch
from emulua.errors import EmuluaError
from emulua.hosts import DEFAULT_PORTS
from emulua.launcher import bizhawk, cores, embedded, mesen, running
from emulua.launcher.descriptor import SIDE_PROCESS, Descriptor, Launch
from emulua.launcher.running import Launched
from emulua.link import origin
from emulua.link.cards import Cards
from emulua.link.messages import PRIVATE, Card
from emulua.paths import Home
from emulua.processes import process_lives

__all__ = ["DESCRIPTORS", "Launched", "attach", "choose", "start", "stop"]

#: In the order in which they are tried: those with a debugger first.
DESCRIPTORS = {each.DESCRIPTOR.kind: each.DESCRIPTOR for each in (embedded, mesen, bizhawk, cores)}
# A side process may be in the middle of a state.
_DETACH_SECONDS = 15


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


@contextmanager
def _own_folder(home: Home, private: bool) -> Iterator[Path]:
    """It stays unless the start fails."""
    install.require_reachable(home)
    folder = scratch.make(home, PRIVATE * private + os.urandom(6).hex(), os.getpid())
    try:
        yield folder
    except BaseException as error:
        scratch.remove(folder)
        if isinstance(error, OSError):
            raise EmuluaError(f"cannot launch: {error.filename or home.root}: {error.strerror}") from error
        raise


def start(
    home: Home, rom: Path, kind: str | None, *, private: bool = False, detached: bool = False, window: bool = False
) -> Launched:
    """Start an emulator, and wait for its bridge. Unless `detached`, it ends when this process does."""
    home.prepare()
    rom = roms.locate(rom)
    with _own_folder(home, private) as folder:
        origin.note(folder, rom)
        name, data = roms.read(rom)
        descriptor = choose(home, Path(name), kind, window)
        launch = Launch(home, folder, detached, private, window, source=rom, name=name, rom=rom)
        if data:
            launch.rom = folder / descriptor.copy_name(launch)
            roms.copy(rom, data, launch.rom)
        return _run(launch, descriptor)


def _run(launch: Launch, descriptor: Descriptor, may_mend: bool = True) -> Launched:
    grace = descriptor.throwaway_grace if launch.private else descriptor.grace
    try:
        return running.run(launch, descriptor.kind, descriptor.command(launch), grace)
    except running.EndedError as error:
        if may_mend and descriptor.mend(error.status):
            return _run(launch, descriptor, may_mend=False)
        ended = f"{descriptor.kind} ended at once, with status {error.status}"
        raise EmuluaError(f"{ended}: {error}" if str(error) else f"{ended}; it may not take {launch.name}") from error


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
        with _own_folder(home, private=False) as folder:
            launch = Launch(home, folder, detached, variables={"ATTACHED": port})
            try:
                attached = running.run(launch, kind, [*SIDE_PROCESS, kind, str(port)], _DETACH_SECONDS)
            except running.EndedError as error:
                raise EmuluaError(f"cannot attach: {error}") from error
            return attached.card, attached


def stop(home: Home, wanted: str | None, via: str = "python") -> Card:
    """End an emulator that some emulua launched, or detach from one. One that a person started is never ended."""
    cards = Cards(home, via)
    launched = [card for card in cards.public() if card.launch]
    card = launched[0] if wanted is None and len(launched) == 1 else cards.choose(wanted)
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
