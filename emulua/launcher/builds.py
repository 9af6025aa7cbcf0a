"""A ROM as it was at one moment, and starting an emulator on that."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from emulua import identity, install, roms, scratch
from emulua.errors import EmuluaError
from emulua.launcher import running, symbols
from emulua.launcher.descriptor import Descriptor, Launch
from emulua.launcher.running import Launched
from emulua.launcher.symbols import Symbols
from emulua.link import origin
from emulua.link.messages import PRIVATE, Card
from emulua.paths import Home
from emulua.services import labels


@dataclass
class Build:
    source: Path
    stamp: str
    #: The ROM's own, which for a zip is not that of `source`.
    name: str
    #: None for a disc.
    data: bytes | None
    symbols: Symbols = field(default_factory=Symbols)

    def take_symbols(self, packed: bytes | None) -> None:
        """Those given, as for a replay, or else those beside the ROM."""
        self.symbols = Symbols(packed) if packed else symbols.load(self.source, self.name)

    def put_in(self, launch: Launch, descriptor: Descriptor) -> None:
        launch.source, launch.name, launch.rom = self.source, self.name, self.source
        origin.note(launch.folder, self.source, self.stamp)
        if self.data:
            launch.rom = launch.folder / descriptor.copy_name(launch)
            roms.copy(self.source, self.data, launch.rom)
        if self.symbols.packed == symbols.NONE:
            launch.file("symbols").unlink(missing_ok=True)
        else:
            launch.file("symbols").write_bytes(self.symbols.packed)

    def notes(self, home: Home, card: Card) -> list[str]:
        """The names that the game starts with."""
        game = home.labels.is_dir() and identity.of_card(home, card)
        count = labels.count(home, game) if game else 0
        return self.symbols.notes + [f"{count} label{'s' * (count > 1)}: mcp.labels()"] * bool(count)


def read(rom: Path) -> Build:
    rom = roms.locate(rom)
    stamp = origin.stamp(rom)  # First, so that a change meanwhile is noticed.
    try:
        return Build(rom, stamp, *roms.read(rom))
    except OSError as error:
        raise EmuluaError(f"cannot read {rom}: {error.strerror}") from error


@contextmanager
def own_folder(home: Home, private: bool) -> Iterator[Path]:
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
    home: Home, build: Build, descriptor: Descriptor, private: bool, detached: bool = False, window: bool = False
) -> Launched:
    with own_folder(home, private) as folder:
        launch = Launch(home, folder, detached, private, window)
        try:
            build.put_in(launch, descriptor)
            return _run(launch, descriptor)
        except BaseException:
            launch.file("symbols").unlink(missing_ok=True)
            raise


def _run(launch: Launch, descriptor: Descriptor, may_mend: bool = True) -> Launched:
    grace = descriptor.throwaway_grace if launch.private else descriptor.grace
    try:
        return running.run(launch, descriptor.kind, descriptor.command(launch), grace)
    except running.EndedError as error:
        if may_mend and descriptor.mend(error.status):
            return _run(launch, descriptor, may_mend=False)
        ended = f"{descriptor.kind} ended at once, with status {error.status}"
        raise EmuluaError(f"{ended}: {error}" if str(error) else f"{ended}; it may not take {launch.name}") from error
