-- The Super NES.

local import = ...

local HEADER, HEADER_BYTES = 0xFFC0, 64
local CHIP, COMPLEMENT, CHECKSUM = 0x16, 0x1C, 0x1E

---@param machine Probe
---@return integer offset in the ROM of what the CPU finds at HEADER
local function find_header(machine)
  for _, offset in ipairs({ 0x7FC0, 0xFFC0, 0x40FFC0 }) do
    local fits = machine.rom(offset + HEADER_BYTES - 1) ~= nil
    for at = 0, fits and machine.peek(HEADER) and HEADER_BYTES - 1 or -1 do
      fits = fits and machine.peek(HEADER + at) == machine.rom(offset + at)
    end
    if fits and (machine.peek(HEADER) or machine.rom(offset + COMPLEMENT) ~ machine.rom(offset + CHECKSUM) == 0xFF) then
      return offset
    end
  end
  return 0x7FC0
end

---@param machine Probe
---@return Area[]
local function areas(machine)
  local header, list = find_header(machine), { { first = 0x7E0000, size = 0x20000, region = "wram" } }
  ---@param first integer
  ---@param size integer
  ---@param count integer of banks
  ---@param area table
  local function add(first, size, count, area)
    area.first, area.size, area.count, area.stride = first, size, count, 0x10000
    list[#list + 1] = area
  end
  local chip, rom_size = (machine.rom(header + CHIP) or 0) >> 4, machine.sizes.rom or 0
  local lorom, upper = header == 0x7FC0, header & 0x400000
  if chip > 0 and chip ~= 2 then -- All but the DSPs and the OBC1 map memory in their own ways.
    add(0x808000, 0x8000, 0x80, { region = "rom", bank = 0x8000, step = 0x8000 })
    add(0x008000, 0x8000, 0x7E, { region = "rom", bank = 0x8000, step = 0x8000 })
    add(0xC00000, 0x8000, 0x40, { region = "rom", bank = 0x8000, step = 0x10000 })
    add(0x400000, 0x8000, 0x30, { region = "rom", bank = 0x8000, step = 0x10000 })
  elseif lorom then
    -- Boards with a small ROM differ in what follows their RAM.
    local banks = rom_size < 0x200000 and machine.sizes.sram and 0x70 or 0x80
    add(0x808000, 0x8000, banks, { region = "rom", step = 0x8000 })
    add(0x008000, 0x8000, math.min(banks, 0x7E), { region = "rom", step = 0x8000 })
    add(0x700000, 0x8000, 14, { region = "sram", step = 0x8000 })
    add(0xF00000, 0x8000, 16, { region = "sram", step = 0x8000 })
  else
    add(0xC00000, 0x10000, 0x40, { region = "rom", step = 0x10000 })
    add(0x400000, 0x10000, 0x3E, { region = "rom", step = 0x10000, offset = upper })
    add(0x808000, 0x8000, 0x40, { region = "rom", step = 0x10000, offset = 0x8000 })
    add(0x008000, 0x8000, 0x40, { region = "rom", step = 0x10000, offset = upper + 0x8000 })
    for _, first in ipairs({ 0x306000, 0x206000, 0xB06000, 0xA06000 }) do
      add(first, 0x2000, 16, { region = "sram", step = 0x2000 })
    end
  end
  for _, half in ipairs({ 0, 0x800000 }) do
    add(half, 0x2000, 0x40, { region = "wram" })
    add(half + 0x2100, 0x100, 0x40, { io = 0x100, name = "B bus" })
    add(half + 0x4000, 0x400, 0x40, { io = 0x400, name = "CPU" })
  end
  return list
end

local CHANNELS = 0x4300
---For each mode, how many registers in a row a channel writes.
local SPANS = { [0] = 1, 2, 1, 2, 4, 2, 1, 2 }

---@param channels integer a bit for each that starts
---@param machine Probe
---@return {control: integer, target: integer, source: integer, length: integer}[]? nil if the core shows zeros here
local function started(channels, machine)
  local list = {}
  for channel = 0, 7 do
    local function register(number) return machine.peek(CHANNELS + channel * 16 + number) or 0 end
    if channels >> channel & 1 == 1 and register(1) == 0 then return nil end
    list[#list + 1] = channels >> channel & 1 == 1 and register(0) & 0x80 == 0 and { control = register(0),
      target = register(1), source = register(4) << 16 | register(3) << 8 | register(2),
      length = ((register(6) << 8 | register(5)) - 1 & 0xFFFF) + 1 } or nil
  end
  return list
end

---@type Transfer
local DMA = { name = "DMA", register = 0x420B, first = 0x2100, last = 0x21FF }

function DMA.source(channels, address, machine)
  local list = started(channels, machine)
  for _, dma in ipairs(list or {}) do
    if address - dma.target & 0xFF < SPANS[dma.control & 7] then return dma.source end
  end
  return list and false
end

local FIXED, BACKWARDS = 0x08, 0x10

function DMA.reads(channels, address, machine)
  local list = started(channels, machine)
  for _, dma in ipairs(list or {}) do
    local distance = (address - dma.source) * (dma.control & BACKWARDS == 0 and 1 or -1) & 0xFFFF
    if address >> 16 == dma.source >> 16 and distance < (dma.control & FIXED == 0 and dma.length or 1) then
      return true
    end
  end
  return list and false
end

---@type Console
return {
  id = "SNES",
  cpu = import("cpu.w65816"),
  regions = { wram = "WRAM|snesWorkRam", sram = "CARTRAM|snesSaveRam", rom = "CARTROM|snesPrgRom",
    vram = "VRAM|snesVideoRam", oam = "OAM|snesSpriteRam", palette = "CGRAM|snesCgRam", aram = "APURAM|spcRam" },
  rom_bank = 0x8000,
  work = { "wram" },
  areas = areas,
  long_addresses = true,
  copier_header = true,
  dma_anywhere = true,
  transfers = { DMA },
}
