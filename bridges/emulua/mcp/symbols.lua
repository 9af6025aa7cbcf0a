-- `mcp`: giving names to addresses, from an assembler's or a debugger's symbol file.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local text = import("base.text")
local address = import("machine.address")
local code = import("machine.code")
local work = import("mcp.files")
local format = import("mcp.formats.symbols")
local tasks = import("runtime.tasks")
local workspace = import("runtime.workspace")

interrupts.allow()

local symbols = {}

-- Finding a ROM offset's address takes reads, so it waits until the symbol is used.
local InRom = {}
function InRom.__index(place, key)
  return key == "address" and code.bus_address(place.offset) or nil
end

---NES assemblers count banks in the size that the mapper switches, which the file does not state.
---@param list Symbol[]
---@param rom_size integer
---@return integer
local function nes_bank_size(list, rom_size)
  local halves, size = {}, 0x4000
  for _, symbol in ipairs(list) do
    if symbol.bank and symbol.address >= 0x8000 then
      if symbol.bank * 0x4000 >= rom_size then return 0x2000 end
      local half = symbol.address & 0x4000
      if (halves[symbol.bank] or half) ~= half then size = 0x8000 end
      halves[symbol.bank] = half
    end
  end
  return size
end

---@param symbol Symbol
---@param nes_bank integer
---@return Place
local function place_of(symbol, nes_bank)
  local game, at, bank = host.game(), symbol.address, symbol.bank
  if symbol.space == "rom" then return setmetatable({ region = "rom", offset = at }, InRom) end
  if symbol.space then
    local on_bus = game.regions[symbol.space] and address.on_bus(symbol.space, at)
    return { region = symbol.space, offset = at, address = on_bus }
  end
  if not bank then return { address = at } end
  if game.system == "SNES" then return { address = bank << 16 | at } end
  if game.system == "NES" and at >= 0x8000 then
    return { address = at, region = "rom", offset = bank * nes_bank + at % nes_bank }
  elseif game.system ~= "GB" then
    return { address = at }
  elseif at < 0x8000 then
    return { address = at, region = "rom", offset = bank > 0 and bank * 0x4000 + at % 0x4000 or at }
  elseif at >= 0xA000 and at < 0xC000 then
    return { address = at, region = "sram", offset = bank * 0x2000 + at % 0x2000 }
  elseif at >= 0xD000 and at < 0xE000 and bank > 0 then
    return { address = at, region = "wram", offset = bank * 0x1000 + at % 0x1000 }
  end
  return { address = at }
end

---@param source string
---@return integer loaded
local function add(source)
  local list, game = format.parse(source), host.game()
  local nes_bank = game.system == "NES" and nes_bank_size(list, game.regions.rom.size)
  for _, symbol in ipairs(list) do
    local place = place_of(symbol, nes_bank)
    local key = place.region == "rom" and "rom:" .. place.offset or place.address
    workspace.symbols[symbol.name] = place
    if key then workspace.labels[key] = workspace.labels[key] or symbol.name end
  end
  return #list
end

---@param file? string in the work folder; without one, the names loaded so far are listed
---@return integer|string[]
function symbols.symbols(file)
  if file == nil then return text.sorted_keys(workspace.symbols) end
  local count = tasks.atomic(add, work.read(file))
  for _, known in ipairs(workspace.symbol_files) do
    if known == file then return count end
  end
  table.insert(workspace.symbol_files, file)
  return count
end

return symbols
