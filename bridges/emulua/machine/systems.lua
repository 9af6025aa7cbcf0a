-- What the bridge knows about each console's memory map, whichever emulator runs it.

---@class System
---@field cpu? string
---@field bases table<string, integer> where each region begins on the bus
---@field work? string[] the regions in which games keep their variables
---@field window? table<string, integer> how much of a banked region the bus shows at its base
---@field canonical fun(address: integer): integer the usual address among its mirrors
---@field mirrors fun(address: integer): integer[] of a canonical address, itself included
---@field is_rom fun(address: integer): boolean
---@field rom_addresses fun(offset: integer): integer[] where a ROM offset may be mapped, likeliest first
---@field has_battery? fun(rom: fun(offset: integer): integer): boolean where emulators do not tell
---@field bank_size? integer the smallest piece of ROM that is mapped as one
---@field bank_unit? integer the size by which people count banks

---@param first integer
---@param stride integer
---@param count integer
---@return integer[]
local function spaced(first, stride, count)
  local list = {}
  for index = 1, count do list[index] = first + (index - 1) * stride end
  return list
end

---@type table<string, System>
local systems = {}

systems.NES = {
  cpu = "6502", bases = { ram = 0, sram = 0x6000 }, work = { "ram", "sram" }, window = { sram = 0x2000 },
  bank_size = 0x2000, bank_unit = 0x4000,
  canonical = function(address) return address < 0x2000 and address & 0x7FF or address end,
  mirrors = function(address) return address < 0x800 and spaced(address, 0x800, 4) or { address } end,
  is_rom = function(address) return address >= 0x8000 end,
  rom_addresses = function(offset)
    return { 0x8000 + offset % 0x4000, table.unpack(spaced(0x8000 + offset % 0x2000, 0x2000, 4)) }
  end,
}

systems.GB = {
  cpu = "sm83", bases = { vram = 0x8000, sram = 0xA000, wram = 0xC000, oam = 0xFE00, hram = 0xFF80 },
  work = { "wram", "hram" }, window = { vram = 0x2000, sram = 0x2000, wram = 0x2000 },
  bank_size = 0x4000, bank_unit = 0x4000,
  canonical = function(address) return address >= 0xE000 and address < 0xFE00 and address - 0x2000 or address end,
  mirrors = function(address) return spaced(address, 0x2000, address >= 0xC000 and address < 0xDE00 and 2 or 1) end,
  is_rom = function(address) return address < 0x8000 end,
  -- These cartridge types have RAM but no battery.
  has_battery = function(rom) return not ("\x02\x05\x08\x0C\x12\x1A\x1D"):find(string.char(rom(0x147)), 1, true) end,
  rom_addresses = function(offset) return { offset < 0x4000 and offset or 0x4000 + offset % 0x4000 } end,
}

systems.SNES = {
  cpu = "65816", bases = { wram = 0x7E0000 }, work = { "wram" }, bank_size = 0x8000, bank_unit = 0x8000,
  canonical = function(address) return address & 0x40E000 == 0 and 0x7E0000 | address & 0x1FFF or address end,
  mirrors = function(address)
    if address & ~0x1FFF ~= 0x7E0000 then return { address } end
    local list = spaced(address & 0x1FFF, 0x10000, 64)
    table.move(spaced(0x800000 | address & 0x1FFF, 0x10000, 64), 1, 64, 65, list)
    list[129] = address
    return list
  end,
  is_rom = function(address)
    return address >> 17 ~= 0x3F and (address & 0x8000 ~= 0 or address >> 16 & 0x7F >= 0x40 and address >> 20 ~= 7)
  end,
  rom_addresses = function(offset)
    return { (0x800000 | offset >> 15 << 16 | 0x8000 | offset & 0x7FFF) & 0xFFFFFF, 0xC00000 | offset & 0x3FFFFF }
  end,
}

local GBA_RAM = { [2] = 0x40000, [3] = 0x8000 }

systems.GBA = {
  cpu = "arm", work = { "ewram", "iwram" },
  bases = { ewram = 0x02000000, iwram = 0x03000000, palette = 0x05000000, vram = 0x06000000, oam = 0x07000000,
    rom = 0x08000000, sram = 0x0E000000 },
  canonical = function(address)
    local size = GBA_RAM[address >> 24]
    return size and address & (0xFF000000 | size - 1) or address
  end,
  -- Of up to 512 mirrors, those that code uses: the next one, and the last, where the BIOS looks.
  mirrors = function(address)
    local size = GBA_RAM[address >> 24]
    return size and { address, address + size, address + 0x1000000 - size } or { address }
  end,
  is_rom = function(address) return address >= 0x08000000 and address < 0x0E000000 end,
  rom_addresses = function(offset) return { 0x08000000 + offset } end,
}

---@type System
local OTHER = {
  bases = {},
  canonical = function(address) return address end,
  mirrors = function(address) return { address } end,
  is_rom = function() return false end,
  rom_addresses = function() return {} end,
}

return setmetatable(systems, { __index = function() return OTHER end })
