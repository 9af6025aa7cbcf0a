"""Each function takes every form of place, and none misreads or ignores an argument."""

import re

import pytest

from emulua.server.tools import listing
from tests.session import ROOT

pytestmark = pytest.mark.systems("gb")

FORMS = [
    "0xC0A2",
    "0xE0A2",
    "'health'",
    "'score - 2'",
    "'$C0A2'",
    "'00:C0A2'",
    "'wram:0xA2'",
    "mcp.search(100).hits[1]",
]


def test_every_function_takes_every_form_of_a_variable(lua):
    for form in FORMS:
        assert lua.ok(f"""
            local place = {form}
            local writer = mcp.who_writes(place, function() mcp.press("A") end)[1]
            mcp.freeze(place, 0x80) mcp.wait(1) mcp.clear()
            local seen = mcp.decode(place, {{A = 0x80}}, 1) .. mcp.hexdump(place, 1):match("  (%x+)")
            local readers = #mcp.who_reads(place, 2)
            mcp.write(place, 100)
            return writer.label, seen, readers > 0, mcp.read(place), mcp.bytes(place, 1):byte()""").split() == [
            "damage_store",
            "A80",
            "true",
            "100",
            "100",
        ], form


def test_every_function_takes_every_form_of_an_instruction(lua):
    lua.ok("writer = mcp.who_writes('health', function() mcp.press('A') end)[1] at = writer.rom_offset")
    for form in [
        "writer",
        "'damage_store'",
        "('02:%04X'):format(writer.pc)",
        "('rom:0x%X'):format(at)",
        "mcp.disassemble(writer, 1)[1]",
        "mcp.find(mcp.bytes(writer, 24))[1]",
        "{pc = writer.pc, bank = 2}",
    ]:
        assert lua.ok(f"""
            local place = {form}
            local stop = mcp.run_until(place, function() mcp.press("B") mcp.press("A") end)
            mcp.wait(2)
            return mcp.disassemble(place, 1)[1].code, stop.rom_offset == at, mcp.patch(place, 0).rom_offset == at,
              mcp.unpatch()""") == ("ld [health], a\ntrue\ntrue\n0"), form


def test_what_is_not_understood_is_an_error(lua):
    for code, cause in {
        "mcp.freeze(0x10, 7, 'u8', 'sram')": '"sram:0x10"',
        "mcp.freeze(0x10, 7, 'SRAM')": "no region",
        "mcp.freeze('score', 7, 'int16')": "unknown type",
        "mcp.patch('damage_store', '00 00 00')": 'mcp.hex("00 00 00")',
        "mcp.write('health', 'EA')": 'mcp.hex("EA")',
        "mcp.write('health', '100')": "no quotes",
        "mcp.patch(0x3000, '3E 5')": "digits or text",
        "mcp.patch(0x3000, 0x46C0, 'u16')": "takes no type",
        "mcp.patch('02:7FFF', {1, 2})": "past the end of that bank",
        "mcp.write('rom:0xC000', 1)": "03:4000 is in ROM",
        "mcp.write(0xFF44, 5)": "register",
        "mcp.decode(0x3000)": "needs a table",
        "mcp.freeze('health', '0x63')": "mcp.hex",
        "mcp.write('health', 'hello', 'u16')": "byte for byte",
        "mcp.write('health', {a = 1})": "plain list",
        "mcp.patch('damage_store', 0) mcp.export_patch('x.ups')": "writes IPS or BPS, not UPS",
        "mcp.wait(1, 2)": "no use for argument 2",
        "mcp.regions('rom')": "no use for argument 1",
        "mcp.registers{q = 1}": "unknown register",
        "mcp.registers{a = 0x100}": "no register was changed",
        "mcp.hex('A9 0 0')": "pairs of hex digits",
        "mcp.read('rom:8009')": '"rom:0x8009"',
        "mcp.read('7F:4000')": "no bank 0x7F",
        "mcp.read('03:C0A2')": "no bank 0x03",
        "mcp.read(mcp.find('C3'))": "add [1]",
        "mcp.read('health', 'u8', 'rom')": "is not in rom",
        "mcp.disassemble(0x150, 1, 'thumb')": "valid: sm83",
    }.items():
        assert cause in lua.error(code), code
    assert lua.ok("#mcp.callbacks(), mcp.read('health')") == "0\n100"


def test_what_is_meant_is_done(lua):
    assert lua.ok("mcp.freeze('score', 200, 'U16') mcp.press('Up') return mcp.read('score', 'u16')") == "200"
    assert lua.ok("mcp.write(0xD000, mcp.hex('$30, 0x30')) kept = mcp.bytes(0xD000, 2) return kept:byte(2)") == "48"
    assert lua.ok("mcp.write(0xD002, kept) return mcp.read(0xD002, 'u16')") == str(0x3030)


