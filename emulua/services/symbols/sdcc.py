"""SDCC's and GBDK's .noi files, and the debugging names that also reach a .sym made from one."""

import re
from itertools import pairwise

from emulua.services.lines import Lines, UnusableLineError
from emulua.services.symbols.rows import NUMBER, Found, Symbol, checked_name, checked_number, obscurity
from emulua.services.symbols.source_lines import Span

DEFINITION = re.compile(r"DEF\s++(\S++)\s++0[xX]([0-9A-Fa-f]++)")
#: NoICE's other commands, and comments.
IGNORED = ("LOAD", "FILE", "LINE", "FUNC", "SFUNC", "ENDF", "DEFS", ";", "#")
_C_LINE = re.compile(r"C\$([^$]++)\$([0-9]{1,9})\$")
#: `G$main$0$0` is a global, `Ffile$name$0$0` a static, and `Lfile.function$name$1_0$3` a function's static.
#: With an X before it, it is a function's last instruction.
_SCOPED = re.compile(r"(?P<end>X)?(?:G|F[^$]++|L(?:[^$.]*+\.)?(?P<function>[^$]++))\$(?P<name>\w++)\$\d[\d_$]*")
_AREA = re.compile(r"s__[A-Z]")


def read(lines: Lines) -> Found:
    symbols = []
    for number, line in lines:
        try:
            if match := DEFINITION.fullmatch(line.partition(";")[0].rstrip()):
                symbols.append(_symbol(match[1], checked_number(int(match[2], 16))))
            elif not line.startswith(IGNORED):
                raise UnusableLineError('expected a definition, as in "DEF _main 0x200"')
        except UnusableLineError as error:
            lines.skip(number, str(error))
    return digest(symbols)


def _symbol(name: str, value: int) -> Symbol:
    if not is_line(name) and NUMBER.match(checked_name(name)):
        return Symbol(name, value, constant=True)
    return Symbol(name, value & 0xFFFF, value >> 16 or None)


def is_line(name: str) -> bool:
    """Of C or of assembly. It holds a file's name, so it may have any character."""
    return name.startswith(("A$", "C$")) and "$" in name[2:]


def digest(symbols: list[Symbol]) -> Found:
    """Turn lines into spans, and give statics their names. Other tools' symbols pass unchanged."""
    values = {symbol.name: _value(symbol) for symbol in symbols}
    kept, statics = [], []
    starts: dict[int, tuple[int, str]] = {}
    edges = {values[name] + values.get(f"l{name[1:]}", 0) for name in values if _AREA.match(name)}
    is_sdcc = bool(edges)
    banked = {symbol.name for symbol in symbols if is_sdcc or (symbol.bank is not None and symbol.address <= 0xFFFF)}
    for symbol in symbols:
        name, value = symbol.name, _value(symbol)
        if match := _C_LINE.match(name):
            # Of the lines at one address, only the last made code.
            starts[value] = max(starts.get(value, (0, "")), (int(match[2]), match[1]))
        elif match := _SCOPED.fullmatch(name):
            if not match["end"]:
                edges.add(value)
                plain = f"{match['function']}.{match['name']}" if match["function"] else f"_{match['name']}"
                statics.append(symbol._replace(name=plain))
        elif _AREA.match(name):
            edges.add(value)
            kept.append(Symbol(name, value, constant=True))
        elif symbol.constant or (name.startswith("b_") and name[1:] in banked):  # `b_main` is the bank of `_main`
            kept.append(symbol._replace(constant=True))
        elif not is_line(name) and name != ".__.ABS.":
            edges.add(value)
            kept.append(symbol)
    kept += statics
    if is_sdcc:  # where a name in C has one underscore
        kept.sort(key=lambda symbol: (symbol.name.startswith("."), max(obscurity(symbol.name), 1)))
    # A line has no size: it lasts until the next line or name, in its bank.
    spans = [
        Span(start, end if end >> 16 == start >> 16 else start + 1, starts[start][1], starts[start][0])
        for start, end in pairwise([*sorted(edges | starts.keys()), -1])
        if start in starts
    ]
    return Found(kept, spans)


def _value(symbol: Symbol) -> int:
    return (symbol.bank or 0) << 16 | symbol.address
