-- The Game Boy and the Game Boy Color.

local import = ...

local CARTRIDGE_TYPE, VRAM_BANK, WRAM_BANK, FIRST_CLOCK_BANK = 0x147, 0xFF4F, 0xFF70, 8
-- Cartridge types. The odd ones have half-bytes, a sensor or a camera where the others have plain RAM.
local MBC1, WITH_CLOCK, NO_BATTERY = "\x01\x02\x03", "\x0F\x10", "\x02\x05\x08\x0C\x12\x1A\x1D"
local ODD = "\x05\x06\x20\x22\xFC\xFD\xFE"

---@param rom fun(offset: integer): integer?
---@param types string
---@return boolean
local function is(rom, types)
  return types:find(string.char(rom(CARTRIDGE_TYPE) or 0), 1, true) ~= nil
end

---@param machine Probe
---@return Area[]
local function areas(machine)
  local sizes, has_clock = machine.sizes, is(machine.rom, WITH_CLOCK)
  local color, rom_size = (sizes.wram or 0) > 0x2000, sizes.rom or 0
  local function work_bank(now)
    local bank = now.peek(WRAM_BANK) or now.bank("wram")
    return bank and math.max(bank & 7, 1)
  end
  local list = {
    { first = 0x0000, size = 0x4000, region = "rom" },
    { first = 0x4000, size = 0x4000, region = "rom", offset = 0x4000, bank = rom_size > 0x8000 and 0x4000 or nil,
      lowest = 1, selected = function(now) return now.bank("rom") end },
    { first = 0x8000, size = 0x2000, region = "vram", bank = (sizes.vram or 0) > 0x2000 and 0x2000 or nil,
      selected = function(now) return now.peek(VRAM_BANK) and now.peek(VRAM_BANK) & 1 or now.bank("vram") end },
    { first = 0xC000, size = 0x1000, region = "wram", count = 2, stride = 0x2000 },
    { first = 0xD000, size = 0x1000, region = "wram", offset = 0x1000, bank = color and 0x1000 or nil, lowest = 1,
      selected = work_bank },
    { first = 0xF000, size = 0xE00, region = "wram", offset = 0x1000, bank = color and 0x1000 or nil, lowest = 1,
      selected = work_bank },
    { first = 0xFE00, size = 0xA0, region = "oam" },
    { first = 0xFF00, size = 0x80, io = 0x80 },
    { first = 0xFF80, size = 0x7F, region = "hram" },
    { first = 0xFFFF, size = 1, io = 1 },
  }
  -- A large MBC1 switches the lower half too.
  if is(machine.rom, MBC1) and rom_size > 0x80000 then list[1].bank = 0x4000 end
  if is(machine.rom, ODD) then return list end
  list[#list + 1] = { first = 0xA000, size = 0x2000, region = "sram", closable = true,
    bank = (has_clock or (sizes.sram or 0) > 0x2000) and 0x2000 or nil,
    selected = function(now)
      local bank = now.bank("sram")
      return bank and not (has_clock and bank >= FIRST_CLOCK_BANK) and bank
    end }
  return list
end

local HDMA = 0xFF51

---@param control integer
---@param machine Probe
---@return Copy[]?
local function hdma_copies(control, machine)
  local setup = machine.written(HDMA, 4)
  if machine.sizes.vram == 0x2000 then return {} end
  if not setup then return nil end
  local from, to = string.unpack(">I2I2", string.pack("<I4", setup))
  return { { from = from & 0xFFF0, to = 0x8000 | to & 0x1FF0, length = (control & 0x7F) * 16 + 16 } }
end

---@type Console
return {
  id = "GB",
  cpu = import("cpu.sm83"),
  regions = { wram = "WRAM|gbWorkRam", hram = "HRAM|gbHighRam", sram = "CartRAM|Cart RAM A|gbCartRam",
    rom = "ROM|gbPrgRom", vram = "VRAM|gbVideoRam", oam = "OAM|gbSpriteRam", palette = "palette" },
  video = { tiles = "vram", depth = 2, registers = { 0xFF40, 12 } },
  rate = 4194304 / 70224,
  rom_bank = 0x4000,
  work = { "wram", "hram" },
  areas = areas,
  read_only = { { 0xFF03, 0xFF03 }, { 0xFF08, 0xFF0E }, { 0xFF15, 0xFF15 }, { 0xFF1F, 0xFF1F }, { 0xFF27, 0xFF2F },
    { 0xFF44, 0xFF44 }, { 0xFF57, 0xFF67 }, { 0xFF6D, 0xFF6F }, { 0xFF76, 0xFF7F } },
  has_battery = function(rom) return not is(rom, NO_BATTERY) end,
  transfers = {
    { name = "OAM DMA", register = 0xFF46, first = 0xFE00, last = 0xFE9F, instructions = 162,
      copies = function(page) return { { from = page << 8, to = 0xFE00, length = 0xA0 } } end },
    { name = "HDMA", register = HDMA + 4, setup = { { HDMA, 4 } }, advances = true, first = 0x8000, last = 0x9FFF,
      copies = hdma_copies },
  },
  quiet = { { 0xFFFF, 0 } },
}
