"""A game's memories, however each is reached."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Memory:
    size: int
    read: Callable[[int, int], bytes]
    write: Callable[[int, bytes], None]
    battery: bool = False
    is_rom: bool = False

    def part(self, start: int, size: int) -> Memory:
        return replace(
            self,
            size=size,
            read=lambda offset, length: self.read(start + offset, length),
            write=lambda offset, data: self.write(start + offset, data),
        )


def of_view(view: memoryview) -> Memory:
    def write(offset: int, data: bytes) -> None:
        view[offset : offset + len(data)] = data

    return Memory(len(view), lambda offset, length: view[offset : offset + length].tobytes(), write)


def joined(parts: Sequence[Memory]) -> Memory:
    def pieces(offset: int, length: int) -> Iterator[tuple[Memory, int, int]]:
        """For each part that the span meets: the part, where it begins in the span, and where it ends."""
        start = -offset
        for part in parts:
            if start < length and start + part.size > 0:
                yield part.part(max(-start, 0), part.size), max(start, 0), min(start + part.size, length)
            start += part.size

    def read(offset: int, length: int) -> bytes:
        return b"".join(part.read(0, stop - start) for part, start, stop in pieces(offset, length))

    def write(offset: int, data: bytes) -> None:
        for part, start, stop in pieces(offset, len(data)):
            part.write(0, data[start:stop])

    return parts[0] if len(parts) == 1 else Memory(sum(part.size for part in parts), read, write)


def swapped(memory: Memory) -> Memory:
    """For a core that keeps a big-endian CPU's RAM as little-endian pairs of bytes."""

    def swap(data: bytes) -> bytes:
        turned = bytearray(data)
        turned[::2], turned[1::2] = data[1::2], data[::2]
        return bytes(turned)

    def read(offset: int, length: int) -> bytes:
        return swap(memory.read(offset & ~1, offset % 2 + length + 1 & ~1))[offset % 2 :][:length]

    def write(offset: int, data: bytes) -> None:
        """A byte's neighbour is left alone, as a running game may be changing it."""
        if offset % 2 and data:
            memory.write(offset - 1, data[:1])
            offset, data = offset + 1, data[1:]
        if len(data) % 2:
            memory.write(offset + len(data), data[-1:])
        if len(data) > 1:
            memory.write(offset, swap(data[: len(data) & ~1]))

    return replace(memory, read=read, write=write)


class HasMemories:
    """The part of a machine that the bridge reads and writes. It keeps each access inside its memory."""

    _memories: dict[str, Memory]

    def read(self, name: bytes, offset: int, length: int) -> bytes:
        return self._memories[name.decode()].read(offset, length)

    def write(self, name: bytes, offset: int, data: bytes) -> None:
        self._memories[name.decode()].write(offset, data)

    def _regions(self) -> dict[str, dict[str, object]]:
        """As `memories` in base/host.lua."""
        return {
            name: {"handle": name, "size": memory.size, "battery": memory.battery, "is_rom": memory.is_rom}
            for name, memory in self._memories.items()
        }
