-- The names that are loaded for this game.

local import = ...
local host = import("base.host")
local map = import("machine.map")
local workspace = import("runtime.workspace")

---As a file gives it.
---@class Symbol
---@field name string
---@field address integer on the CPU's bus, or an offset into `space` if there is one
---@field bank? integer
---@field space? string a region's name
---@field constant? boolean a number, which is the name of no code

---@class SymbolTable
---@field files string[]
---@field of_file table<string, Symbol[]>
---@field places table<string, Place[]> more than one is ambiguous
---@field labels table<string|integer, string> by `"region:offset"`, or by bus address where no region is known

local symbols = {}

---@param symbol Symbol
---@param rom_bank? integer
---@return Place? place nil if this game has no such memory or bank
local function place_of(symbol, rom_bank)
  local game, address, bank = host.game(), symbol.address, symbol.bank
  local space = game.regions[symbol.space]
  if symbol.space then return space and { region = space, offset = address } end
  if not bank or symbol.constant then return { address = address } end
  if game.console.long_addresses then return { address = bank << 16 | address } end
  local region, offset = map.in_bank(address, bank, rom_bank)
  if not region and bank > 0 and map.has_banks(address) then return nil end
  return { address = address, region = region and not region.is_io and region or nil, offset = offset }
end

---@param place Place
---@return string|integer
local function key_of(place)
  if place.region then return place.region.name .. ":" .. place.offset end
  local region, offset, _, area = map.behind(place.address, true)
  return area and not area.bank and region and region.name .. ":" .. offset or place.address
end

---@param known SymbolTable
---@param list Symbol[]
---@return string[] strays the names that have no place
local function index(known, list)
  local game, strays = host.game(), {}
  local rom_bank = game.console.bank_size and game.regions.rom and game.console.bank_size(list, game.regions.rom.size)
  for _, symbol in ipairs(list) do
    local place = place_of(symbol, rom_bank)
    if place then
      local key, others = key_of(place), known.places[symbol.name] or {}
      -- A third place changes nothing about what is asked.
      if not others[3] and not (others[1] and key_of(others[1]) == key or others[2] and key_of(others[2]) == key) then
        others[#others + 1], known.places[symbol.name] = place, others
      end
      known.labels[key] = known.labels[key] or not symbol.constant and symbol.name or nil
    else
      strays[#strays + 1] = symbol.name
    end
  end
  return strays
end

---@return SymbolTable
function symbols.table()
  workspace.symbols = workspace.symbols or { files = {}, of_file = {}, places = {}, labels = {} }
  return workspace.symbols
end

host.on_game_change(function() workspace.symbols = nil end)

---A file that is loaded again replaces its old names, as after a new build.
---@param file string
---@param list Symbol[]
---@return string[] strays the names that have no place in this game
function symbols.add(file, list)
  local known = symbols.table()
  local again = known.of_file[file] ~= nil
  known.of_file[file] = list
  if not again then
    table.insert(known.files, file)
    return index(known, list)
  end
  known.places, known.labels = {}, {}
  local strays = {}
  for _, each in ipairs(known.files) do strays[each] = index(known, known.of_file[each]) end
  return strays[file]
end

---@param address? integer
---@param region? Region
---@param offset? integer
---@return string?
function symbols.label(address, region, offset)
  local labels = symbols.table().labels
  return region and offset and labels[region.name .. ":" .. offset] or labels[address]
end

return symbols
