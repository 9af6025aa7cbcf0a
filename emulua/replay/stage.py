"""Where a check of a connected game runs, so that the game is left as it was. Both start where that game is."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from emulua import api
from emulua.api import Emulator
from emulua.errors import EmuluaError
from emulua.journal.reader import Entry, Journal
from emulua.launcher.symbols import NONE
from emulua.link import origin
from emulua.link.messages import Card

_log = logging.getLogger(__name__)


def _rom_file(live: Emulator, card: Card) -> Path:
    """mGBA's window does not say where its ROM is, but a cartridge is all in memory."""
    if path := card.rom_copy or card.rom_path:
        return Path(path)
    data, patches = live.service("service.rom()")
    rom = bytearray(data)
    for offset, old in filter(None, reversed(patches)):
        rom[offset : offset + len(old)] = old
    file = live.client.use_scratch() / f"game.{(card.system or '').lower()}"
    file.write_bytes(rom)
    return file


def symbols_for(journal: Journal, entry: Entry, any_rom: bool) -> bytes | None:
    """The recorded ones, which fit only the recorded ROM."""
    return None if any_rom else journal.symbols(entry) or NONE


def reload(emulator: Emulator, symbols: bytes | None) -> None:
    """For a throw-away emulator."""
    emulator.symbols = symbols or emulator.symbols
    emulator.reload()


def lend_again(lent: Emulator, symbols: bytes | None) -> None:
    """As near to a reload as a connected game may come: the check's globals and callbacks go."""
    lent.service("service.end_rehearsal()")
    lent.service("service.begin_rehearsal()")


@contextmanager
def twin(live: Emulator, symbols: bytes | None = None) -> Iterator[Emulator | None]:
    """A throw-away emulator that runs the same game in the same way, if one can be had.
    It has those symbols, or else the ones that the connected game was launched with."""
    card, now = live.client.choose(None), live.snapshot()
    with ExitStack() as stack:
        try:
            rom, names = _rom_file(live, card), symbols or origin.symbols(live.client.home, card) or False
            made = stack.enter_context(
                api.launch(rom, card.kind, private=True, symbols=names, unsafe=live.client.unsafe, via="replay")
            )
            made.client.use_scratch()
            made.restore(now, hold=False)
            same = all(made.service(ask) == live.service(ask) for ask in ("service.game_key()", "service.firmware()"))
        except EmuluaError as error:  # It is not installed, is open already, or is a version with other states.
            _log.info("no throw-away emulator can take the check: %s", error)
            same = False
        if not same:
            stack.close()
        yield made if same else None


@contextmanager
def rehearsal(live: Emulator) -> Iterator[Emulator]:
    """The connected emulator itself. If this process dies, its bridge puts the game back."""
    now = live.snapshot()
    with api.connect(live.id, transport=live.client.transport, unsafe=live.client.unsafe, via="replay") as lent:
        lent.service("service.begin_rehearsal()")
        try:
            lent.client.use_scratch()
            lent.restore(now, hold=False)
            yield lent
        finally:
            lent.service("service.end_rehearsal()")
