"""The debug file that ld65 writes for `--dbgfile`."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from emulua.services.lines import Lines, UnusableLineError
from emulua.services.symbols.rows import (
    LONGEST_NAME,
    NUMBER,
    Found,
    Symbol,
    best_first,
    checked_name,
    checked_number,
    obscurity,
)
from emulua.services.symbols.source_lines import Span

_Record = dict[str, str]

HEADING = re.compile(r"version\s+major=")
_FIELD = re.compile(r'(?<!\w)(\w++)=(?:"([^"]*+)"|([^,\s]*+))')
_KINDS = {"version", "info", "csym", "file", "lib", "line", "mod", "scope", "seg", "span", "sym", "type"}
#: By a line's type: C comes before the assembly that was made of it, and that before a macro's body.
_LINE_RANKS = {"1": 0, "0": 1}
_COMPILER_LABEL = re.compile(r"[LMS][0-9A-F]{4}")
_LONGEST_INSTRUCTION = 4
_DEEPEST_SCOPE = 16


class _Segment(NamedTuple):
    start: int
    end: int
    output: str | None
    offset: int
    #: Headers and tile ROM are linked at 0, and no CPU sees them there.
    is_off_bus: bool


class _Piece(NamedTuple):
    segment: _Segment
    #: Within the segment.
    start: int
    size: int
    is_data: bool


class _Label(NamedTuple):
    rank: tuple[int, ...]
    symbol: Symbol
    qualified: str


def read(lines: Lines) -> Found:
    return _DebugFile(lines).found()


def _number(text: str) -> int:
    try:
        number = int(text, 0)
    except ValueError:
        raise UnusableLineError("expected a number") from None
    # Where a C long has 64 bits, so has a negative constant.
    return checked_number(number & 0xFFFFFFFF if number >> 32 == 0xFFFFFFFF else number)


class _DebugFile:
    def __init__(self, lines: Lines) -> None:
        self._lines = lines
        self._texts: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for number, line in lines:
            if (kind := next(iter(line.split(maxsplit=1)), "")) in _KINDS:
                self._texts[kind].append((number, line))
            elif not line.startswith((";", "#")):
                lines.skip(number, "expected one of ld65's records")
        self._check_whole()
        self._files = self._by_id("file", lambda file: (file["name"], file.get("mod", "")))
        self._c_modules = {
            module
            for name, modules in self._files.values()
            if name[-2:] in (".c", ".C")
            for module in modules.split("+")
        }
        self._scopes = self._by_id("scope", dict)
        self._procedures = {scope.get("sym") for scope in self._scopes.values()}
        self._symbols = self._by_id("sym", dict)
        self._segments = self._by_id("seg", self._segment)
        self._pieces = self._by_id("span", self._piece)
        self._instructions = Counter(
            piece.segment
            for piece in self._pieces.values()
            if piece.segment.output and not piece.is_data and piece.size <= _LONGEST_INSTRUCTION
        )
        # Of several output files, the ROM is the one with the most code.
        outputs = Counter(segment.output for segment in self._instructions.elements())
        outputs.update(segment.output for segment in self._segments.values() if segment.output)
        self._rom = max(outputs, key=outputs.__getitem__, default="")

    def found(self) -> Found:
        sources = [source for each in self._each("line", self._sources) for source in each]
        sources.sort(key=lambda source: source[0])
        alone = self._code_with_its_own_addresses()
        by_address, by_offset = [], []
        for _, (segment, start, size, is_data), path, line in sources:
            if segment.output == self._rom:
                by_offset.append(Span(segment.offset + start, segment.offset + start + size, path, line))
            if segment in alone and not is_data:
                by_address.append(Span(segment.start + start, segment.start + start + size, path, line))
        return Found(self._names(), by_address, by_offset)

    def _each[T](self, kind: str, convert: Callable[[_Record], T]) -> Iterator[T]:
        for number, line in self._texts[kind]:
            try:
                yield convert({key: quoted or plain for key, quoted, plain in _FIELD.findall(line)})
            except KeyError:
                self._lines.skip(number, "it lacks a field, or refers to a record that is not there")
            except UnusableLineError as error:
                self._lines.skip(number, str(error))

    def _by_id[T](self, kind: str, convert: Callable[[_Record], T]) -> dict[str, T]:
        return dict(self._each(kind, lambda record: (record["id"], convert(record))))

    def _check_whole(self) -> None:
        if next(self._each("version", lambda version: version["major"]), None) != "2":
            raise ValueError("the file is not in version 2 of ld65's debug format; link it with cc65 2.14 or later")
        # Symbols come last, but for types.
        promised = next(self._each("info", lambda info: _number(info["sym"])), None)
        if promised == 0:
            raise ValueError("the file has no symbols; assemble and compile with -g")
        if promised and len(self._texts["sym"]) < promised:
            raise ValueError(f"the file is cut short: it has {len(self._texts['sym'])} of its {promised} symbols")

    def _segment(self, record: _Record) -> _Segment:
        start, output = _number(record["start"]), record.get("oname")
        is_off_bus = start == 0 and record.get("addrsize") != "zeropage"
        offset = _number(record["ooffs"]) if output else 0
        return _Segment(start, start + _number(record["size"]), output and output[-LONGEST_NAME:], offset, is_off_bus)

    def _piece(self, span: _Record) -> _Piece:
        return _Piece(self._segments[span["seg"]], _number(span["start"]), _number(span["size"]), "type" in span)

    def _sources(self, record: _Record) -> list[tuple[tuple[int, ...], _Piece, str, int]]:
        if "span" not in record:
            return []
        path, line = self._files[record["file"]][0], _number(record["line"])
        rank = _LINE_RANKS.get(record.get("type", "0"), 2), _number(record.get("count", "0"))
        pieces = [self._pieces[span] for span in record["span"].split("+")]
        return [((*rank, piece.size), piece, path, line) for piece in pieces]

    def _code_with_its_own_addresses(self) -> set[_Segment]:
        """An address does not say which bank or overlay is there."""
        code = sorted(segment for segment in self._instructions if not segment.is_off_bus)
        alone, reached = set(), 0
        for segment, following in zip(code, [*code[1:], None], strict=False):
            if segment.start >= reached and (not following or segment.end <= following.start):
                alone.add(segment)
            reached = max(reached, segment.end)
        return alone

    def _names(self) -> list[Symbol]:
        labels = list(filter(None, self._each("sym", self._label)))
        meanings = Counter(name for name, *_ in {(s.name, s.address, s.file_offset) for _, s, _ in labels})
        return best_first(
            (rank, symbol._replace(name=qualified) if meanings[symbol.name] > 1 else symbol)
            for rank, symbol, qualified in labels
        )

    def _label(self, record: _Record) -> _Label | None:
        name, is_cheap = record["name"], "parent" in record
        if record["type"] == "imp" or name.startswith(("LOCAL-MACRO", ".")):
            return None
        owner = self._symbols[record["parent"]] if is_cheap else record
        scope = self._scopes[owner["scope"]]
        if scope.get("mod") in self._c_modules and _COMPILER_LABEL.fullmatch(name):
            return None
        outer = self._scope_names(scope)
        if sum(map(len, [name, owner["name"], *outer])) > LONGEST_NAME:
            raise UnusableLineError("the name is too long")
        name = checked_name(owner["name"] + name if is_cheap else name)
        address, is_equate = _number(record["val"]), record["type"] == "equ"
        segment = self._segments[record["seg"]] if "seg" in record else None
        constant = bool(NUMBER.match(name)) or (is_equate and not segment)
        size = offset = None
        if segment and not constant:
            # Any other label's size is that of its first line only.
            if "size" in record and (record["id"] in self._procedures or not segment.output):
                size = _number(record["size"])
            if segment.output == self._rom and segment.start <= address <= segment.end:
                offset = segment.offset + address - segment.start
        is_past_end = bool(segment and address >= segment.end)
        rank = is_past_end, is_cheap, is_equate, obscurity(name) > 1, len(outer), not size
        symbol = Symbol(name, address, constant=constant or None, size=size or None, file_offset=offset)
        return _Label(rank, symbol, checked_name("::".join([*outer, name])))

    def _scope_names(self, scope: _Record) -> list[str]:
        """The outermost first. A module's scope, and an anonymous one, has none."""
        names: list[str] = []
        for _ in range(_DEEPEST_SCOPE):
            if "parent" not in scope:
                return names
            if scope["name"] and not scope["name"].startswith("$anon"):
                names.insert(0, scope["name"])
            scope = self._scopes[scope["parent"]]
        raise UnusableLineError("its scopes are nested too deeply")
