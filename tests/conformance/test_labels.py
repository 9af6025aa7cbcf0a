"""Labels, and the lists of states and files."""

import re
import shutil

import pytest

from tests.session import Session

MESEN_LINE = re.compile(r"(\w+):[0-9A-F]{4,}:[@_a-zA-Z][@_a-zA-Z0-9]*(?::.*)?")
MESEN_MEMORIES = {
    "gb": {"GbPrgRom", "GbWorkRam", "GameboyMemory"},
    "nes": {"NesPrgRom", "NesInternalRam", "NesMemory"},
    "sfc": {"SnesPrgRom", "SnesWorkRam", "SnesRegister"},
    "gba": {"GbaPrgRom", "GbaExtWorkRam", "GbaMemory"},
}
REGISTER = {"gb": "rLCDC", "nes": "PPUMASK", "sfc": "INIDISP", "gba": "REG_DISPCNT"}
LIST = "for _, row in ipairs(mcp.labels(%s)) do print(row.place, row.name, row.note) end"


@pytest.fixture(autouse=True)
def no_labels_afterwards(lua):
    yield
    shutil.rmtree(lua.home.labels, ignore_errors=True)
    lua.ok("mcp.labels()")


def listed(lua, pattern=""):
    return [line.split("\t") for line in lua.ok(LIST % pattern).splitlines() if "\t" in line]


@pytest.mark.systems("gb")
def test_a_label_is_given_renamed_moved_and_removed(lua):
    lua.ok("mcp.label(0xE0A2, 'vigour', 'Zoë: 100') mcp.label('take_damage', 'hurt') mcp.label('health', 'life')")
    assert listed(lua) == [["02:4000", "hurt", "nil"], ["0xC0A2", "life", "Zoë: 100"]]
    assert lua.ok("mcp.read('life'), mcp.read(mcp.labels('Zo')[1]), mcp.label(0xC0A2).name") == "100\n100\nlife"
    assert lua.ok("mcp.disassemble('take_damage', 1)").startswith("hurt:\n")
    assert "unknown symbol" in lua.error("mcp.read('vigour')")
    assert "moved from 0xC0A2" in lua.call("mcp.label('score', 'life')").whole
    assert listed(lua, "'^l'") == [["0xC0A4", "life", "Zoë: 100"]]
    lua.ok("mcp.label('life', nil, '')")
    assert lua.ok("mcp.label('hurt', false), mcp.label('heal', false), mcp.label(0xD800)") == "true\nfalse\nfalse"
    assert listed(lua) == [["0xC0A4", "life", "nil"]]
    assert lua.ok("mcp.label('take_damage').name") == "take_damage"


@pytest.mark.systems("gb")
def test_bad_labels_are_refused(lua):
    for name in ("'0xC0A2'", "'$C0'", "'7'", "'a+1'", "'09:7450'", "'main.c:12'", "''", "('x'):rep(101)", "true", "5"):
        assert "cannot be a label" in lua.error(f"mcp.label(0xC0A2, {name})")
    assert "UTF-8 text" in lua.error("mcp.label(0xC0A2, 'vigour', '\\xFF')")
    assert "has no label yet" in lua.error("mcp.label(0xC0A2, nil, 'note')")
    assert "has no labels" in lua.error("mcp.labels('none.sym')")
    assert not lua.home.labels.exists()


@pytest.mark.systems("gb")
def test_another_clients_label_is_there_at_the_next_call(lua):
    lua.ok("mcp.label(0xC0A4, 'points')")
    with Session(lua.home) as other:
        other.ok("mcp.label(0xC0A2, 'vigour')")
    (file,) = lua.home.labels.glob("*.txt")
    with file.open("ab") as labels:
        labels.write(b"wram:0xA6\tcash\t\nwram:0xA7\thalf")
    assert [name for _, name, _ in listed(lua)] == ["vigour", "points", "cash"]


@pytest.mark.systems("gb", "nes", "sfc", "gba")
@pytest.mark.parametrize("suffix", ["sym", "mlb"])
def test_an_export_loads_again_to_the_same_places(lua, host, suffix):
    system, file = host.rom.suffix[1:], lua.home.work / f"out.{suffix}"
    places = ["health", "reset+1", "damage_store+1", "heal+1", REGISTER[system]]
    for number, place in enumerate(places):
        lua.ok(f"mcp.label('{place}', 'out{number}', 'a: b;\\nc')")
    before = listed(lua)
    lua.ok(f"mcp.labels('{file.name}') mcp.labels('{file.name}')")
    if suffix == "mlb":
        assert {MESEN_LINE.fullmatch(line)[1] for line in file.read_text().splitlines()} == MESEN_MEMORIES[system]
    shutil.rmtree(lua.home.labels)
    assert lua.ok(f"mcp.symbols('{file.name}')") == "5"
    lua.ok("for number = 0, 4 do mcp.label('out' .. number, 'out' .. number, 'a: b;\\nc') end")
    assert listed(lua) == before
    # Loading a file again replaces its names, so later tests do not meet these.
    file.write_text("00:0000 unused\n")
    lua.ok(f"mcp.symbols('{file.name}')")
    assert "holds more than this game's labels" in lua.error(f"mcp.labels('{file.name}')")


@pytest.mark.systems("gb")
def test_states_are_listed_and_deleted(lua):
    names = "table.concat(mcp.states(%s), '|')"
    before = lua.ok(names % "")
    assert lua.ok("mcp.save_state('Zoë @ 1') return " + names % "") == f"{before}|Zoë @ 1"
    assert lua.ok(names % "{delete = 'Zoë @ 1'}") == before
    assert "no state is named" in lua.error("mcp.load_state('Zoë @ 1')")
    assert "no state is named" in lua.error("mcp.states{delete = 'Zoë @ 1'}")
    assert "valid: delete" in lua.error("mcp.states{remove = 'booted'}")


@pytest.mark.systems("gb")
def test_files_are_listed(lua):
    (lua.home.work / "listed").mkdir()
    lua.ok("mcp.save('listed/a b.txt', 'abc')")
    assert lua.ok(
        "for _, f in ipairs(mcp.files()) do if f.name:find('^listed') then return f.name, f.bytes end end"
    ) == ("listed/a b.txt\n3")
