"""Finds a game's memories in RetroArch's two address spaces, and keeps what it has read until the game moves.

"MEMORY" is the core's map of the bus, if it has one. "RAM" is the core's system RAM and then its save memory, unless
achievements are on, which lay it out in their own way. A read there runs past the end, so sizes are probed.
"""

from dataclasses import replace

from emulua.errors import EmuluaError
from emulua.hosts import memory, systems
from emulua.hosts.memory import Memory
from emulua.hosts.retroarch.commands import Commands
from emulua.hosts.systems import System

_PAGE, _LARGEST, _PROBES, _COMPARED = 1024, 1 << 28, 16, 2048
# Enough to see that a game runs, and little enough to ask for often.
_SAMPLE = 8192


class Memories:
    def __init__(self, commands: Commands) -> None:
        self._commands = commands
        self._pages: dict[tuple[str, int, int], bytes] = {}
        self._sampled: list[tuple[str, int, int]] = []
        #: Whether RetroArch has answered since the game last moved. A write gets no answer of its own.
        self._heard = False
        #: How often emulua has written.
        self.writes = 0

    def forget(self) -> None:
        self._pages.clear()

    def doubt(self) -> None:
        self._heard = False

    def _remote(self, space: str, base: int, size: int) -> Memory:
        def read(offset: int, length: int) -> bytes:
            first = offset - offset % _PAGE
            starts = range(first, offset + length, _PAGE)
            if any((space, base, start) not in self._pages for start in starts):
                wanted = min(starts.stop + -starts.stop % _PAGE, size) - first
                (data,), self._heard = self._commands.read([(space, base + first, wanted)]), True
                if len(data) != wanted:
                    raise ClosedError("RetroArch no longer shows that memory: the game has been closed")
                self._pages |= {(space, base, start): data[start - first : start - first + _PAGE] for start in starts}
            return b"".join(self._pages[space, base, start] for start in starts)[offset - first :][:length]

        def write(offset: int, data: bytes) -> None:
            if not self._heard:
                self._commands.ask("VERSION")
            self._heard, self.writes = True, self.writes + 1
            self._commands.write(space, base + offset, data)
            for start in range(offset - offset % _PAGE, offset + len(data), _PAGE):
                if page := self._pages.get((space, base, start)):
                    part = data[max(start - offset, 0) : start + len(page) - offset]
                    at = max(offset - start, 0)
                    self._pages[space, base, start] = page[:at] + part + page[at + len(part) :]

        return Memory(size, read, write)

    def span(self, address: int, size: int) -> Memory | None:
        ends = self._commands.read([("MEMORY", address, 1), ("MEMORY", address + size - 1, 1)])
        return self._remote("MEMORY", address, size) if all(ends) else None

    def _ram_size(self) -> int:
        low, high = 0, _LARGEST  # It has at least `low` bytes, and at most `high`.
        while low < high:
            probes = range(low, high, -((low - high) // _PROBES))
            there = self._commands.read([("RAM", at, 1) for at in probes])
            high = next((at for at, byte in zip(probes, there, strict=True) if not byte), high)
            low = max((at + 1 for at in probes if at < high), default=low)
        return low

    def _ram_is(self, address: int | None) -> bool:
        both = self._commands.read([("RAM", 0, _COMPARED), ("MEMORY", address or 0, _COMPARED)])
        return address is not None and both[1] != b"" and both[0].startswith(both[1])

    def find(self, system: System, work_size: int, achievements: bool) -> tuple[dict[str, Memory], bool]:
        """The memories, and whether it is sure that no save memory is missing among them."""
        self.forget()
        found, size = systems.mapped(system, self.span, work_size), self._ram_size()
        work_address = system.mapped.get(system.work, ((None, 0),))[0][0]
        save_start, self._sampled = None, []
        if size and size >= work_size and (system.work not in found or self._ram_is(work_address)):
            work = self._remote("RAM", 0, work_size or size)
            found[system.work] = memory.swapped(work) if system.swaps_ram else work
            save_start, self._sampled = work_size or None, _ends("RAM", 0, work.size)
        elif size and self._ram_is(system.save_address):
            save_start = 0  # mGBA has no system RAM.
        for name, spans in system.mapped.items():
            self._sampled += _ends("MEMORY", *spans[0]) if name in found and name.endswith("wram") else []
        save_size = size - (save_start or 0)
        sure = save_start is not None and not achievements and save_size & save_size - 1 == 0
        if sure and save_size:
            found["sram"] = replace(self._remote("RAM", size - save_size, save_size), battery=True)
        return found, sure

    def sample(self) -> bytes:
        """Both ends of work RAM, one of which has the stack. It changes in nearly every frame of any game."""
        parts = self._commands.read(self._sampled)
        if not all(parts):
            raise ClosedError("the game has been closed")
        return b"".join(parts)


class ClosedError(EmuluaError):
    """The game whose memories were found is no longer there."""


def _ends(space: str, address: int, size: int) -> list[tuple[str, int, int]]:
    if size <= 2 * _SAMPLE:
        return [(space, address, size)]
    return [(space, address, _SAMPLE), (space, address + size - _SAMPLE, _SAMPLE)]
