"""A linked ELF file's symbol table."""

from typing import Any

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import Section, SymbolTableSection
from elftools.elf.sections import Symbol as Entry

from emulua.services.lines import UnusableLineError
from emulua.services.symbols import dwarf
from emulua.services.symbols.limits import Metered, RefusalError
from emulua.services.symbols.rows import MARKER, Found, Symbol, best_first, bus_address, checked_name, obscurity

_MOST_SECTIONS = 20_000
_MOST_SYMBOLS = 1_000_000
_BINDINGS = {"STB_GLOBAL": 0, "STB_WEAK": 1}


def read(data: bytes) -> tuple[Found, dict[str, Any]]:
    """With a report of the symbols that were skipped."""
    try:
        return _read(ELFFile(Metered(data)))
    except RefusalError:
        raise
    except Exception as error:  # pyelftools checks little, so damage may raise anything
        raise ValueError(f"the ELF file is damaged or cut short ({str(error)[:80] or type(error).__name__})") from error


def _read(elf: ELFFile) -> tuple[Found, dict[str, Any]]:
    if elf["e_type"] == "ET_REL":
        raise RefusalError("the ELF file is an object file, which has no addresses yet; give the linker's output")
    if elf.num_sections() > _MOST_SECTIONS:
        raise RefusalError(f"the ELF file is over the limit of {_MOST_SECTIONS:,} sections")
    sections = list(elf.iter_sections())
    table = next((each for each in sections if each["sh_type"] == "SHT_SYMTAB"), None)
    if not isinstance(table, SymbolTableSection):
        raise RefusalError("the ELF file has no symbols; give one that was not stripped")
    if table.num_symbols() > _MOST_SYMBOLS:
        raise RefusalError(f"the ELF file is over the limit of {_MOST_SYMBOLS:,} symbols")
    extents = [_extent(section) for section in sections]
    ranked, skipped = [], []
    for entry in table.iter_symbols():
        try:
            if symbol := _symbol(entry, extents, elf["e_machine"] == "EM_ARM"):
                ranked.append((_rank(entry), symbol))
        except UnusableLineError as error:
            skipped.append(f"symbol {entry.name[:40]!r}: {error}")
    if not ranked:
        raise RefusalError("; ".join(["the ELF file has no symbols", *skipped[:1]]))
    found = Found(best_first(ranked), dwarf.spans(elf, sections))
    return found, {"skipped": skipped[:10], "skipped_count": len(skipped)}


def _extent(section: Section) -> range:
    size = section["sh_size"] if section["sh_flags"] & SH_FLAGS.SHF_ALLOC else 0
    return range(section["sh_addr"], section["sh_addr"] + size)


def _symbol(entry: Entry, extents: list[range], is_arm: bool) -> Symbol | None:
    name, kind, section, value = entry.name, entry["st_info"]["type"], entry["st_shndx"], entry["st_value"]
    if kind in ("STT_FILE", "STT_SECTION", "STT_TLS") or section == "SHN_UNDEF":
        return None
    if not name or name.startswith(".L") or MARKER.fullmatch(name):
        return None
    if is_arm and kind == "STT_FUNC":
        value &= ~1  # set for Thumb
    if isinstance(section, int) and section < len(extents):
        is_label = value in extents[section]  # not so the linker's `_end`
    else:
        is_label = kind != "STT_NOTYPE"
    size = bus_address(entry["st_size"]) or None
    return Symbol(checked_name(name), bus_address(value), constant=not is_label or None, size=size)


def _rank(entry: Entry) -> tuple[int, ...]:
    info = entry["st_info"]
    is_untyped = info["type"] == "STT_NOTYPE"
    hidden = obscurity(entry.name)
    return is_untyped, hidden if is_untyped else 0, _BINDINGS.get(info["bind"], 2), hidden
