-- The Game Boy Advance.

local import = ...

local DMA, DMA_BYTES, STARTS = 0x040000B0, 12, 0x80
local STEPS = { [0] = 1, -1, 0, 1 }

---@param channel integer
---@return Transfer
local function dma(channel)
  local first = DMA + channel * DMA_BYTES
  local function copies(top, machine)
    if top & STARTS == 0 then return {} end
    local from, to, count, control = machine.written(first, 4), machine.written(first + 4, 4),
      machine.written(first + 8, 2), machine.written(first + 10, 1)
    if not (from and to and count and control) then return nil end
    local unit = top & 4 ~= 0 and 4 or 2
    return { { from = from & 0xFFFFFFF & -unit, to = to & 0xFFFFFFF & -unit, unit = unit,
      length = ((count - 1 & (channel == 3 and 0xFFFF or 0x3FFF)) + 1) * unit,
      from_step = STEPS[(top << 8 | control) >> 7 & 3], to_step = STEPS[control >> 5 & 3] } }
  end
  return { name = "DMA", register = first + 11, setup = { { first, 11 } }, first = 0, last = 0xFFFFFFF,
    copies = copies }
end

---@type Console
return {
  id = "GBA",
  cpu = import("cpu.arm"),
  regions = { ewram = "EWRAM|gbaExtWorkRam", iwram = "IWRAM|gbaIntWorkRam", sram = "SRAM|gbaSaveRam",
    rom = "ROM|gbaPrgRom", vram = "VRAM|gbaVideoRam", oam = "OAM|gbaSpriteRam", palette = "PALRAM|gbaPaletteRam" },
  video = { tiles = "vram", depth = 4, registers = { 0x04000000, 0x4C } },
  rate = 16777216 / 280896,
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
  transfers = { dma(0), dma(1), dma(2), dma(3) },
}
