"""ELF, ld65's .dbg, SDCC's .noi and GNU maps. tests/symbol_files/build makes the samples."""

import random
import re
import shutil
import struct
import subprocess
import sys
import zlib
from io import BytesIO
from itertools import pairwise

import msgpack
import pytest
from elftools.elf.elffile import ELFFile
from hypothesis import given
from hypothesis import strategies as st

from emulua.services.symbols import parse
from emulua.services.symbols.source_lines import Span, pack
from tests.session import ROOT
from tests.test_formats import SAVED_AS, seeded

SOURCES = ROOT / "tests/symbol_files"
BUILT = {path.name: path.read_bytes() for path in sorted((SOURCES / "built").iterdir())}
TEXTS = [name for name in BUILT if not name.endswith(".elf")]


def rows(data):
    return {row.pop("name"): row for row in parse(data)["symbols"]}


def shown(data, **place):
    return next(
        row["name"] for row in parse(data)["symbols"] if place.items() <= row.items() and not row.get("constant")
    )


def records(lines, table):
    found = list(struct.iter_unpack("<IIII", lines[table]))
    assert all(size and 1 <= file <= len(lines["files"]) for _, size, file, _ in found)
    assert all(one[0] + one[1] <= other[0] for one, other in pairwise(found))
    return found


def sources(data, table="by_address"):
    """Return "file:line" for each byte."""
    lines = parse(data)["lines"]
    return {
        at: f"{lines['files'][file - 1]}:{line}"
        for start, size, file, line in records(lines, table)
        for at in range(start, start + size)
    }


def line_of(file, text):
    lines = (SOURCES / file).read_text().splitlines()
    return f"{file}:{next(number for number, line in enumerate(lines, 1) if text in line)}"


def test_ld65_names():
    names = rows(BUILT["banks.dbg"])
    assert names["draw"] == {"address": 0x8000, "size": 11, "file_offset": 0x10}
    assert names["erase"] == {"address": 0x8000, "size": 3, "file_offset": 0x4010}
    assert names["fast"] == {"address": 0x300, "file_offset": 0x401E}
    assert names["buffer"] == {"address": 0x303, "size": 16}
    assert names["PPUCTRL"] == {"address": 0x2000, "constant": True}
    assert names["PPUMASK"] == {"address": 0x2001}
    assert names["here"] == names["table"] == {"address": 0x800B, "file_offset": 0x401B}
    offsets = {"draw::loop": 0x15, "erase::loop": 0x4010, "reset@wait": 0x4014, "nmi@wait": 0x4017}
    assert {name: names[name]["file_offset"] for name in offsets} == offsets
    assert [shown(BUILT["banks.dbg"], file_offset=at) for at in (0x4010, 0x401B)] == ["erase", "table"]


def test_ld65_lines():
    by_offset, by_address = sources(BUILT["banks.dbg"], "by_offset"), sources(BUILT["banks.dbg"])
    assert by_offset[0x10] == by_offset[0x14] == line_of("banks.s", "put 1")
    assert by_offset[0x4013] == line_of("banks.s", "reset: nop")
    assert by_offset[0x401E] == by_address[0x300] == line_of("banks.s", "inc health")
    assert list(by_address) == [0x300, 0x301, 0x302], "not the header, variables, or banks that share addresses"


def test_ld65_gives_offsets_only_in_the_rom():
    data = BUILT["banks.dbg"].replace(b'"banks.nes",ooffs=0\n', b'"header.bin",ooffs=0\n')
    assert min(sources(data, "by_offset")) == 0x10


def test_cc65():
    names, lines = rows(BUILT["game.dbg"]), sources(BUILT["game.dbg"], "by_offset")
    assert names.keys() == {"_bump", "_main", "_unused", "_helper", "_lives", "_score"}
    assert lines[names["_unused"]["file_offset"]] == line_of("game.c", "score = 0")
    assert lines[names["_helper"]["file_offset"]] == line_of("lib/game.c", "score ^= 1")


