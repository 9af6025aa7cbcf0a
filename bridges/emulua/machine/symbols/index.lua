-- A set of names, found by name or by where they lie. All mirrors of a byte are one position.

local import = ...
local host = import("base.host")
local areas = import("machine.areas")
local tasks = import("runtime.tasks")

---A name with its place.
---@class Named: Place
---@field name string
---@field size? integer
---@field note? string
---@field constant? boolean
---@field bank_size? integer of the ROM, as its file counts

---@class NameIndex
---@field places table<string, Named[]> more than one is ambiguous
---@field at table<string, table<integer, Named>> by memory and position
---@field sorted table<string, integer[]> a memory's positions, from when they are first needed

local index = {
  ---In place of a memory's name, where only the address is known.
  BUS = "",
}

---Run work that is done once for many uses. No limit cuts it short, or counts it against whoever came first.
---@param fn function
function index.build(fn, ...)
  tasks.atomic(function(...)
    local task, began = tasks.current, os.clock()
    fn(...)
    if task and task.started then task.started = task.started + os.clock() - began end
  end, ...)
end

---What an address shows whatever is switched in. It asks the machine nothing.
---@param address integer
---@return Region?
---@return integer? offset
function index.fixed(address)
  for _, area in ipairs(areas.all()) do
    local inner, nth
    if address >= area.first then inner, nth = areas.within(area, address) end
    if inner and area.bank then return nil end
    local offset = inner and areas.offset(area, inner, nth)
    if offset then return area.memory, offset end
  end
end

---@param place Place
---@return string memory
---@return integer position
function index.position(place)
  if place.region then return place.region.name, place.offset end
  local region, offset = index.fixed(place.address)
  return region and region.name or index.BUS, offset or place.address
end

---@return NameIndex
function index.new()
  return { places = {}, at = {}, sorted = {} }
end

---@param other? Place
---@param memory string
---@param position integer
---@return boolean
function index.lies_at(other, memory, position)
  if not other then return false end
  local its_memory, its_position = index.position(other)
  return its_position == position and its_memory == memory
end

---@param one Place
---@param other Place
---@return boolean whether it is only a switched address at which the other can show
local function is_vaguer(one, other)
  local shows = false
  if one.region or not other.region then return false end
  areas.each_address(other.region, other.offset, function(address, area)
    shows = shows or area.bank ~= nil and address == one.address
  end, true)
  return shows
end

-- More for one name change nothing about what is asked.
local MOST_PLACES = 3

---Of several names at one position the first is shown, unless only a later one has a size: that is a function or a
---variable, and the others are often a linker's marks.
---@param known NameIndex
---@param named Named
function index.add(known, named)
  local memory, position = index.position(named)
  local others = known.places[named.name]
  if not others then
    known.places[named.name] = { named }
  else
    local slot = #others + 1
    for number, other in ipairs(others) do
      -- One build's files may give a name with its bank and without.
      if is_vaguer(named, other) then return end
      if index.lies_at(other, memory, position) then slot = 0 break end
      if is_vaguer(other, named) then slot = number end
    end
    if slot > 0 and slot <= MOST_PLACES then others[slot] = named end
  end
  if named.constant then return end
  local at = known.at[memory] or {}
  if not at[position] or named.size and not at[position].size then at[position] = named end
  known.at[memory], known.sorted[memory] = at, nil
end

---For an index in which each name and each position comes once.
---@param known NameIndex
---@param named? Named
function index.remove(known, named)
  if not named then return end
  local memory, position = index.position(named)
  known.places[named.name], known.at[memory][position], known.sorted[memory] = nil, nil, nil
end

---@param known NameIndex
---@param memory string
---@param position? integer
---@return Named?
function index.get(known, memory, position)
  local at = known.at[memory]
  return at and at[position]
end

---@param count integer
---@param key_of fun(number: integer): integer rises with the number
---@param wanted integer
---@return integer number of the last whose key is at most that; 0 if none is
function index.search(count, key_of, wanted)
  local low, high = 0, count
  while low < high do
    local middle = (low + high + 1) // 2
    if key_of(middle) <= wanted then low = middle else high = middle - 1 end
  end
  return low
end

---@param known NameIndex
---@param memory string
local function sort(known, memory)
  local positions = {}
  for position in next, known.at[memory] do positions[#positions + 1] = position end
  table.sort(positions)
  known.sorted[memory] = positions
end

---@param known NameIndex
---@param memory string
---@return integer[]
function index.positions(known, memory)
  if not known.at[memory] then return {} end
  if not known.sorted[memory] then index.build(sort, known, memory) end
  return known.sorted[memory]
end

---The nearest name at or before a position.
---@param known NameIndex
---@param memory string
---@param position? integer
---@return Named?
---@return integer? distance
function index.before(known, memory, position)
  if not (position and known.at[memory]) then return nil end
  local positions = index.positions(known, memory)
  local found = positions[index.search(#positions, function(number) return positions[number] end, position)]
  return known.at[memory][found], found and position - found
end

-- How far a name without a size reaches: a long routine, and a table of variables.
local ROM_REACH, RAM_REACH = 0x1000, 0x100

---@param named Named
---@return integer bytes that may be told by their distance from it
function index.reach(named)
  if named.size then return named.size end
  local region, offset = named.region, named.offset
  if not region then region, offset = index.fixed(named.address) end
  if region and offset then
    local bank = region.is_rom and (named.bank_size or host.game().console.rom_bank) or nil
    for _, area in ipairs(areas.all()) do bank = bank or area.memory.name == region.name and area.bank or nil end
    return math.min(region.is_io and 1 or region.is_rom and ROM_REACH or RAM_REACH,
      bank and bank - offset % bank or region.size)
  end
  local area = areas.at(named.address)
  if not area then return RAM_REACH end
  local span = area.stride == area.size and area.size * area.count or area.size
  return math.min(area.memory.is_rom and ROM_REACH or RAM_REACH, span - (named.address - area.first) % span)
end

return index
