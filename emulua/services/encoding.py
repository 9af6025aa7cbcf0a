"""Text into a game's bytes: the shortest that bridges/emulua/mcp/text/tbl.lua would decode to it."""

import heapq
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from pydantic import BaseModel

_LONGEST, _DEEPEST, _MOST_TRIES = 100_000, 8, 2_000_000
_RAW = re.compile(r"<\$?([0-9A-Fa-f]{2})>")


class Step(BaseModel, frozen=True):
    table: str | None = None
    count: int | None = None
    stop: bytes | None = None


class Entry(BaseModel):
    text: str = ""
    steps: list[Step] = []
    returns: bool = False
    ends: bool = False
    breaks: bool = False


type Stack = tuple[Step, ...]
#: The last bytes, and the trail before them.
type Trail = tuple[bytes, Trail] | None


class _Move(NamedTuple):
    data: bytes
    length: int
    stack: Stack


def _after(stack: Stack, entry: Entry) -> Stack:
    top = stack[-1]
    if len(stack) > 1 and (top.count == 1 or entry.returns):
        stack = stack[:-1]
    elif top.count:
        stack = (*stack[:-1], top.model_copy(update={"count": top.count - 1}))
    return (*stack, *reversed(entry.steps))


class _Encoder:
    def __init__(self, tables: dict[str, dict[bytes, Entry]]) -> None:
        self._tables = tables
        self._by_text: dict[tuple[str, str], list[tuple[bytes, Entry]]] = defaultdict(list)
        for name, entries in tables.items():
            for key, entry in sorted(entries.items()):
                # An end that has no text cannot be asked for by its text.
                if (text := unicodedata.normalize("NFC", entry.text) + "\n" * entry.breaks) or not entry.ends:
                    self._by_text[name, text].append((key, entry))
        self._lengths = sorted({len(text) for _, text in self._by_text}, reverse=True)

    def moves(self, text: str, at: int, stack: Stack) -> Iterator[_Move]:
        top, own = stack[-1], self._tables.get(stack[-1].table or "", {}) if stack[-1].table is not None else {}
        for length in self._lengths if top.table is not None else ():
            found = self._by_text.get((top.table or "", text[at : at + length]), ()) if at + length <= len(text) else ()
            yield from (_Move(key, length, _after(stack, entry)) for key, entry in found)
        if (top.table is None or len(stack) == 1) and (raw := _RAW.match(text, at)):
            yield _Move(bytes.fromhex(raw[1]), len(raw[0]), _after(stack, Entry()))
        if top.stop:
            yield _Move(top.stop, 0, stack[:-1])
        if len(stack) > 1 and top.table is not None:  # Bytes that a table lacks end its step.
            for move in self.moves(text, at, stack[:-1]):
                if not any(move.data[:size] in own for size in range(1, len(move.data) + 1)):
                    yield move


def encode(text: str, tables: dict[str, dict[bytes, Entry]], start: str) -> bytes:
    if len(text) > _LONGEST:
        raise ValueError(f"mcp.encode takes up to {_LONGEST} characters at a time")
    text, encoder, order = unicodedata.normalize("NFC", text).replace("\r\n", "\n"), _Encoder(tables), count()
    queue: list[tuple[int, int, int, Stack, Trail]] = [(0, 0, 0, (Step(table=start),), None)]
    seen: set[tuple[int, Stack]] = set()
    while queue and len(seen) < _MOST_TRIES:
        size, _, at, stack, trail = heapq.heappop(queue)
        if at == len(text) and not any(step.stop for step in stack):  # Or what follows would be read as a part of it.
            parts = []
            while trail:
                part, trail = trail
                parts.append(part)
            return b"".join(reversed(parts))
        if (at, stack) not in seen and len(stack) <= _DEEPEST:
            seen.add((at, stack))
            for data, length, after in encoder.moves(text, at, stack):
                heapq.heappush(queue, (size + len(data), next(order), at + length, after, (data, trail)))
    at = min(max(at for at, _ in seen), len(text) - 1)
    around = text[max(at - 10, 0) : at + 10]
    raise ValueError(
        f"the table lacks {text[at]!r} (U+{ord(text[at]):04X}), character {at + 1}, in {around!r};"
        ' add it to the table, or write its byte as in "<7F>"'
    )