@pytest.mark.parametrize("file", ["game.noi", "game.sym"])
def test_sdcc(file):
    names, lines = rows(BUILT[file]), sources(BUILT[file])
    assert names["_helper"] == {"address": 0x4000, "bank": 2}
    assert names["s__CODE_2"] == {"address": 0x24000, "constant": True}
    assert [shown(BUILT[file], address=at) for at in (0xC000, 0xC001, 0xC002)] == ["_score", "bump.calls", "_lives"]
    assert not [name for name in names if "$" in name]
    assert lines[names["_bump"]["address"]] == line_of("game.c", "++calls")
    assert (lines[0x24000], max(lines)) == ("far_bank.c:6", 0x24007)
    assert names["___xinit_lives"]["address"] not in lines


def test_gbdk_bank_names():
    data = b"DEF s__CODE 0x200\nDEF ___func_f 0x14000\nDEF _f 0x14000\nDEF b_f 0x1\nDEF ___bank_f 0x1\nDEF _g 12\n"
    assert shown(data, bank=1) == "_f"
    assert rows(data)["b_f"] == rows(data)["___bank_f"] == {"address": 1, "constant": True}
    assert parse(data)["skipped_count"] == 1


@pytest.mark.parametrize("file", ["dwarf4.elf", "dwarf5.elf", "game.map"])
def test_gcc_names(file):
    names = rows(BUILT[file])
    assert names["bump"] == {"address": 0x08000000, "size": 68}
    assert names["main"] == {"address": 0x08000044, "size": 14}
    assert names["_end"]["constant"]
    assert not names.keys() & {"unused", "$t", "game.c"}
    assert [shown(BUILT[file], address=at) for at in (0x03000000, 0x03000004)] == ["lives", "score"]


@pytest.mark.parametrize(("file", "base"), [("dwarf4.elf", 0x08000000), ("dwarf5.elf", 0x08000000), ("zero.elf", 0)])
def test_dwarf_lines(file, base):
    lines = sources(BUILT[file])
    assert list(lines) == [base + at for at in range(0x78) if at not in (0x52, 0x53)], "padding has no line"
    assert lines[base + 4] == "project/" + line_of("game.c", "++calls")
    assert lines[base + 0x58] == line_of("lib/game.c", "score ^= 1")
    assert "project/" + line_of("game.c", "score = 0") not in lines.values()
    assert parse(BUILT[file])["lines"]["by_offset"] == b""


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("gcc"), reason="needs a gcc that writes ELF")
@pytest.mark.parametrize("flags", ["-gdwarf-4 -O0", "-gdwarf-5 -O2 -gz"])
def test_the_hosts_gcc_agrees_with_addr2line_and_its_map(tmp_path, flags):
    elf, link_map = tmp_path / "game", tmp_path / "map"
    command = ["gcc", *flags.split(), "-w", "-ffunction-sections", f"-Wl,--gc-sections,-Map,{link_map}", "-o", elf]
    subprocess.run([*command, "game.c", "lib/game.c"], cwd=SOURCES, check=True)
    lines = sources(elf.read_bytes())
    theirs = subprocess.check_output(["addr2line", "-e", elf, *map(hex, lines)], text=True)
    assert re.findall(r"\w+/game\.c:\d+", theirs) == list(lines.values())
    assert rows(link_map.read_bytes())["helper"] == rows(elf.read_bytes())["helper"]


