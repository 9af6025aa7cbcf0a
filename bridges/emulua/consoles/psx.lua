-- The PlayStation.

local import = ...

---@type Console
return {
  id = "PSX",
  cpu = import("cpu.r3000"),
  regions = { ram = "MainRAM", scratchpad = "DCache", bios = "BiosROM", vram = "GPURAM", aram = "SPURAM" },
  work = { "ram" },
  areas = function()
    return {
      { first = 0x80000000, size = 0x800000, region = "ram" },
      { first = 0x00000000, size = 0x800000, region = "ram", count = 2, stride = 0xA0000000 },
      { first = 0x1F800000, size = 0x400, region = "scratchpad", count = 2, stride = 0x80000000 },
      { first = 0x1F801000, size = 0x2000, io = 0x2000 },
      { first = 0xBFC00000, size = 0x80000, region = "bios" },
    }
  end,
}
