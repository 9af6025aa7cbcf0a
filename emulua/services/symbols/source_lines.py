"""Packs source lines into tables that the bridge can search without unpacking them."""

import heapq
import posixpath
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

#: Start, size, file (counting from 1) and line.
_RECORD = struct.Struct("<IIII")
_LONGEST_PATH = 1024


class Span(NamedTuple):
    start: int
    end: int
    path: str
    line: int


def checked_path(path: str) -> str:
    if len(path) > _LONGEST_PATH:
        raise ValueError(f"a source file's path is over {_LONGEST_PATH:,} characters")
    return path


def pack(by_address: Sequence[Span], by_offset: Sequence[Span]) -> dict[str, Any]:
    """Where spans overlap, the earlier wins."""
    tables = {"by_address": _flatten(by_address), "by_offset": _flatten(by_offset)}
    spellings = {span.path for table in tables.values() for span in table}
    paths = {spelling: posixpath.normpath(checked_path(spelling).replace("\\", "/")) for spelling in spellings}
    names = dict(sorted(_shorten(set(paths.values()))))
    numbers = {path: number for number, path in enumerate(names, 1)}
    return {"files": list(names.values())} | {
        key: b"".join(_RECORD.pack(start, end - start, numbers[paths[path]], line) for start, end, path, line in table)
        for key, table in tables.items()
    }


def _flatten(spans: Sequence[Span]) -> list[Span]:
    """Sorted and apart, with neighbours of one line joined."""
    spans = [span for span in spans if 0 <= span.start < span.end < 1 << 32 and 0 < span.line < 1 << 32]
    waiting = sorted(range(len(spans)), key=lambda index: spans[index].start, reverse=True)
    begun: list[int] = []
    flat: list[Span] = []
    for start, end in pairwise(sorted({edge for span in spans for edge in span[:2]})):
        while waiting and spans[waiting[-1]].start == start:
            heapq.heappush(begun, waiting.pop())
        while begun and spans[begun[0]].end <= start:
            heapq.heappop(begun)
        if begun:
            _, _, path, line = spans[begun[0]]
            if flat and flat[-1][1:] == (start, path, line):
                start = flat.pop().start
            flat.append(Span(start, end, path, line))
    return flat


def _shorten(paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each path, with the shortest end of it that no other has."""
    clashes = [(1, [path.split("/") for path in paths])]
    while clashes:
        depth, clash = clashes.pop()
        groups = defaultdict(list)
        for parts in clash:
            groups[parts[-depth] if depth <= len(parts) else None].append(parts)
        for group in groups.values():
            if len(group) == 1:
                yield "/".join(group[0]), "/".join(group[0][-depth:])
            else:
                clashes.append((depth + 1, group))
