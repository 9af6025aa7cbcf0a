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

local CHANNELS, B_BUS, WRAM_PORT, WRAM = 0x4300, 0x2100, 0x2180, 0x7E0000
local INWARDS, FIXED, BACKWARDS = 0x80, 0x08, 0x10
---For each mode, how many registers in a row a channel writes.
local SPANS = { [0] = 1, 2, 1, 2, 4, 2, 1, 2 }

---@param channels integer a bit for each that starts
---@param machine Probe
---@return Copy[]?
local function dma_copies(channels, machine)
  local list = {}
  for channel = 0, 7 do
    local first, bytes = CHANNELS + channel * 16, {}
    for at = first, channels >> channel & 1 == 1 and first + 6 or -1 do
      bytes[#bytes + 1] = machine.written(at, 1) or machine.peek(at) or 0
    end
    if bytes[2] == 0 then return nil end -- Some cores show zeros here.
    if bytes[1] and bytes[1] & INWARDS == 0 then
      local control, port, from, length = string.unpack("<BBI3I2", string.char(table.unpack(bytes)))
      local step = control & FIXED ~= 0 and 0 or control & BACKWARDS ~= 0 and -1 or 1
      local in_wram = B_BUS + port == WRAM_PORT and machine.written(WRAM_PORT + 1, 3)
      length = (length - 1 & 0xFFFF) + 1
      list[#list + 1] = { from = from, from_step = step, to = B_BUS + port, to_step = 0, unit = SPANS[control & 7],
        length = length }
      list[#list + 1] = in_wram and { from = from, from_step = step, to = WRAM | in_wram & 0x1FFFF, length = length }
        or nil
    end
  end
  return list
end

---@type Console
return {
  id = "SNES",
  cpu = import("cpu.w65816"),
  regions = { wram = "WRAM|snesWorkRam", sram = "CARTRAM|snesSaveRam", rom = "CARTROM|snesPrgRom",
    vram = "VRAM|snesVideoRam", oam = "OAM|snesSpriteRam", palette = "CGRAM|snesCgRam", aram = "APURAM|spcRam" },
  video = { tiles = "vram", depth = 4 },
  rom_bank = 0x8000,
  work = { "wram" },
  areas = areas,
  long_addresses = true,
  copier_header = true,
  dma_anywhere = true,
  transfers = { { name = "DMA", register = 0x420B, setup = { { CHANNELS, 0x80 }, { WRAM_PORT + 1, 3 } },
    advances = true, first = 0, last = 0xFFFFFF, copies = dma_copies } },
  ports = { vram = "VMDATAL", oam = "OAMDATA", palette = "CGDATA" },
  quiet = { { 0x4200, 0 } },
}
