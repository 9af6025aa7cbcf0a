-- The Atari 2600. Its CPU has 13 address lines, and its RAM looks at only some of those.

local import = ...

---@type Console
return {
  id = "A26",
  cpu = import("cpu.m6502"),
  regions = { ram = "Main RAM", sram = "Cart RAM", rom = "ROM" },
  work = { "ram" },
  areas = function()
    return {
      { first = 0x0080, size = 0x80, region = "ram", count = 4, stride = 0x400 },
      { first = 0x0180, size = 0x80, region = "ram", count = 4, stride = 0x400 },
      { first = 0x0000, size = 0x80, io = 0x40 },
      { first = 0x0280, size = 0x20, io = 0x20 },
      { first = 0xF000, size = 0x1000, region = "rom", bank = 0x1000 },
      { first = 0x1000, size = 0x1000, region = "rom", bank = 0x1000, count = 7, stride = 0x2000 },
    }
  end,
  reset_switch = true,
}
