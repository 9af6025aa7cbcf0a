-- The loaded game's areas: which can show an address or an offset, whatever is switched in just now.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local raw = import("machine.raw")
local tasks = import("runtime.tasks")

interrupts.allow()

---A console's area, with the region that it shows in this game.
---@class BoundArea: Area
---@field memory Region
---@field count integer
---@field stride integer
---@field span integer what it shows before that repeats

local areas = {}

---@type Game?, BoundArea[], Probe
local bound_for, bound, probe = nil, {}, nil

---@param game Game
---@return Probe
local function make_probe(game)
  local sizes, rom, bus = {}, game.regions.rom, game.bus
  for name, region in pairs(game.regions) do sizes[name] = region.size end
  return {
    sizes = sizes,
    rom = function(offset) return rom and offset < rom.size and raw.read(rom, offset, 1):byte() or nil end,
    peek = function(address) return bus and raw.read(bus, address, 1):byte() end,
    bank = function(name) return host.adapter.bank and tasks.on_host(host.adapter.bank, name) end,
  }
end

---@return BoundArea[]
function areas.all()
  local game = host.loaded
  if game == bound_for and game then return bound end
  local asked, list = make_probe(host.game()), {}
  for _, area in ipairs(host.game().console.areas(asked)) do
    ---@cast area BoundArea
    area.memory = area.io and { name = area.name or ("io " .. area.first), size = area.io, is_io = true }
      or host.game().regions[area.region]
    if area.memory and area.size > 0 then
      area.count, area.stride = area.count or 1, area.stride or area.size
      area.span, list[#list + 1] = math.min(area.size, area.memory.size), area
    end
  end
  bound_for, bound, probe = game, list, asked
  return bound
end

---@return Probe
function areas.probe()
  areas.all()
  return probe
end

---@param area BoundArea
---@param address integer
---@return integer? inner how far into the area it lies, if it does
---@return integer nth which recurrence of the area that is
function areas.within(area, address)
  local distance = address - area.first
  local nth, inner = distance // area.stride, distance % area.stride
  return distance >= 0 and nth < area.count and inner < area.size and inner or nil, nth
end

---@param address integer
---@return BoundArea? the first that covers it
function areas.at(address)
  for _, area in ipairs(areas.all()) do
    if areas.within(area, address) then return area end
  end
end

---Only a size that is a power of two repeats in a way that all boards share.
---@param region Region
---@param offset integer
---@return integer?
function areas.wrap(region, offset)
  local size = region.size
  return offset < size and offset or size & size - 1 == 0 and offset & size - 1 or nil
end

---@param area BoundArea a fixed one
---@param inner integer
---@param nth integer
---@return integer?
function areas.offset(area, inner, nth)
  return areas.wrap(area.memory, (area.offset or 0) + nth * (area.step or 0) + inner)
end

---The size of the pieces that a switched area shows; the area itself may be cut short.
---@param area BoundArea
---@return integer
function areas.piece(area)
  return area.size & area.size - 1 == 0 and area.span or area.bank
end

-- Of the many repeats of a small memory, code uses the first, the next and the last.
local MOST_REPEATS = 4
-- No console switches more places than this one by one; further ones are mirrors.
local MOST_SLOTS = 8

---@param area BoundArea
---@param nth integer
---@param offset integer
---@param found fun(address: integer, area: BoundArea)
local function each_inner(area, nth, offset, found)
  local start, size = area.first + nth * area.stride, area.memory.size
  local inner = offset - (area.offset or 0) - nth * (area.step or 0)
  local repeats = size & size - 1 == 0
  if area.bank then
    inner = offset // area.bank >= (area.lowest or 0) and offset % areas.piece(area) or -1
  elseif repeats then
    inner = inner % size
  end
  local last = inner >= 0 and inner < area.size and (repeats and (area.size - 1 - inner) // size or 0) or -1
  for again = 0, math.min(last, last < MOST_REPEATS and last or 1) do found(start + inner + again * size, area) end
  if last >= MOST_REPEATS then found(start + inner + last * size, area) end
end

---Each address at which an offset shows, or can be made to; the usual one first.
---@param region Region
---@param offset integer
---@param found fun(address: integer, area: BoundArea)
---@param few? boolean only the likely ones, and no mirrors
function areas.each_address(region, offset, found, few)
  for _, area in ipairs(areas.all()) do
    local first, last = 0, area.memory.name == region.name and area.count - 1 or -1
    if few and area.bank and area.step then
      first, last = offset // area.step, math.min(last, offset // area.step)
    elseif few and not area.step then
      last = math.min(last, area.bank and MOST_SLOTS - 1 or 0)
    end
    for nth = first, last do each_inner(area, nth, offset, found) end
  end
end

return areas
