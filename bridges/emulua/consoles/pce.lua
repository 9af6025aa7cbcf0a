-- The PC Engine, or TurboGrafx-16. Each eighth of the bus can show any bank, of any memory.

local import = ...

local BANK = 0x2000

---@type Console
return {
  id = "PCE",
  cpu = import("cpu.huc6280"),
  regions = { ram = "Main Memory|pceWorkRam", sram = "Battery RAM|pceSaveRam", rom = "ROM|HuCard ROM|pcePrgRom",
    vram = "VRAM1|VRAM 1|pceVideoRam", oam = "pceSpriteRam", palette = "VCEPalette|pcePaletteRam" },
  rom_bank = BANK,
  work = { "ram" },
  areas = function()
    return {
      -- The zero page and the stack are here, so games leave their RAM in place.
      { first = 0x2000, size = BANK, region = "ram", bank = BANK, first_bank = 0xF8, count = 7, stride = BANK },
      { first = 0x4000, size = BANK, region = "rom", bank = BANK, count = 6, stride = BANK },
      { first = 0x0000, size = BANK, region = "rom", bank = BANK, count = 2, stride = BANK },
    }
  end,
  copier_header = true,
}
