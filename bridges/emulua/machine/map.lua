-- What the CPU's bus shows just now.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local areas = import("machine.areas")
local raw = import("machine.raw")
local tasks = import("runtime.tasks")

interrupts.allow()

local map = {}

local PROBE = 32

---Where nothing tells which bank is switched in, it is recognised by its content.
---@param area BoundArea
---@param address integer
---@param inner integer
---@return integer? offset
---@return boolean? unsure other banks are the same
local function recognise(area, address, inner)
  local bus, memory, size, found = host.game().bus, area.memory, areas.piece(area), {}
  inner = inner % size
  local length = math.min(PROBE, size - inner, area.size - inner)
  local probe = raw.read(bus, address, length)
  for base = 0, memory.size - inner - length, size do
    if raw.read(memory, base + inner, length) == probe then found[#found + 1] = base end
  end
  if not found[2] then return found[1] and found[1] + inner end
  local whole, same = raw.read(bus, address - inner, math.min(size, area.size)), {}
  for _, base in ipairs(found) do
    local bank = raw.read(memory, base, math.min(#whole, memory.size - base))
    if bank == whole:sub(1, #bank) then same[#same + 1] = base end
  end
  return same[1] and same[1] + inner, same[2] ~= nil
end

---@param area BoundArea a switched one
---@param address integer
---@param inner integer
---@return integer? offset
---@return boolean? unsure
---@return boolean? closed nothing else has been seen there
local function switched_offset(area, address, inner)
  local game, memory, locate = host.game(), area.memory, host.adapter.locate
  if locate then
    local handle, offset = tasks.on_host(locate, address)
    if handle ~= nil then return handle == memory.handle and offset or nil end
    if game.bus and not area.closable then return nil end
  end
  local bank = area.selected and area.selected(areas.probe())
  if bank ~= nil then return bank and areas.wrap(memory, bank * area.bank + inner) or nil end
  if locate or not game.bus then return nil, nil, area.closable end
  local offset, unsure = recognise(area, address, inner)
  return offset, unsure, area.closable
end

---@param area BoundArea
---@param inner integer
---@param offset integer
---@param unsure? boolean
---@return Region, integer, integer, BoundArea, boolean?
local function shown(area, inner, offset, unsure)
  return area.memory, offset, math.min(area.size - inner, area.memory.size - offset), area, unsure
end

---@param area BoundArea a switched one
---@return boolean
local function bus_will_do(area)
  return host.game().bus ~= nil and (area.memory.is_rom or not (area.selected or area.closable))
end

---@param address integer
---@return boolean whether a read there goes the same way whatever is switched in
function map.is_steady(address)
  for _, area in ipairs(areas.all()) do
    if area.bank and areas.within(area, address) and not bus_will_do(area) then return false end
  end
  return true
end

---@param address integer
---@param reading? boolean the bus will do as well, wherever it is sure to show the memory itself
---@return Region? region
---@return integer? offset nil for memory that is switched off, if nothing tells its bank
---@return integer? length for which the same holds
---@return BoundArea? area
---@return boolean? unsure it may be another bank, with the same content
function map.behind(address, reading)
  local all, closed, closed_inner = areas.all(), nil, 0
  for index = 1, #all do
    local area = all[index]
    local inner, nth
    if address >= area.first then inner, nth = areas.within(area, address) end
    if inner and not area.bank then
      local offset = areas.offset(area, inner, nth)
      if offset then return shown(area, inner, offset) end
    elseif inner and reading and not closed and bus_will_do(area) then
      return nil, nil, area.size - inner
    elseif inner then
      local offset, unsure, is_closed = switched_offset(area, address, inner)
      if offset then return shown(area, inner, offset, unsure) end
      if is_closed then closed, closed_inner = area, inner end
    end
  end
  if not closed then return nil end
  if closed.memory.size > closed.size then return closed.memory, nil, closed.size - closed_inner, closed end
  return shown(closed, closed_inner, closed_inner % closed.memory.size)
end

---A part of a span of the bus that lies in one memory, or in none that has a region.
---@class Piece
---@field address integer
---@field length integer
---@field region? Region
---@field offset? integer
---@field unsure? boolean

---@param address integer
---@param length integer
---@param reading? boolean as for `map.behind`
---@return Piece[]
function map.pieces(address, length, reading)
  local pieces, stop, bus = {}, address + length, host.game().bus
  local page = bus and bus.size > 0x10000 and 0x100 or 0x80 -- No area begins between two of these.
  while address < stop do
    local region, offset, run, _, unsure = map.behind(address, reading)
    local size, last = math.min(run or page - address % page, stop - address), pieces[#pieces]
    if last and last.region == region and (not region or offset and last.offset and not unsure
      and last.offset + last.length == offset) then
      last.length = last.length + size
    else
      pieces[#pieces + 1] = { address = address, length = size, region = region, offset = offset, unsure = unsure }
    end
    address = address + size
  end
  return pieces
end

---Where an offset is on the bus: where it shows now, or else where it usually does.
---@param region Region
---@param offset integer
---@param seen? table remembers what is switched in, for a caller that asks often while the game stands
---@return integer? address
---@return integer? bank if the address alone may reach another
function map.address_of(region, offset, seen)
  local best, best_area, best_rank, choices = nil, nil, 0, {}
  areas.each_address(region, offset, function(address, area) choices[#choices + 1] = { address, area } end,
    true)
  for _, choice in ipairs(choices) do
    local address, area = choice[1], choice[2]
    local always = not area.bank or region.size <= area.size and not region.is_rom
    if always and not best then return address end
    local start, rank = address - offset % area.span, address % (area.bank or 1) == offset % (area.bank or 1)
    seen = seen or {}
    if choices[2] and seen[start] == nil then
      local mapped, at = map.behind(start)
      seen[start] = mapped and mapped.name == region.name and at or false
    end
    rank = seen[start] == offset - offset % area.span and 3 or rank and 2 or 1
    if rank > best_rank then best, best_area, best_rank = address, area, rank end
  end
  return best, best_area and best_area.bank and offset // best_area.bank + (best_area.first_bank or 0)
end

---@param address integer
---@param bank integer
---@param rom_bank? integer the size in which the ROM's banks are counted, if not the usual one
---@return Region? region nil if that address has no banks, or not that one
---@return integer? offset
---@return integer? stop where that bank ends, if it is a switched one
function map.in_bank(address, bank, rom_bank)
  for _, area in ipairs(areas.all()) do
    local memory, inner, nth = area.memory, areas.within(area, address)
    if inner and not area.bank then
      local offset = areas.offset(area, inner, nth)
      if offset and (bank == 0 or bank == offset // area.size) then return memory, offset end
    elseif inner then
      local unit, number = memory.is_rom and rom_bank or area.bank, bank - (area.first_bank or 0)
      local offset = math.max(number, area.lowest or number) * unit + address % math.min(unit, memory.size)
      if offset >= 0 and offset < memory.size then return memory, offset, (offset // unit + 1) * unit end
    end
  end
end

---@param address integer
---@return boolean it matters in which bank something there lies
function map.has_banks(address)
  local area = areas.at(address)
  return area ~= nil and (area.memory.is_rom or area.bank ~= nil and area.memory.size > area.size)
end

return map