def test_map_forms():
    data = b"""Linker script and memory map
ewram           0x0000000002000000      0x100 load address 0x0000000008001000
                0x0000000002000010                gParty = .
                0x0000000000000040                STACK = 0x40
                0x0000000002000020                PROVIDE (heap = .)
                [!provide]                        PROVIDE (other = .)
                0x0000000002000024        0x4 LONG 0x0
 .text.a_function_with_a_long_name
                0xffffffff80000000       0x20 my game.o
 .rodata.main.str1.4
                0x0000000008000020        0x8 a.o
 .text._ZN4Game3runEi
                0x0000000008000030        0x8 a.o
                0x0000000008000030                Game::run(int)
                0x0000000008000040                vtable for Game
OUTPUT(a.elf elf32-littlearm)
"""
    assert rows(data) == {
        "Game::run": {"address": 0x08000030},
        "a_function_with_a_long_name": {"address": 0x80000000, "size": 32},
        "gParty": {"address": 0x02000010},
        "STACK": {"address": 0x40, "constant": True},
        "heap": {"address": 0x02000020},
    }
    assert parse(data)["skipped_count"] == 1


def test_mesen_comments_are_notes():
    assert rows(b"P:01A0:reset:a: b; c\\nd\nR:0010-0011:pointer:\nR:12:hp ; not: a note\n") == {
        "reset": {"address": 0x1A0, "space": "rom", "note": "a: b; c\nd"},
        "pointer": {"address": 0x10, "space": "ram", "size": 2},
        "hp": {"address": 0x12, "space": "ram"},
    }


@pytest.mark.parametrize("file", TEXTS)
def test_text_however_it_is_saved(file):
    expected = parse(BUILT[file])
    assert expected["skipped"] == []
    for how, save in SAVED_AS.items():
        assert parse(save(BUILT[file].decode())) == expected, how


def test_file_names_are_as_short_as_stays_clear():
    paths = ["C:\\game\\src\\main.c", "C:/game/lib/../src/main.c", "a/x/util.c", "b/x/util.c", "y/util.c", "util.c"]
    lines = pack([Span(at, at + 1, path, 1) for at, path in enumerate(paths)], [])
    assert [lines["files"][file - 1] for _, _, file, _ in records(lines, "by_address")] == ["main.c"] * 2 + paths[2:]


@seeded
@given(st.lists(st.builds(Span, st.integers(0, 20), st.integers(0, 20), st.just("a.c"), st.integers(1, 3))))
def test_the_first_span_over_a_byte_wins(spans):
    table = records(pack(spans, []), "by_address")
    assert {at: line for start, size, _, line in table for at in range(start, start + size)} == {
        at: span.line for span in reversed(spans) for at in range(span.start, span.end)
    }


def with_sections(flags=0, **contents):
    """Return dwarf5.elf with other contents for some sections."""
    data = bytearray(BUILT["dwarf5.elf"])
    elf = ELFFile(BytesIO(data))
    for name, content in contents.items():
        header = elf["e_shoff"] + elf.get_section_index(f".{name}") * elf["e_shentsize"]
        struct.pack_into("<IIII", data, header + 8, flags, 0, len(data), len(content))
        data += content
    return bytes(data)


def compressed(name, size, kind=1):
    return with_sections(0x800, **{name: struct.pack("<III", kind, size, 1) + zlib.compress(bytes(1000))})


def line_table(rest):
    return with_sections(debug_line=struct.pack("<IHBBIBBBbBB", len(rest) + 14, 5, 4, 0, 0, 1, 1, 1, -5, 14, 1) + rest)


