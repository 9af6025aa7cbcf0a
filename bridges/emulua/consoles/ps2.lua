-- The PlayStation 2.

local import = ...

local RAM = 0x2000000

---@type Console
return {
  id = "PS2",
  cpu = import("cpu.r5900"),
  regions = { ram = "EE RAM", scratchpad = "Scratchpad" },
  work = { "ram" },
  areas = function()
    return {
      { first = 0x00000000, size = RAM, region = "ram" },
      { first = 0x20000000, size = RAM, region = "ram", count = 2, stride = 0x10000000 },
      { first = 0x80000000, size = RAM, region = "ram", count = 2, stride = 0x20000000 },
      { first = 0x70000000, size = 0x4000, region = "scratchpad" },
      { first = 0x10000000, size = 0x10000, io = 0x10000 },
    }
  end,
}
