-- The Game Boy Advance.

local import = ...

---@type Console
return {
  id = "GBA",
  cpu = import("cpu.arm"),
  regions = { ewram = "EWRAM|gbaExtWorkRam", iwram = "IWRAM|gbaIntWorkRam", sram = "SRAM|gbaSaveRam",
    rom = "ROM|gbaPrgRom", vram = "VRAM|gbaVideoRam", oam = "OAM|gbaSpriteRam", palette = "PALRAM|gbaPaletteRam" },
  work = { "ewram", "iwram" },
  areas = function(machine)
    local rom, save = machine.sizes.rom or 0, machine.sizes.sram or 0
    return {
      { first = 0x02000000, size = 0x1000000, region = "ewram" },
      { first = 0x03000000, size = 0x1000000, region = "iwram" },
      { first = 0x04000000, size = 0x400, io = 0x400 },
      { first = 0x05000000, size = 0x1000000, region = "palette" },
      { first = 0x06000000, size = 0x18000, region = "vram", count = 128, stride = 0x20000 },
      { first = 0x06018000, size = 0x8000, region = "vram", offset = 0x10000, count = 128, stride = 0x20000 },
      { first = 0x07000000, size = 0x1000000, region = "oam" },
      { first = 0x08000000, size = rom, region = "rom", count = 3, stride = 0x2000000 },
      -- An EEPROM, which is smaller, is not on the bus at all; the largest flash has two banks.
      save >= 0x8000 and { first = 0x0E000000, size = 0x10000, region = "sram",
        count = save > 0x10000 and 1 or 512, bank = save > 0x10000 and 0x10000 or nil,
        selected = function(now) return now.bank("sram") end } or nil,
    }
  end,
  read_only = { { 0x04000006, 0x04000007 }, { 0x04000130, 0x04000131 } },
  dma_anywhere = true,
}
