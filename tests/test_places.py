"""Every form of place means the same bytes, and those that the CPU finds, on games with banks."""

import random
from contextlib import contextmanager

import pytest

import emulua
from tests import roms
from tests.hosts import GAMES, HOSTS
from tests.rigs import Rig, at_home, each
from tests.session import IMPORT

REAL = ["mgba", "mgba-0.11", "mesen-core", "bizhawk-real"]
WITH_NES = ["mesen-core", "bizhawk-real"]

SERVANT = """
    local box = %d
    local function order(what, address, value)
      mcp.write(box, {what, address & 255, address >> 8, value})
      assert(mcp.wait_until(function() return mcp.read(box) == 0 end, 5))
      return mcp.read(box + 3)
    end
    cpu = {write = function(address, value) order(1, address, value) end,
      read = function(address) return order(2, address, 0) end}
    mcp.hold()
    assert(mcp.wait_until(function() return mcp.read(box + 4) == 100 and mcp.read(box) == 0 end, 600))
    mcp.wait(2)"""


@contextmanager
def running(name, folder, suffix, rom, **cores):
    with at_home(folder) as home:
        host = HOSTS[name](home, folder / "host")
        host.rom = host.rom.with_name(f"game.{suffix}")
        host.rom.write_bytes(rom)
        host.cores = (*getattr(host, "cores", ()), ("GBC", "Gambatte"), *cores.items())
        with host, emulua.connect(unsafe=True) as game:
            game.execute(SERVANT % roms.MAILBOX[suffix] if suffix in roms.MAILBOX else "mcp.hold() mcp.wait(5)")
            yield Rig(home, game, host)


@pytest.fixture(scope="module", params=each(REAL))
def color(request, tmp_path_factory):
    with running(request.param, tmp_path_factory.mktemp("places"), "gbc", roms.banked("gbc")) as rig:
        yield rig


@pytest.fixture(scope="module", params=each(WITH_NES))
def nes(request, tmp_path_factory):
    with running(request.param, tmp_path_factory.mktemp("places"), "nes", roms.banked("nes")) as rig:
        yield rig


def check_every_form(rig, chance, region, offset, bank, addresses, select):
    """`select` has the CPU switch the bank in, after which it must find the byte at each of the addresses."""
    rig.run(f"mcp.save('p.sym', '{bank:02X}:{addresses[0]:04X} spot') mcp.symbols('p.sym')")
    pinned = [f"'{region}:{offset:#x}'", f"'{bank:02X}:{addresses[0]:04X}'", "'spot'", "'spot+1-1'"]
    pinned += [f"{{region = '{region}', offset = {offset}}}"]
    change, raw = "patch" if region == "rom" else "write", f"mcp.read({offset}, 'u8', '{region}')"

    def hold_against_the_region(forms):
        for form in forms:
            value = chance.randrange(256)
            reads = ", ".join(f"mcp.read({other})" for other in forms)
            seen = rig.run(f"mcp.{change}({form}, {value}) return {raw}, mcp.bytes({form}, 1):byte(), {reads}").values
            assert seen == (value,) * (len(forms) + 2), (form, forms)

    hold_against_the_region(pinned)
    rig.run(select)
    hold_against_the_region([*pinned, *addresses])
    seen = rig.run(f"return {raw}, " + ", ".join(f"cpu.read({address})" for address in addresses)).values
    assert len(set(seen)) == 1, (region, offset, addresses)
    rig.run("mcp.unpatch('all')")


@pytest.mark.parametrize("seed", range(4))
def test_every_form_on_the_game_boy_color(color, seed):
    chance = random.Random(seed)
    for region, banks, size, bases, select in [
        ("rom", range(1, 16), 0x4000, [0x4000], "cpu.write(0x2000, %d)"),
        ("wram", range(1, 8), 0x1000, [0xD000, 0xF000], "cpu.write(0xFF70, %d)"),
        ("wram", [0], 0x1000, [0xC000, 0xE000], "local _ = %d"),
        ("sram", range(4), 0x2000, [0xA000], "cpu.write(0, 10) cpu.write(0x4000, %d)"),
    ]:
        bank, inner = chance.choice(banks), chance.randrange(0xE00)
        addresses = [base + inner for base in bases]
        check_every_form(color, chance, region, bank * size + inner, bank, addresses, select % bank)