def test_a_pattern_means_the_same_whatever_was_read_before(lua):
    assert lua.ok("local n = #mcp.find('3E') mcp.hex('33 45') return n > 1, n == #mcp.find('3E')") == "true\ntrue"


def test_a_default_length_ends_with_the_bank_or_the_bus(lua):
    assert lua.ok("#mcp.disassemble('02:7FFF', 3), #mcp.hexdump('02:7FF0') < 80") == "1\ntrue"
    if "hram" in lua.ok("mcp.regions()"):
        assert lua.ok("#mcp.hexdump(0xFFF0) < 80") == "true"


@pytest.mark.systems("gba")
def test_an_offset_that_is_given_as_an_address_is_questioned(lua):
    assert '"rom:0x400"' in lua.error("mcp.patch(0x400, 0)")
    assert "no RAM or ROM is at 0x10A2" in lua.ok("mcp.who_writes(0x10A2, 1)")
    assert "no RAM or ROM is at 0x9000" in lua.call("mcp.disassemble(0x9000, 1)").whole


@pytest.mark.systems("gb", "gba", "nes", "sfc")
def test_a_patch_of_the_instruction_that_the_game_stands_at(lua, host):
    nop = {"gb": "000000", "nes": "EAEA", "sfc": "EAEAEAEA", "gba": "C046"}[host.rom.suffix[1:]]
    lua.ok("mcp.run_until('damage_store', function() mcp.press('A') end)")
    answer = lua.call(f"mcp.patch('damage_store', mcp.hex('{nop}')) mcp.wait(3) return mcp.read('health')")
    assert answer.text == "100" or (host.kind != "mgba" and "fetched" in answer.whole)


def test_setting_a_register(lua, host):
    lua.ok("mcp.run_until('damage_store', function() mcp.press('A') end)")
    result = lua.call("mcp.registers{A = 33} mcp.wait(2) return mcp.read('health')")
    assert result.text == "33" or (host.kind != "mgba" and "no script set it" in result.text)


def test_symbols_do_not_mislead(lua):
    (lua.home.work / "twice.sym").write_text(
        "01:4000 loop\n02:4000 loop\n00:C0A2 hp\n00:E0A2 hp\n00:3000 .gcc2_compiled.\n3001 MAX_SCORE\n00:3002 real\n"
    )
    lua.ok("mcp.symbols('twice.sym')")
    assert "01:4000 and 02:4000; say which" in lua.error("mcp.read('loop')")
    assert lua.ok("mcp.read('hp')") == "100"
    assert re.findall(r"(\S+):\n", lua.ok("mcp.disassemble(0x3000, 3)")) == ["real"]
    (lua.home.work / "twice.sym").write_text("09:4000 beyond\n")
    assert "lacks their bank" in lua.call("mcp.symbols('twice.sym')").whole
    assert "unknown symbol" in lua.error("mcp.read('beyond')")
    (lua.home.work / "twice.sym").write_text("02:4000 loop\n")
    assert lua.ok("mcp.symbols('twice.sym') return mcp.read('loop') == mcp.read('rom:0x8000')") == "true"


def test_a_newer_versions_call_is_not_blamed_on_another_emulator(lua, host):
    message = lua.error("emu:setWatchpoint(print, 0xC0A2, 1) error('it is there')")
    assert ("another emulator" in message) == (host.kind != "mgba")


def test_the_help_and_the_tool_name_every_function(lua):
    table = (ROOT / "bridges/emulua/mcp/library.lua").read_text().partition("local library")[0]
    topics = re.findall(r'(\w+) = (?:"(.*)"|\[\[([^]]*)\]\])', table)
    signatures = {topic: re.findall(r"\w+\(.*?\)", short + long) for topic, short, long in topics}
    names = {signature.partition("(")[0] for listed in signatures.values() for signature in listed}
    assert names == set(lua.ok("for name in pairs(mcp) do print(name) end").split())
    for topic, listed in signatures.items():
        assert re.findall(r"\n- `mcp\.(\w+\(.*?\))`", lua.ok(f"mcp.help('{topic}')")) == listed
    assert names <= set(re.findall(r"\w+", lua.ok("mcp.help()")))
    # A reply that was cut names the first two; the others follow from their kin.
    assert names - set(re.findall(r"(\w+)[({]", listing(False)[0].description)) == {
        "more",
        "last",
        "who_reads",
        "run",
        "clear",
        "unpatch",
    }
