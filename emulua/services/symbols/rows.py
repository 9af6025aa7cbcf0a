"""What every reader gives, and the rules for names that they share."""

import re
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import NamedTuple

from emulua.services.lines import UnusableLineError
from emulua.services.symbols.source_lines import Span

LONGEST_NAME = 1024


class Symbol(NamedTuple):
    name: str
    #: On the CPU's bus, or an offset into `space` if there is one.
    address: int
    bank: int | None = None
    #: A region's name.
    space: str | None = None
    #: A number, which must label no code.
    constant: bool | None = None
    size: int | None = None
    note: str | None = None
    #: Where its bytes lie in the linker's output file, header included.
    file_offset: int | None = None


class Found(NamedTuple):
    symbols: list[Symbol]
    #: Where spans overlap, the earlier wins.
    by_address: Sequence[Span] = ()
    by_offset: Sequence[Span] = ()


MARKER = re.compile(
    r"""\.?gcc2_compiled\.|__gnu_compiled_\w+|\$[atdx](?:\..*)?    # GCC's, and ARM's mapping symbols
    | \.(?:text|data|rodata|bss|arm|thumb|code|pool|image) | \.[a-z]+:[0-9A-Fa-f]+(?::\w+)?    # sections, and no$'s
    | [+-]+ | :(?:pos|neg)_\w+ | 0    # anonymous labels, and armips' first line
    """,
    re.VERBOSE,
)
#: Sizes and bank numbers, which WLA, SDCC and ld65 write as if they were addresses.
NUMBER = re.compile(r"_sizeof_|l__[A-Z]|___bank_|__\w+_(?:SIZE|FILEOFFS)__$")
_NAME = re.compile(r"(?!\d)[\w.@$:?][\w.@$:?#-]*")


def checked_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise UnusableLineError("that is not a valid name")
    return name


def checked_number(number: int) -> int:
    if number >> 32:
        raise UnusableLineError("a number is over 32 bits")
    return number


def bus_address(number: int) -> int:
    """64-bit tools extend the sign of a 32-bit address."""
    return checked_number(number & 0xFFFFFFFF if number >> 31 == 0x1FFFFFFFF else number)


def obscurity(name: str) -> int:
    """Linkers and runtimes begin their names with underscores and dots."""
    return len(name) - len(name.lstrip("_."))


def best_first(ranked: Iterable[tuple[tuple[int, ...], Symbol]]) -> list[Symbol]:
    """The lowest rank first, and else in the order given."""
    return [symbol for _, symbol in sorted(ranked, key=itemgetter(0))]