@pytest.mark.parametrize("seed", range(4))
def test_every_form_on_the_nes(nes, seed):
    chance = random.Random(seed)
    half, inner = chance.randrange(14), chance.randrange(0x200, 0x800)
    select = f"cpu.write(0x8000, {6 + half % 2}) cpu.write(0x8001, {half})"
    check_every_form(nes, chance, "rom", half * 0x2000 + inner, half // 2, [0x8000 + half % 2 * 0x2000 + inner], select)
    check_every_form(nes, chance, "ram", inner, 0, [inner + base for base in range(0, 0x2000, 0x800)], "")
    check_every_form(nes, chance, "sram", inner, 0, [0x6000 + inner], "cpu.write(0xA001, 0x80)")


SAME_AS_THE_BUS = (
    IMPORT
    + """
    local raw, game, checked = import("machine.raw"), import("base.host").game(), 0
    math.randomseed(1)
    for _, name in ipairs({"wram", "ewram", "iwram", "sram", "vram"}) do
      local region, noise = game.regions[name], {}
      for at = 1, region and region.size or 0 do noise[at] = string.char(math.random(0, 255)) end
      if region then mcp.write(0, table.concat(noise), nil, name) end
    end
    for _, area in ipairs(import("machine.areas").all()) do
      for _ = 1, area.io and 0 or 40 do
        local at = area.first + math.random(0, area.count - 1) * area.stride + math.random(0, area.size - 1)
        local region, offset = import("machine.map").behind(at)
        if region then
          local byte = game.bus.partial and mcp.bytes(at, 1) or raw.read(game.bus, at, 1)
          assert(byte == raw.read(region, offset, 1) and byte == mcp.bytes(at, 1), ("at %X"):format(at))
          local again = import("machine.places").written({ region = region, offset = offset })
          assert(mcp.bytes(again, 1) == byte, ("%X as %s"):format(at, again))
          checked = checked + 1
        end
      end
    end
    return checked"""
)


@pytest.mark.parametrize("system", ["lorom", "hirom", "gba"])
@pytest.mark.parametrize("name", each(REAL))
def test_each_area_agrees_with_the_emulators_bus(tmp_path, name, system):
    if system != "gba" and name not in WITH_NES:
        pytest.skip("mGBA has no SNES")
    rom = (GAMES / "quest.gba").read_bytes() if system == "gba" else roms.banked(system)
    with running(name, tmp_path, "gba" if system == "gba" else "sfc", rom) as rig:
        assert rig.run(SAME_AS_THE_BUS, timeout_ms=100_000).value > 200


def test_a_search_keeps_the_bank(color):
    color.run("mcp.write('wram:0x0', ('\\0'):rep(0x8000))")  # Some emulators start with noise there.
    color.run(
        "cpu.write(0xFF70, 1) mcp.write(0x3123, 0xBEEF, 'u16', 'wram') s = mcp.search{value = 0xBEEF, type = 'u16'}"
    )
    found = "s:addresses(), mcp.read(s:addresses()[1], 'u16'), mcp.read(s.hits[1], 'u16')"
    assert color.run(found).values == (["03:D123"], 0xBEEF, 0xBEEF)
    assert color.run("mcp.write(s.hits[1], 5, 'u16') return s").value["hits"][0]["value"] == 5
    assert "value = 6" in color.run("mcp.write(s.hits[1], 6, 'u16') print(s)").reply.output


def test_a_freeze_stays_with_its_bank(color):
    color.run("cpu.write(0xFF70, 2) mcp.write('03:D200', 1) mcp.freeze(0xD200, 9) cpu.write(0xFF70, 3) mcp.wait(1)")
    assert color.run("mcp.clear() return mcp.read('02:D200'), mcp.read('03:D200')").values == (9, 1)


def test_a_watch_keeps_the_bank(color):
    color.run("mcp.save('b.sym', '09:7450 table') mcp.symbols('b.sym')")
    for place, select, address in [("'table'", 0x2000, 0x7450), ("'wram:0x1450'", 0xFF70, 0xD450)]:
        mine = 9 if select == 0x2000 else 1
        count = "#mcp.who_reads(%s, function() cpu.write(%d, %d) cpu.read(%d) end)"
        watches = [(place, mine + 1), (place, mine), (address, mine + 1)]
        assert [color.run(count % (where, select, bank, address)).value for where, bank in watches] == [0, 1, 1]


@pytest.mark.parametrize("bank", [0, 2])
def test_cartridge_ram_that_is_switched_off(color, bank):
    raw = f"mcp.read({bank * 0x2000 + 2}, 'u8', 'sram')"
    color.run(f"cpu.write(0, 10) cpu.write(0x4000, {bank}) cpu.write(0xA002, 41) cpu.write(0, 0)")
    assert color.run(f"mcp.read(0xA002), {raw}").values == (41, 41)
    assert color.run(f"mcp.write(0xA002, 42) return {raw}").value == 42
    frozen = f"mcp.freeze(0xA002, 43) mcp.write('{bank}:A002', 1) mcp.wait(1) mcp.clear() return {raw}"
    assert color.run(frozen).value == 43


def test_nes_cartridge_ram_that_is_switched_off(nes):
    nes.run("cpu.write(0xA001, 0x80) cpu.write(0x6002, 41) cpu.write(0xA001, 0)")
    assert nes.run("mcp.read(0x6002)").value == 41
    assert nes.run("mcp.write(0x6002, 42) return mcp.read(2, 'u8', 'sram')").value == 42


def test_a_patch_never_guesses_among_banks_that_are_the_same(nes):
    nes.run("mcp.patch('rom:0x4000', ('\\0'):rep(0x4000)) cpu.write(0x8000, 6) cpu.write(0x8001, 3)")
    result = nes.attempt("mcp.patch(0x8100, 1).rom_offset")
    nes.run("mcp.unpatch('all')")
    assert result.value == 0x6100 if nes.host.kind == "mesen" else "several banks" in result.text


def test_a_write_works_or_raises(color):
    result = color.attempt("cpu.write(0xFF47, 0xE4) mcp.write(0xFF47, 0) return cpu.read(0xFF47)")
    assert "hardware register" in result.text if color.host.kind == "mesen" else result.value == 0
    assert "is in ROM" in color.attempt("mcp.write(0x7FFF, {1, 2})").text


def test_a_write_to_nothing_raises(nes):
    assert "had no effect" in nes.attempt("mcp.write(0x5000, mcp.read(0x5000) ~ 0xFF)").text


def test_a_watch_of_a_register_gives_the_value_written(color):
    for address, value in [(0x2000, 3), (0xFF70, 2), (0xFF13, 0x5A)]:
        (hit,) = color.run(f"mcp.who_writes({address}, function() cpu.write({address}, {value}) end)").value
        assert (hit["new"], "old" in hit, hit["code"]) == (value, False, "ld [hl], a")


def test_a_watch_of_a_nes_register_gives_the_value_written(nes):
    for address, value in [(0x4014, 2), (0x8001, 5), (0x8000, 0), (0x2003, 0)]:
        (hit,) = nes.run(f"mcp.who_writes({address}, function() cpu.write({address}, {value}) end)").value
        assert (hit["new"], hit["code"]) == (value, "sta ($11), y")


def test_oam_dma_is_named(color):
    (hit,) = color.run("mcp.who_writes(0xFE04, function() cpu.write(0xFF46, 0xC1) end)").value
    assert (hit["dma"], hit["source"], hit["count"], hit["code"]) == ("OAM DMA", 0xC104, 1, "ld [hl], a")
    read = "mcp.who_reads(0xC104, function() cpu.write(0xFF46, 0xC1) cpu.write(0xFF46, 0xC2) end)"
    assert [(hit["dma"], hit["count"]) for hit in color.run(read).value] == [("OAM DMA", 1)]


def test_hdma_is_named(color):
    send = "for at, byte in ipairs{0xC1, 0x20, 0x01, 0x00, 1} do cpu.write(0xFF50 + at, byte) end"
    hits = color.run(f"mcp.who_writes(0x8110, function() {send} end, 64)").value
    assert [(hit["dma"], hit["source"], hit["address"], hit["last"]) for hit in hits] == [
        ("HDMA", 0xC130, 0x8110, 0x811F)
    ]


def test_a_range_keeps_to_its_bank(color):
    write = "function() cpu.write(0xFF70, 2) cpu.write(0xD010, 5) cpu.write(0xFF70, 3) cpu.write(0xD020, 6) end"
    assert [hit["new"] for hit in color.run(f"mcp.who_writes('03:D000', {write}, 0x1000)").value] == [6]
    (hit,) = color.run(f"mcp.who_writes(0xC000, {write}, 0x2000)").value
    assert (hit["count"], hit["address"], hit["last"]) == (2, 0xD010, 0xD020)
    assert "more than one bank" in color.attempt("mcp.who_reads('rom:0x7FF0', 1, 64)").text


def test_a_watch_of_video_memory_names_its_register(nes):
    assert 'watch "PPUDATA"' in nes.attempt("mcp.who_writes('vram:0x0', 1, 64)").text


def test_the_nes_oam_dma_is_named(nes):
    (hit,) = nes.run("mcp.who_writes(0x2004, function() cpu.write(0x4014, 2) end)").value
    assert (hit["dma"], hit["source"], hit["count"]) == ("OAM DMA", 0x200, 1)
    read = "mcp.who_reads(0x204, function() cpu.write(0x4014, 2) cpu.write(0x4014, 3) end)"
    assert [(hit["dma"], hit["count"]) for hit in nes.run(read).value] == [("OAM DMA", 1)]


#: For ever: sends 32 bytes from $7E1234 to $2118 by DMA, stores elsewhere, and writes $2119 itself.
SNES_DMA = """
    78 18 FB A980 8D0021 A901 8D0043 A918 8D0143 A934 8D0243 A912 8D0343 A97E 8D0443 A920 8D0543 9C0643
    A901 8D0B42 8D0010 A955 8D1921 80CA"""


@pytest.mark.parametrize("name", each(WITH_NES))
def test_the_snes_dma_is_named(tmp_path, name):
    rom, program = bytearray(roms.banked("lorom")), bytes.fromhex(SNES_DMA)
    rom[: len(program)], rom[0x7FFC:0x7FFE] = program, b"\0\x80"
    with running(name, tmp_path, "sfc", rom) as rig:
        hits = rig.run("mcp.who_writes(0x2118, 1)", timeout_ms=60_000).value
        (hit,) = hits
        assert (hit["dma"], hit["source"], hit["code"]) == ("DMA", 0x7E1234, "sta MDMAEN")
        assert [hit["dma"] for hit in rig.run("mcp.who_reads(0x7E1253, 1)", timeout_ms=60_000).value] == ["DMA"]
        assert rig.run("mcp.who_reads(0x7E1254, 1)", timeout_ms=60_000).value == []
        hits = rig.run("mcp.who_writes(0x2119, 1)", timeout_ms=60_000).value
        assert {(hit.get("dma"), hit.get("new")) for hit in hits} == {("DMA", None), (None, 0x55)}


#: For ever: has DMA 3 copy a counter from $02000000 to $02010000.
GBA_DMA = "0204A0E3 011880E2 0133A0E3 D43083E2 2123A0E3 012082E2 00D080E5 01D08DE2 070083E8 0000A0E1 0000A0E1 F9FFFFEA"


@pytest.mark.parametrize("name", each(REAL))
def test_the_gba_dma_is_named(tmp_path, name):
    rom = bytearray((GAMES / "quest.gba").read_bytes())
    start, program = 8 + 4 * int.from_bytes(rom[:3], "little"), bytes.fromhex(GBA_DMA)
    rom[start : start + len(program)] = program
    with running(name, tmp_path, "gba", rom) as rig:
        (hit,) = rig.run("mcp.who_writes(0x02010000, 1)", timeout_ms=100_000).value
        assert (hit["dma"], hit["source"], hit["code"]) == ("DMA", 0x02000000, "stm r3, {r0, r1, r2}")
        readers = rig.run("mcp.who_reads(0x02000000, 1)", timeout_ms=100_000).value
        assert [hit.get("dma") for hit in readers] == ["DMA"]
        assert [hit["code"] for hit in rig.run("mcp.who_writes(0x02000000, 1)", timeout_ms=100_000).value] == [
            "str sp, [r0]"
        ]


def test_many_writers_and_matches_are_not_dropped_in_silence(color):
    many = "mcp.patch('rom:0x3C000', ('\\xFF'):rep(3000)) return mcp.find('FF FF')"
    assert "only the first 1000 matches" in color.run(many).notices[0]
    # 300 stores in a row, and a jump back, take the place of the idle loop.
    color.run("mcp.patch(0x1000, ('\\xEA\\x00\\xC5'):rep(300) .. '\\xC3\\x00\\x10') mcp.save_state()")
    result = color.run("mcp.patch(0x15F, {0xC3, 0, 0x10}) return #mcp.who_writes(0xC500, 1)", timeout_ms=60_000)
    color.run("mcp.unpatch('all') mcp.load_state()")
    assert (result.value, "only the first 256 instructions" in result.notices[0]) == (256, True)
