"""What machine/symbols.lua tells of a place, with symbols as a launch leaves them."""

import struct
from contextlib import contextmanager

import msgpack
import pytest

import emulua
from tests import roms
from tests.hosts import GAMES, WINDOWS
from tests.session import IMPORT

pytestmark = pytest.mark.skipif(WINDOWS, reason="needs the embedded mGBA and libretro's cores")

#: Asks as a hook does, with no task.
ASK = f"""{IMPORT}
    local symbols, tasks, places = import("machine.symbols"), import("runtime.tasks"), import("machine.places")
    function ask(what, place, address)
      local at = type(place) == "string" and places.of(place, 1) or {{ address = place }}
      local task = tasks.current
      tasks.current = nil
      local ok, answer = pcall(symbols[what], address or at.address, at.region, at.offset)
      tasks.current = task
      return assert(ok, answer) and answer or false
    end
    function where(place) return places.describe(places.of(place, 1)) end
"""


def records(*rows):
    return b"".join(struct.pack("<IIII", *row) for row in rows)


def row(name, address, **more):
    return {"name": name, "address": address} | more


@contextmanager
def launched(home, game, symbols=(), lines=None):
    with emulua.launch(GAMES / game, unsafe=True) as emulator:
        parsed = {"symbols": list(symbols)} | ({"lines": lines} if lines else {})
        file = home.run / f"{emulator.client.choose(None).launch}.symbols"
        file.write_bytes(msgpack.packb([{"file": "game.dbg", "parsed": parsed}]))
        emulator.execute(ASK)
        yield emulator


def answers(emulator, what, *places):
    return [emulator.execute(f"ask('{what}', {place!r})").value for place in places]


def refusal(emulator, code):
    with pytest.raises(emulua.SnippetError) as raised:
        emulator.execute(code)
    return str(raised.value)


def test_names_keep_to_their_bank_and_size(home):
    symbols = [
        row("late", 0x3FF0, bank=0),
        row("mark", 0x4010, bank=1),
        row("sized", 0x4010, bank=1, size=8),
        row("one", 0x7FF0, bank=1),
        row("two", 0x4010, bank=2),
        row("only", 0x4100, bank=2),
        row("hp", 0xC0A2, bank=0),
        row("screen", 0xFF40, bank=0),
        row("LIMIT", 0xC0A4, constant=True),
    ]
    with launched(home, "quest.gb", symbols) as game:
        places = "01:4010", "01:4017", "01:4018", "01:4000", "02:4000", "02:4036", "02:5100", 0xE0A5, 0xC1A2, 0xFF80
        near = ["sized", "sized+0x7", False, False, False, "two+0x26", False, "hp+0x3", False, False]
        assert answers(game, "near", *places) == near
        assert answers(game, "label", 0xE0A2, 0xC0A4, 0xFF40, 0xFF41, 0x4100) == ["hp", False, "screen", "rSTAT", False]
        assert answers(game, "in_any_bank", 0x4010, 0x4100, 0x7FF0, 0x4101) == [False, "only", "one", False]


@pytest.mark.parametrize(
    ("game", "address", "name"),
    [("quest.nes", 0x2008, "PPUCTRL"), ("quest.sfc", 0x802100, "INIDISP"), ("quest.gba", 0x4000004, "REG_DISPSTAT")],
)
def test_registers_have_names_in_their_mirrors(home, game, address, name):
    with launched(home, game) as emulator:
        assert answers(emulator, "label", address) == answers(emulator, "near", address) == [name]


def test_ld65s_offsets_give_the_bank(home):
    symbols = [
        row("_fixed", 0xC004),
        row("_fixed", 0xC004, file_offset=0xC014),
        row("_far", 0x8004, file_offset=0x4014),
        row("_copied", 0x300, file_offset=0x110),
        row("_far", 0x8004),  # As a label file of the same build has it.
    ]
    lines = {
        "files": ["src/main.c", "a\\util.c", "b/util.c"],
        "by_offset": records((0x4014, 4, 1, 12), (0x4018, 2, 1, 20), (0x401A, 2, 1, 12), (0xC014, 3, 2, 5)),
        "by_address": records((0x300, 2, 3, 7), (0x8000, 0x100, 1, 3)),
    }
    with launched(home, "quest.nes", symbols, lines) as game:
        assert answers(game, "in_any_bank", 0x8004, 0xC004) == ["_far", "_fixed"]
        places = "far+3", "far+4", "far+8", "fixed", "copied", "00:8004"
        assert answers(game, "line", *places) == ["main.c:12", "main.c:20", False, "a/util.c:5", "b/util.c:7", False]
        places = "main.c:12", "main.c:1", "src/main.c:13", "MAIN.C:12+1", "a/util.c:5", "b/util.c:7"
        found = [game.execute(f"where('{place}')").value for place in places]
        assert found == ["01:8004", "01:8004", "01:8008", "01:8005", "03:C004", "0x300"]
        assert "its last is at line 20" in refusal(game, "where('main.c:21')")
        assert "a/util.c and b/util.c; say which" in refusal(game, "where('util.c:5')")
        assert "there are: main.c, a/util.c" in refusal(game, "where('ain.c:5')")


def test_lines_by_address_know_banks_and_mirrors(home):
    lines = {"files": ["m.c"], "by_address": records((0x150, 2, 1, 1), (0x14000, 2, 1, 2), (0x24000, 2, 1, 3))}
    with launched(home, "quest.gb", lines=lines) as game:
        places = 0x151, "01:4001", "rom:0x8000", "03:4000"
        assert answers(game, "line", *places) == ["m.c:1", "m.c:2", "m.c:3", False]
        assert game.execute("where('m.c:3')").value == "02:4000"
    with launched(home, "quest.gba", lines={"files": ["m.c"], "by_address": records((0x80000C4, 4, 1, 9))}) as game:
        assert answers(game, "line", 0x80000C4, 0xA0000C6) == ["m.c:9", "m.c:9"]
        assert game.execute("where('m.c:9')").value == "0x80000C4"


def test_a_callback_that_first_needs_many_names_runs_on(home):
    symbols = [row(f"name_{number}", 0x2000000 + 2 * number, size=2) for number in range(100_000)]
    with launched(home, "quest.gba", symbols) as game:
        code = "n = 0 mcp.on_frame(function() mcp.read('name_99999') n = n + 1 end) mcp.wait(3) return n"
        assert game.execute(code, timeout_ms=60_000).value == 3
        assert answers(game, "near", 0x2000000 + 2 * 77_777 + 1) == ["name_77777+0x1"]


def test_damaged_launch_symbols_give_a_notice(home, tmp_path):
    (tmp_path / "game.gb").write_bytes(roms.game_boy(roms.SAVING))
    with emulua.launch(tmp_path / "game.gb") as game:
        (home.run / f"{game.client.choose(None).launch}.symbols").write_bytes(b"\x92\x80")
        assert "could not be loaded" in game.execute("mcp.read('rLY')").notices[0]
