"""The reverse engineer's jobs, against the games' known answers."""

import re

import pytest

from tests.hosts import GAMES

pytestmark = pytest.mark.systems("gb", "gba", "nes", "sfc")

HEALTH = {"gb": 0xC0A2, "nes": 0xA2, "sfc": 0x7E00A2, "gba": 0x020000A2}
STORE = {"gb": "ld [health], a", "nes": "sta health", "sfc": "sta health", "gba": "strb "}


@pytest.fixture
def system(host):
    return host.rom.suffix[1:]


@pytest.fixture
def symbol(system):
    """A name's (pc, offset in the ROM), worked out here from the symbol file."""
    lines = (line.split() for line in (GAMES / f"quest.{system}.sym").read_text().splitlines())
    places = {name: [int(part, 16) for part in place.split(":")] for place, name in lines}

    def find(name):
        bank, address = places[name]
        size = {"gb": 0x4000, "nes": 0x4000, "sfc": 0x8000, "gba": 0x2000000}[system]
        return address + (bank << 16) * (system == "sfc"), bank * size + address % size

    return find


def rows(text):
    return [
        {
            key: value.strip('"') if value[0] == '"' else int(value, 0)
            for key, value in re.findall(r'(\w+) = (".*?"|\w+)', row)
        }
        for row in re.findall(r'\{((?:"[^"]*"|[^{}"])*)\}', text)
    ]


def test_find_the_health_address_in_two_calls(lua, system):
    first = lua.ok("s = mcp.search() mcp.press('A') return s:filter('decreased')")
    second = lua.ok("mcp.wait(3) s:filter('unchanged') mcp.press('A') return s:filter('decreased', 7)")
    assert len(first) + len(second) < 2000
    assert rows(second)[0] == {"address": HEALTH[system], "value": 86}
    assert len(rows(second)) <= 2  # Drawing may leave a copy on the stack.


def test_search_types_filters_and_undo(lua, system):
    def found(code):
        return [int(address, 0) - HEALTH[system] for address in re.findall(r"0x\w+", lua.ok(code + ":addresses()"))]

    assert found("s = mcp.search{value = 1000, type = 'u16'} mcp.press('Up') return s:filter('increased', 300)") == [2]
    assert found("s = mcp.search{value = 9, type = 'bcd8'} mcp.press('Down') return s:filter('equals', 10)") == [4]
    assert 5 in found("s = mcp.search{value = 0, type = 's8'} mcp.press('Left', 3) return s:filter('equals', -3)")
    assert found("return s:filter('changed')") == []
    assert "filter 3 left nothing" in lua.ok("s:filter('increased')")
    assert 5 in found("return s:undo()")
    assert "valid: above, below, changed" in lua.error("s:filter('bigger')")


def test_who_writes_covers_banks_and_mirrors(lua, system, symbol):
    text = lua.ok("mcp.who_writes('health', function() mcp.press('A') mcp.press('A') mcp.press('B') end)")
    damage, heal = rows(text)
    assert len(text) < 1000
    assert (damage["pc"], damage["rom_offset"], damage["label"]) == (*symbol("damage_store"), "damage_store")
    assert (damage["count"], damage["old"], damage["new"]) == (2, 100, 86)
    assert damage["code"].startswith(STORE[system])
    assert damage.get("bank") == {"gb": 2, "gba": None}.get(system, 1)
    assert (heal["pc"], heal["rom_offset"], heal["count"], heal["old"], heal["new"]) == (
        *symbol("heal_store"),
        1,
        86,
        87,
    )
    assert lua.call("mcp.wait(1)").counts["callbacks"] == 0


def test_who_writes_sees_a_write_of_the_same_value(lua, symbol):
    (row,) = rows(lua.ok("mcp.write('health', 0) return mcp.who_writes('health', function() mcp.press('A') end)"))
    assert (row["pc"], row["old"], row["new"]) == (symbol("damage_store")[0], 0, 0)


