"""Names as places: hardware registers, and C names."""

import pytest

REGISTERS = {
    "gb": {"rLCDC": 0xFF40, "LCDC": 0xFF40, "rIE": 0xFFFF, "rNR34": 0xFF1E, "rVBK": 0xFF4F},
    "nes": {"PPUCTRL": 0x2000, "PPUDATA": 0x2007, "OAMDMA": 0x4014, "JOY2": 0x4017},
    "sfc": {"INIDISP": 0x2100, "SETINI": 0x2133, "STAT78": 0x213F, "MDMAEN": 0x420B, "DAS7L": 0x4375},
    "gba": {"REG_DISPCNT": 0x4000000, "KEYINPUT": 0x4000130, "REG_DMA3CNT_H": 0x40000DE, "BG3Y": 0x400003C},
}


@pytest.mark.systems("gb", "nes", "sfc", "gba")
def test_hardware_registers_are_places_but_are_not_listed(lua, host):
    for name, address in REGISTERS[host.rom.suffix[1:]].items():
        # The refusal says where a place is, without reading a register that an emulator may hide.
        assert f"0x{address:X} is not in rom" in lua.error(f"mcp.read('{name}', 'u8', 'rom')")
        assert name not in lua.ok("table.concat(mcp.symbols(), ' ')").split()


@pytest.mark.systems("gb")
def test_a_c_name_finds_the_compilers(lua):
    (lua.home.work / "c.sym").write_text("00:C0A2 _lives\n00:C0A3 _health\n")
    assert lua.ok("mcp.symbols('c.sym') return mcp.read('lives'), mcp.read('health')") == "100\n100"
    assert "no source lines are loaded" in lua.error("mcp.read('main.c:12')")
