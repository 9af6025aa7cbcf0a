-- The Master System.

local import = ...

---@type Console
return {
  id = "SMS",
  cpu = import("cpu.z80"),
  regions = { ram = "Main RAM|smsWorkRam", sram = "Save RAM|SRAM|Cart (Volatile) RAM|smsCartRam",
    rom = "ROM|MD CART|smsPrgRom", vram = "Video RAM|VRAM|smsVideoRam", palette = "CRAM|smsPaletteRam" },
  rom_bank = 0x4000,
  work = { "ram" },
  areas = function()
    return {
      { first = 0xC000, size = 0x4000, region = "ram" },
      { first = 0x0000, size = 0x4000, region = "rom", bank = 0x4000, count = 3, stride = 0x4000 },
      { first = 0x8000, size = 0x4000, region = "sram", bank = 0x4000 },
    }
  end,
  copier_header = true,
}
