-- The symbol files that are loaded for this game: those that its launch found, and those that snippets asked for.

local import = ...
local files = import("base.files")
local home = import("base.home")
local host = import("base.host")
local names = import("base.names")
local text = import("base.text")
local areas = import("machine.areas")
local map = import("machine.map")
local index = import("machine.symbols.index")
local output = import("runtime.output")
local workspace = import("runtime.workspace")
local msgpack = import("values.msgpack")

---As a file gives it.
---@class Symbol
---@field name string
---@field address integer on the CPU's bus, or an offset into `space` if there is one
---@field bank? integer
---@field space? string a region's name
---@field constant? boolean a number, which is the name of no code
---@field size? integer
---@field note? string
---@field file_offset? integer in the ROM's file, with its header

---@class SymbolFile
---@field file string
---@field parsed {symbols: Symbol[], lines?: LineTable} as the service gives it
---@field launched? boolean
---@field strays? string[] the names that have no place in this game

---@class SymbolTable
---@field files SymbolFile[]
---@field names NameIndex
---@field header? integer

local loaded = {}

host.on_game_change(function() workspace.symbols = nil end)

---@return integer bytes that a linker's offsets count before the ROM
function loaded.header()
  local known, game = loaded.table(), host.game()
  if not known.header then
    local file = game.console.header and names.open(game.rom_path)
    known.header = game.console.header and game.console.header(file and file:read(16) or nil) or 0
    if file then file:close() end
  end
  return known.header
end

---@param symbol Symbol
---@return Place? place nil unless it runs from the ROM
local function by_file_offset(symbol)
  local area, offset = areas.at(symbol.address), symbol.file_offset - loaded.header()
  if not (area and area.memory.is_rom and offset >= 0 and offset < area.memory.size) then return nil end
  local _, shown = index.fixed(symbol.address)
  return { address = (shown or offset) == offset and symbol.address or nil, region = area.memory, offset = offset }
end

---@param symbol Symbol
---@param rom_bank? integer
---@return Place? place nil if this game has no such memory or bank
function loaded.place_of(symbol, rom_bank)
  local game, address, bank = host.game(), symbol.address, symbol.bank
  local space = game.regions[symbol.space]
  if symbol.space then return space and { region = space, offset = address } end
  local in_file = symbol.file_offset and not symbol.constant and by_file_offset(symbol)
  if in_file then return in_file end
  if not bank or symbol.constant then return { address = address } end
  if game.console.long_addresses then return { address = bank << 16 | address } end
  local region, offset = map.in_bank(address, bank, rom_bank)
  if not region and bank > 0 and map.has_banks(address) then return nil end
  return { address = address, region = region and not region.is_io and region or nil, offset = offset }
end

---@param known NameIndex
---@param file SymbolFile
local function add_names(known, file)
  local game, list, strays = host.game(), file.parsed.symbols, {}
  local rom_bank = game.console.bank_size and game.regions.rom and game.console.bank_size(list, game.regions.rom.size)
  for _, symbol in ipairs(list) do
    local named = loaded.place_of(symbol, rom_bank) --[[@as Named?]]
    if named then
      named.name, named.size = symbol.name, symbol.size ~= 0 and symbol.size or nil
      named.note, named.constant = symbol.note, symbol.constant
      named.bank_size = symbol.bank and rom_bank
      index.add(known, named)
    else
      strays[#strays + 1] = symbol.name
    end
  end
  file.strays = strays
end

---@param file SymbolFile
local function add(file)
  local known, at = loaded.table(), nil
  for number, other in ipairs(known.files) do at = other.file == file.file and number or at end
  known.files[at or #known.files + 1] = file
  if at then known.names = index.new() end
  for _, each in ipairs(at and known.files or { file }) do add_names(known.names, each) end
  if file.strays[1] then
    output.notice(("%s: %d name(s) were skipped, as this game lacks their bank or memory, such as %s")
      :format(text.line(file.file, 60), #file.strays, text.line(file.strays[1], 60)))
  end
end

local function begin()
  local data = host.is_launched_game() and files.read(home.run .. home.launch .. ".symbols")
  workspace.symbols = { files = {}, names = index.new() }
  local whole, problem = pcall(function()
    for _, file in ipairs(data and msgpack.decode(data) or {}) do
      file.launched = true
      add(file)
    end
  end)
  if whole then return end
  workspace.symbols = { files = {}, names = index.new() }
  output.notice(("the symbols beside the ROM could not be loaded: %s"):format(problem))
end

---@return SymbolTable
function loaded.table()
  if not workspace.symbols then index.build(begin) end
  return workspace.symbols
end

---A file that is loaded again replaces its old names, as after a new build.
---@param name string
---@param parsed table as the service gives it
---@return integer count of the names that have a place in this game
function loaded.add(name, parsed)
  local file = { file = name, parsed = parsed }
  index.build(add, file)
  return #parsed.symbols - #file.strays
end

---@return string[] files those that snippets have loaded
function loaded.asked_for()
  local list = {}
  for _, file in ipairs(workspace.symbols and workspace.symbols.files or {}) do
    if not file.launched then list[#list + 1] = file.file end
  end
  return list
end

return loaded