MAIN = struct.pack("<IIIBBH", 1, 0x08000000, 0, 0x12, 0, 1)
REFUSED = {
    "big text": (lambda: b"\n" * ((64 << 20) + 1), "limit of 64 MiB"),
    "big elf": (lambda: b"\x7fELF".ljust((128 << 20) + 1), "limit of 128 MiB"),
    "cut elf": (lambda: BUILT["dwarf5.elf"][:2000], "damaged or cut short"),
    "cut map": (lambda: BUILT["game.map"][:6000], "cut short"),
    "cut dbg": (lambda: BUILT["banks.dbg"][:3500], "cut short: it has . of its 19"),
    "old dbg": (lambda: b"version\tmajor=1,minor=2\n", "version 2"),
    "no -g": (lambda: b"version\tmajor=2,minor=0\ninfo\tsym=0\n", "with -g"),
    "object": (lambda: BUILT["dwarf5.elf"][:16] + b"\1" + BUILT["dwarf5.elf"][17:], "an object file"),
    "stripped": (lambda: with_sections(symtab=b""), "has no symbols"),
    "bomb": (lambda: compressed("debug_str", 1 << 31), "limit of 256 MiB"),
    "bomb of lines": (lambda: compressed("debug_line", 9 << 20), "limit of 8 MiB"),
    "bomb of no size": (lambda: compressed("debug_str", 0), "has no size"),
    "zstd": (lambda: compressed("debug_str", 1000, kind=2), "decompress-debug-sections"),
    "long table": (lambda: line_table(bytes(1 << 20)), "limit of 1 MiB"),
    "endless folders": (lambda: line_table(b"\0" + b"\xff" * 8 + b"\1"), "have no names"),
    "endless files": (lambda: line_table(b"\1\1\x08\0\0" + b"\xff" * 8 + b"\1"), "have no names"),
    "endless number": (lambda: line_table(b"\1" + b"\xff" * 900_000), "has no end"),
    "shared attributes": (lambda: with_sections(debug_abbrev=flags_only()), "too many attributes"),
    "shared name": (lambda: with_sections(symtab=MAIN * 50_000, strtab=b"a" * 999_999 + b"\0"), "overlap"),
}


def flags_only():
    return b"".join(bytes([code, 0x11, 0]) + b"\x3f\x19" * 100 + b"\0\0" for code in range(1, 30)) + b"\0"


@pytest.mark.parametrize(("make", "message"), REFUSED.values(), ids=REFUSED)
def test_refusals(make, message):
    with pytest.raises(ValueError, match=message):
        parse(make())


def test_a_loop_of_scopes_is_skipped():
    result = parse(BUILT["banks.dbg"].replace(b"size=11,parent=0", b"size=11,parent=2"))
    assert [report.rpartition(": ")[2] for report in result["skipped"]] == ["its scopes are nested too deeply"] * 2


@pytest.mark.parametrize("file", TEXTS)
def test_very_long_lines_are_read(file):
    """A reader that is quadratic in a line's length would take hours."""
    starts = ["sym\t", "sym\tid=99,name=", "DEF ", "DEF L", "DEF C$", "0x1 ", "0x1 a = ", ".text.", ".text 0x1 0x1 "]
    lines = [start + filler * 100_000 + " 0x1 0x1 ?" for start in starts for filler in ' a$".']
    assert rows(BUILT[file] + "\n".join(lines).encode()).items() >= rows(BUILT[file]).items()


def damage(data, dice):
    data = bytearray(data)
    for _ in range(dice.randint(1, 4)):
        at, size = dice.randrange(len(data)), dice.choice([1, 1, 1, 2, 4, 20])
        other = dice.randrange(len(data))
        if data.startswith(b"\x7fELF"):
            data[at : at + size] = dice.choice([dice.randbytes(size), bytes(size), b"\xff" * size])
        else:
            data[at : at + size] = dice.choice([b"", b"-", b"9" * 30, data[other : other + size]])
    return bytes(data[: dice.randrange(len(data))] if dice.random() < 0.1 else data)


@pytest.mark.parametrize("file", BUILT)
def test_damaged_files_give_a_sound_result_or_our_own_message(file):
    dice, read = random.Random(file), 0
    for _ in range(150):
        try:
            result = parse(damage(BUILT[file], dice))
        except ValueError as error:
            assert re.match("the (file|ELF file|map)|(a|one) source file", str(error))
            continue
        read += 1
        assert msgpack.unpackb(msgpack.packb(result)) == result
        assert all(0 <= row["address"] < 1 << 32 for row in result["symbols"])
        for table in ("by_address", "by_offset") if "lines" in result else ():
            records(result["lines"], table)
    assert read