def test_who_writes_one_byte_of_a_wider_value(lua):
    (row,) = rows(lua.ok("mcp.who_writes('score+1', function() mcp.press('Up') end)"))
    assert (row["old"], row["new"]) == (3, 5)


def test_who_reads(lua, symbol):
    found = rows(lua.ok("mcp.who_reads('health', function() mcp.press('A') end)"))
    assert [(row["count"], row["value"]) for row in found if row["rom_offset"] == symbol("damage_load")[1]] == [
        (1, 100)
    ]


def test_watching_does_not_change_what_the_game_does(lua):
    play = "function() mcp.press('Select') mcp.press('A') end"
    look = "mcp.press('Select') mcp.wait(3) return mcp.hexdump('health', 16)"
    plain = lua.ok(f"({play})() {look}")
    assert lua.ok(f"mcp.load_state('booted') mcp.who_writes('health', {play}) {look}") == plain


def test_run_until_stops_held_in_the_right_bank(lua, symbol):
    lua.ok("mcp.release()")
    stop = lua.call("stop = mcp.run_until('damage_store', function() mcp.press('B') mcp.press('A', 100) end)")
    assert stop.held, stop
    assert lua.ok("stop.pc, mcp.registers().pc, mcp.read('health')") == "{0}\n{0}\n101".format(
        symbol("damage_store")[0]
    )
    assert lua.ok("mcp.wait(3) return mcp.read('health'), mcp.read('pad')") == "94\n0"
    assert lua.ok("mcp.run_until('never_called', 3)").startswith("false\n")


def test_step_and_trace(lua, symbol):
    if lua.ok("mcp.info().capabilities.step") == "false":
        assert "Mesen can" in lua.error("mcp.step()")
        return
    lua.ok("mcp.run_until('damage_store', function() mcp.press('A') end)")
    assert (
        lua.ok("local at = mcp.disassemble(nil, 2)[2].address return mcp.step().pc == at, mcp.read('health')")
        == "true\n93"
    )
    lua.ok("mcp.wait(3) mcp.run_until('take_damage', function() mcp.press('A') end)")
    trace = lua.ok("mcp.trace(8)")
    assert trace.startswith(f"take_damage:\n{symbol('take_damage')[0]:04X}  ")
    assert f"damage_store:\n{symbol('damage_store')[0]:04X}  " in trace
    assert lua.ok("#mcp.trace(500), mcp.read('health')") == "500\n86"


def test_disassemble_reads_a_bank_that_is_not_mapped(lua, system, symbol):
    mode = {"gba": "'thumb'", "sfc": "'a8i16'"}.get(system, "nil")
    listing = lua.ok(f"mcp.disassemble('damage_store', 1, {mode})")
    assert listing.startswith(f"damage_store:\n{symbol('damage_store')[0]:04X}  {STORE[system]}")


@pytest.mark.systems("gba")
def test_disassemble_tells_thumb_from_arm_whatever_the_cpu_is_in(lua):
    for stop in ("heal_store", "damage_store"):
        lua.ok(f"mcp.wait(3) mcp.run_until('{stop}', function() mcp.press('A') mcp.press('B') end)")
        for name, mode in [("take_damage", "thumb"), ("heal", "arm"), ("main_loop", None)]:
            listing = lua.ok(f"mcp.disassemble('{name}', 4)")
            assert ".word" not in listing
            assert not mode or listing == lua.ok(f"mcp.disassemble('{name}', 4, '{mode}')")


