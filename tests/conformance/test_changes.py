"""No change to ROM or to the callbacks is forgotten, or half made."""

import pytest

from tests.rigs import NATIVE

WHOLE_ROM = "mcp.bytes(0, nil, 'rom')"


@pytest.mark.systems("gb")
@pytest.mark.parametrize(
    "step",
    [
        "mcp.patch(0x3000 + n % 64, n % 256, 'rom') mcp.unpatch()",
        "mcp.patch(0x3000 + n % 64, {n % 256, 1, 2}, 'rom') if n % 3 == 0 then mcp.unpatch('all') end",
        "native.burn(0x3000 + n % 64, n % 256) mcp.unpatch('all')",
        "mcp.freeze(0xD000 + n % 4, 1) mcp.on_frame(print, 'named') mcp.clear()",
    ],
    ids=range(4),
)
def test_no_time_limit_splits_a_change_from_its_entry(lua, host, step):
    lua.ok(f"{NATIVE[host.kind]} original = {WHOLE_ROM}")
    for limit in range(20, 45):
        assert lua.error(f"for n = 1, 1e12 do {step} end", timeout_ms=limit).startswith(("was stopped", "did not run"))
        answer = lua.call(f"mcp.unpatch('all') return {WHOLE_ROM} == original, #mcp.callbacks() - mcp.clear()")
        assert (answer.text, answer.counts["callbacks"]) == ("true\n0", 0)


@pytest.mark.systems("gba")
def test_a_long_write_or_patch_changes_just_its_span(lua):
    lua.ok("""
        for region, change in pairs({ rom = mcp.patch, ewram = function(at, data, region)
          mcp.write(at, data, nil, region) end }) do
          for at = 0x400, 0x403 do
            for length = 7, 14 do
              local before, data = mcp.bytes(0x3F0, 48, region), ("\\xF1\\2\\x83"):rep(5):sub(16 - length)
              change(at, data, region)
              assert(mcp.bytes(0x3F0, 48, region) == before:sub(1, at - 0x3F0) .. data
                .. before:sub(at - 0x3F0 + length + 1), region .. at .. length)
              change(0x3F0, before, region)
            end
          end
        end
        mcp.unpatch("all")""")
    assert 'unknown type "sram"' in lua.error("mcp.write(0, 'text', 'sram')")


NATIVE_BUS_WRITE = {
    "mgba": "emu:write8(at, 0x5A)",
    "mesen": "emu.write(at, 0x5A, emu.memType[(system == 'GB' and 'gameboy' or system:lower()) .. 'Debug'])",
    "bizhawk": "memory.write_u8(at, 0x5A, 'System Bus')",
}


@pytest.mark.only(*NATIVE_BUS_WRITE)
@pytest.mark.systems("gb", "gba", "nes", "sfc")
def test_a_native_write_to_rom_on_the_bus_can_be_undone(lua, host):
    at = {".gb": 0x0400, ".gba": 0x08000400, ".nes": 0xFF00, ".sfc": 0xFF00}[host.rom.suffix]
    lua.ok(f"system, at = mcp.info().system, {at} original, byte = {WHOLE_ROM}, mcp.read(at)")
    written = lua.call(NATIVE_BUS_WRITE[host.kind])
    assert not written.failed or "mcp.patch" in written.text
    assert lua.ok(f"mcp.unpatch('all') return {WHOLE_ROM} == original, mcp.read(at) == byte") == "true\ntrue"


@pytest.mark.only("mgba")
@pytest.mark.systems("gba")
def test_a_write_is_recorded_for_the_memory_that_it_is_called_on(lua):
    lua.ok(f"original = {WHOLE_ROM} emu.memory.wram.write8(emu.memory.cart0, 0x400, mcp.read(0x400, nil, 'rom') ~ 1)")
    assert lua.ok(f"local changed = {WHOLE_ROM} mcp.unpatch() return changed == original, {WHOLE_ROM} == original") == (
        "false\ntrue"
    )


@pytest.mark.only("mgba")
@pytest.mark.systems("gb", "gba")
def test_patches_last_through_a_native_reset(lua):
    lua.ok("byte = mcp.read(0x400, nil, 'rom') ~ 1 mcp.patch(0x400, byte, 'rom') emu:reset() mcp.wait(1)")
    assert lua.ok("local kept = mcp.read(0x400, nil, 'rom') == byte mcp.unpatch() return kept") == "true"
