-- What this game's places are called. A label wins over a file's name, and that over a hardware register's.
--
-- Emulators' hooks may call all of it: nothing here waits, or needs a task. A place comes as its address, or its
-- region and offset, or both. Without a region, a switched area has only the names that were given no bank.

local import = ...
local host = import("base.host")
local hardware = import("consoles.index.hardware")
local areas = import("machine.areas")
local map = import("machine.map")
local loaded = import("machine.symbols.files")
local index = import("machine.symbols.index")
local labels = import("machine.symbols.labels")
local lines = import("machine.symbols.lines")

local symbols = {}

local BUS = index.BUS

---@type Game?, NameIndex
local built_for, built_in = nil, nil

local function build_in()
  built_in = index.new()
  for _, symbol in ipairs(hardware.symbols(host.game().console)) do index.add(built_in, symbol --[[@as Named]]) end
  built_for = host.game()
end

---@return NameIndex[] the strongest first
local function layers()
  if built_for ~= host.game() then index.build(build_in) end
  return { labels.store().names, loaded.table().names, built_in }
end

---A name that a label has taken no longer leads to its old place, so it is not shown there.
---@param all NameIndex[]
---@param rank integer
---@param named? Named
---@return Named?
local function unless_taken(all, rank, named)
  return named and (rank == 1 or not all[1].places[named.name]) and named or nil
end

---@param address? integer
---@param region? Region
---@param offset? integer
---@return Region?
---@return integer? offset
local function memory_of(address, region, offset)
  if region and offset or not address then return region, offset end
  return index.fixed(address)
end

---@param all NameIndex[]
---@param address? integer
---@param region? Region
---@param offset? integer
---@return Named?
local function exactly(all, address, region, offset)
  for rank, known in ipairs(all) do
    local named = unless_taken(all, rank,
      region and index.get(known, region.name, offset) or index.get(known, BUS, address))
    if named then return named end
  end
end

---@param address? integer
---@param region? Region
---@param offset? integer
---@return Named? named of just that byte, with its note
function symbols.at(address, region, offset)
  return exactly(layers(), address, memory_of(address, region, offset))
end

---@param address? integer
---@param region? Region
---@param offset? integer
---@return string?
function symbols.label(address, region, offset)
  local named = symbols.at(address, region, offset)
  return named and named.name
end

---The nearest name at or before a place, in the same memory and bank.
---@param address? integer
---@param region? Region
---@param offset? integer
---@return string? text as in "add_track+0x26"
---@return integer? distance
---@return boolean? is_label
function symbols.near(address, region, offset)
  region, offset = memory_of(address, region, offset)
  local all, best, least, size = layers(), nil, math.maxinteger, nil
  ---@param rank integer
  ---@param memory string
  ---@param position? integer
  local function try(rank, memory, position)
    local named, distance = index.before(all[rank], memory, position)
    if not (named and distance and distance <= least and unless_taken(all, rank, named)) then return end
    if memory == BUS and distance >= index.reach(named) then return end -- It may be in another memory.
    if distance < least then best, least, size = named, distance, nil end
    size = size or named.size
  end
  for rank in ipairs(all) do
    if region then try(rank, region.name, offset) end
    try(rank, BUS, address)
  end
  if not best or least >= (size or index.reach(best)) then return nil end
  return least == 0 and best.name or string.format("%s+0x%X", best.name, least), least,
    all[1].places[best.name] ~= nil
end

---@param address? integer
---@param region? Region
---@param offset? integer
---@return string? as in "main.c:12"
function symbols.line(address, region, offset)
  return lines.at(address, memory_of(address, region, offset))
end

---@param address integer in a switched area
---@return string? name if just one bank has one there
function symbols.in_any_bank(address)
  local all, found = layers(), nil
  for _, area in ipairs(areas.all()) do
    local inner, piece = area.bank and areas.within(area, address), areas.piece(area)
    for offset = inner and inner % piece or 0, inner and area.memory.size - 1 or -1, inner and piece or 1 do
      local named = exactly(all, nil, area.memory, offset)
      -- A bank that could be switched in here may be meant for elsewhere.
      if named and named ~= found and (named.address or map.address_of(area.memory, offset)) == address then
        if found then return nil end
        found = named
      end
    end
  end
  found = found or exactly(all, address)
  return found and found.name
end

---C compilers put "_" before a name, and people leave out a register's prefix.
---@param name string
---@return Place[]? places more than one is ambiguous
function symbols.named(name)
  local labelled, of_files, registers = table.unpack(layers())
  return labelled.places[name] or of_files.places[name] or of_files.places["_" .. name] or registers.places[name]
    or registers.places[hardware.of(host.game().console).prefix .. name]
end

---@return boolean
function symbols.any_loaded()
  return next(loaded.table().names.places) ~= nil
end

return symbols
