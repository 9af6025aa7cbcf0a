"""The source lines of an ELF file, from DWARF 2 to 5."""

import posixpath
import re
from collections.abc import Iterator
from copy import copy
from itertools import pairwise
from typing import Any

from elftools.common.exceptions import ELFCompressionError
from elftools.common.utils import struct_parse
from elftools.construct import Struct
from elftools.dwarf.compileunit import CompileUnit
from elftools.dwarf.dwarfinfo import DWARFInfo
from elftools.dwarf.lineprogram import LineProgram
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import Section

from emulua.services.symbols.limits import Metered, RefusalError
from emulua.services.symbols.source_lines import Span, checked_path

_MOST_DEBUG_MIB = 256
_MOST_PARSED_MIB = 8
_MOST_UNIT_MIB = 1
_MOST_FILES = 50_000
_ADVICE = "`objcopy --strip-debug` makes a copy whose names load"
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:")
_HIGH_BITS = bytes(byte >> 7 for byte in range(256))
_PATH_FORMS = {"DW_FORM_string", "DW_FORM_strp", "DW_FORM_line_strp"}


def spans(elf: ELFFile, sections: list[Section]) -> list[Span]:
    if not {".debug_line", ".zdebug_line"} & {section.name for section in sections}:
        return []
    _check_sizes(sections)
    dwarf = _open(elf)
    paths: dict[str, str] = {}
    sequences = [sequence for unit in _units(dwarf) for sequence in _sequences(dwarf, unit, paths)]
    kept = [sequence for sequence in sequences if sequence[0].start]
    # The linker moves discarded code to address 0. Code that is really there has it to itself.
    if any(each["sh_flags"] & SH_FLAGS.SHF_EXECINSTR and each["sh_addr"] == 0 < each["sh_size"] for each in sections):
        room = min((sequence[0].start for sequence in kept), default=1 << 32)
        at_zero = [sequence for sequence in sequences if not sequence[0].start and sequence[-1].end <= room]
        fitting = [sequence for sequence in at_zero if sequence[-1].end == room] or at_zero
        kept += fitting if len(fitting) == 1 else []
    return [span for sequence in kept for span in sequence]


def _check_sizes(sections: list[Section]) -> None:
    """Before anything is unpacked."""
    if any(section.name.startswith(".zdebug") for section in sections):
        raise RefusalError("the ELF file has .zdebug sections; run `objcopy --decompress-debug-sections` on it")
    debug = [each for each in sections if each.name.startswith((".debug", ".eh_frame", ".gnu_debug"))]
    # To zlib, a size of 0 means no limit.
    if any(section.compressed and not section.data_size for section in debug):
        raise ValueError("a compressed section has no size")
    if sum(section.data_size for section in debug) > _MOST_DEBUG_MIB << 20:
        raise RefusalError(f"the ELF file's debug sections are over the limit of {_MOST_DEBUG_MIB} MiB; {_ADVICE}")
    for section in debug:
        if section.name in (".debug_line", ".debug_abbrev") and section.data_size > _MOST_PARSED_MIB << 20:
            raise RefusalError(f"the ELF file's {section.name} is over the limit of {_MOST_PARSED_MIB} MiB; {_ADVICE}")


def _check_files(count: int) -> None:
    if count > _MOST_FILES:
        raise RefusalError(f"the ELF file is over the limit of {_MOST_FILES:,} source files; {_ADVICE}")


def _open(elf: ELFFile) -> DWARFInfo:
    try:
        # A link names another file, which a service must not open.
        dwarf = elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
    except ELFCompressionError as error:
        raise RefusalError(
            "the ELF file's debug sections are damaged, or not compressed with zlib; "
            "run `objcopy --decompress-debug-sections` on it"
        ) from error
    for name in ("info", "abbrev", "line", "str", "line_str"):
        if section := getattr(dwarf, f"debug_{name}_sec"):
            data = section.stream.getvalue()
            # The time to read a LEB128 number grows with the square of its length.
            if "str" not in name and b"\1" * 4096 in data.translate(_HIGH_BITS):
                raise ValueError("a number has no end")
            setattr(dwarf, f"debug_{name}_sec", section._replace(stream=Metered(data)))
    return dwarf


def _units(dwarf: DWARFInfo) -> Iterator[CompileUnit]:
    """One for each line table."""
    seen = set()
    for count, unit in enumerate(dwarf.iter_CUs() if dwarf.debug_info_sec and dwarf.debug_line_sec else (), 1):
        _check_files(count)
        top = unit.get_top_DIE()
        # Attributes may take no bytes, and every unit may share them.
        if top.abbrev_code and len(unit.get_abbrev_table().get_abbrev(top.abbrev_code)["attr_spec"]) > 64:
            raise ValueError("a unit has too many attributes")
        table = top.attributes.get("DW_AT_stmt_list")
        if table and table.value not in seen:
            seen.add(table.value)
            _check_table(dwarf, unit, table.value)
            yield unit


def _check_table(dwarf: DWARFInfo, unit: CompileUnit, offset: int) -> None:
    section = dwarf.debug_line_sec
    assert section
    fields = unit.structs.Dwarf_lineprog_header.subcons
    names = [field.name for field in fields]

    def header_up_to(name: str) -> Any:
        return struct_parse(Struct("header", *fields[: names.index(name) + 1]), section.stream, offset)

    header = header_up_to("version")
    if offset + header.unit_length > section.size:
        raise ValueError("a line table passes the end of its section")
    if header.unit_length > _MOST_UNIT_MIB << 20:
        raise RefusalError(f"one source file's line table is over the limit of {_MOST_UNIT_MIB} MiB; {_ADVICE}")
    # pyelftools would read any number of entries that take no bytes.
    for name in ("directory_entry_format", "file_name_entry_format") if header.version >= 5 else ():
        columns = header_up_to(name)[name]
        if len(columns) > 8 or not any(column.form in _PATH_FORMS for column in columns):
            raise ValueError("a line table's files have no names")


def _sequences(dwarf: DWARFInfo, unit: CompileUnit, known: dict[str, str]) -> Iterator[list[Span]]:
    """Each is an unbroken run of code. `known` has one copy of each path so far."""
    program = dwarf.line_program_for_CU(unit)
    assert program
    # The program would keep every entry for as long as `dwarf` lives.
    rows = [entry.state for entry in copy(program).get_entries() if entry.state]
    paths = {}
    for number in {row.file for row in rows}:
        path = _path(unit, program, number)
        paths[number] = known.setdefault(path, path)
        _check_files(len(known))
    sequence: list[Span] = []
    for row, following in pairwise(rows):
        if not row.end_sequence and following.address > row.address:
            sequence.append(Span(row.address, following.address, paths[row.file], row.line if paths[row.file] else 0))
        if following.end_sequence and sequence:
            yield sequence
            sequence = []


def _path(unit: CompileUnit, program: LineProgram, number: int) -> str:
    """Empty if there is no such file."""
    # Before DWARF 5, both lists count from 1, and folder 0 is the compiler's own.
    first = 0 if program["version"] >= 5 else 1
    files, folders = program["file_entry"] or (), program["include_directory"] or ()
    if not first <= number < first + len(files):
        return ""
    file = files[number - first]
    folder = (file.dir_index or 0) - first
    base = unit.get_top_DIE().attributes.get("DW_AT_comp_dir")
    path = ""
    for part in (base.value if base else b"", folders[folder] if folder >= 0 else b"", file.name):
        text = checked_path(part.decode(errors="replace"))
        path = text if _ABSOLUTE.match(text) else posixpath.join(path, text)
    return path