def test_coverage(lua, host, system, symbol):
    if not (host.kind == "mesen" or (host.kind == "mgba" and host.windowless)):
        assert "Mesen does" in lua.error("mcp.coverage()")
        return

    def covers(code, name):
        ranges = re.findall(r"\{(0x\w+), (0x\w+)\}", lua.ok(code + ".code"))
        return any(int(first, 0) <= symbol(name)[1] <= int(last, 0) for first, last in ranges)

    assert covers("mcp.coverage()", "main_loop")
    assert not covers("mcp.coverage()", "never_called")
    lua.ok("mcp.coverage('mark') mcp.wait(3)")
    assert not covers("mcp.coverage('new')", "main_loop")
    # No other test lets the game run this code: it is reached only by a jump that this test patches in.
    pc = symbol("never_called")[0]
    jump = {"gb": f"C3 {pc % 256:02X} {pc >> 8:02X}", "gba": None}.get(system, f"4C {pc % 256:02X} {pc >> 8 & 255:02X}")
    if jump:
        lua.ok(f"mcp.patch('main_loop', mcp.hex('{jump}')) mcp.run_until('never_called') mcp.step()")
        assert covers("mcp.coverage('new')", "never_called")
        assert not covers("mcp.coverage('new')", "main_loop")


def test_find_and_decode_text(lua, symbol):
    offset = symbol("story_text")[1]
    assert lua.ok("mcp.find_text('DRAGON GUARDS')") == (
        f'{{{{offset = 0x{offset + 4:04X}, table = {{[" "] = 0xBF, A = 0x80}}, text = "DRAGON GUARDS THE GOLD<FF>"}}}}'
    )
    assert lua.ok("mcp.decode('story_text', 'quest.tbl')") == "THE DRAGON GUARDS THE GOLD"
    assert rows(lua.ok("mcp.find('93 87 ?? BF 83')"))[0]["offset"] == offset
    assert "pairs of hex digits" in lua.error("mcp.find('DRAGON')")


def test_freeze(lua):
    answer = lua.call(
        "mcp.freeze('health', 50) mcp.freeze('health', 60, 'god') mcp.press('A') return mcp.read('health')"
    )
    assert (answer.text, answer.counts["callbacks"]) == ("60", 1)
    lua.tool("clear_callbacks", label="god")
    assert lua.ok("mcp.press('A') return mcp.read('health')") == "53"


def test_patch_undo_and_export(lua, host, system, symbol):
    nop = {"gb": b"\0\0\0", "nes": b"\xea\xea", "sfc": b"\xea" * 4, "gba": b"\xc0\x46"}[system]
    original = host.rom.read_bytes()
    lua.ok(f"mcp.patch('damage_store', {{{', '.join(map(str, nop))}}})")
    assert lua.ok("mcp.press('A') return mcp.read('health')") == "100"
    lua.ok("mcp.export_patch('harmless')")
    at = symbol("damage_store")[1] + 16 * (system == "nes")
    patched, patch = bytearray(original), (lua.home.work / "harmless.ips").read_bytes()[5:]
    while patch != b"EOF":
        start, size = int.from_bytes(patch[:3]), int.from_bytes(patch[3:5])
        patched[start : start + size], patch = patch[5 : 5 + size], patch[5 + size :]
    assert patched == original[:at] + nop + original[at + len(nop) :]
    assert lua.ok("mcp.unpatch() mcp.press('A') return mcp.read('health')") == "93"
    assert host.rom.read_bytes() == original


def test_other_symbol_formats(lua, system, symbol):
    memory = {"gb": "Gb", "nes": "Nes", "sfc": "Snes", "gba": "Gba"}[system]
    ram = {"nes": "InternalRam", "gba": "ExtWorkRam"}.get(system, "WorkRam")
    (lua.home.work / "a.mlb").write_text(
        f"{memory}{ram}:A2:hp:lives\n{memory}PrgRom:{symbol('damage_store')[1]:X}:hit\n"
    )
    (lua.home.work / "a.lbl").write_text(f"al {HEALTH[system]:06X} .vitality\n")
    assert lua.ok("mcp.symbols('a.mlb') + mcp.symbols('a.lbl'), mcp.read('hp'), mcp.read('vitality')") == "3\n100\n100"
    assert lua.ok("mcp.run_until('hit', function() mcp.press('B') mcp.press('A') end).rom_offset") == str(
        symbol("damage_store")[1]
    )
