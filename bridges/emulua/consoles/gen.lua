-- The Genesis, or Mega Drive.

local import = ...

local ROM_SPACE, MAPPER_BANK = 0x400000, 0x80000

---@type Console
return {
  id = "GEN",
  cpu = import("cpu.m68000"),
  regions = { ram = "68K RAM", aram = "Z80 RAM", sram = "SRAM", rom = "MD CART", vram = "VRAM", palette = "CRAM",
    vsram = "VSRAM" },
  work = { "ram" },
  areas = function(machine)
    local rom = machine.sizes.rom or 0
    return {
      { first = 0xFF0000, size = 0x10000, region = "ram" },
      { first = 0xE00000, size = 0x1F0000, region = "ram" },
      { first = 0xA00000, size = 0x4000, region = "aram" },
      { first = 0xA10000, size = 0x10000, io = 0x10000 },
      { first = 0xC00000, size = 0x20, io = 0x20 },
      rom <= ROM_SPACE and { first = 0, size = rom, region = "rom" }
        or { first = 0, size = MAPPER_BANK, region = "rom", bank = MAPPER_BANK, count = 8, stride = MAPPER_BANK },
    }
  end,
  address_mask = 0xFFFFFF,
}
