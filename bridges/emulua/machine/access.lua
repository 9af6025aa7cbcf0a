-- Reading and writing places. A read gives what the CPU would get with every memory switched on, and a write
-- takes effect or raises.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local areas = import("machine.areas")
local map = import("machine.map")
local places = import("machine.places")
local raw = import("machine.raw")
local writes = import("machine.writes")

interrupts.allow()

local access = {}

---@param address integer
---@return Region
local function bus_at(address)
  if host.game().bus then return host.game().bus end
  local area = areas.at(address) or {}
  local problem = area.bank and 'this core does not tell which bank is at 0x%X; name one, as in "01:%04X"'
    or area.io and "0x%X is a hardware register, and this core shows none"
    or "this core shows no CPU bus at 0x%X; name a region from mcp.regions()"
  error(problem:format(address, address), 0)
end

---Memory is reached through its region, because the bus hides it at times.
---@param address integer
---@param region? Region
---@param offset? integer
---@param unsure? boolean
---@return Region
---@return integer offset
local function route(address, region, offset, unsure)
  if region and not offset then
    error(('the game has switched %s off, and this core does not tell its bank; name one, as in "00:%04X"')
      :format(region.name, address), 0)
  end
  local bus = host.game().bus -- For ROM, it also shows a boot ROM or a cheat that lies over it.
  if region and offset and not (unsure or region.is_io or region.is_rom and bus and not bus.partial) then
    return region, offset
  end
  return bus_at(address), address
end

local PAGE, MOST_PAGES = 0x80, 8192

---The routes of pages of the bus, for the game that they were worked out in.
---@type table<integer, {region: Region, offset: integer, length: integer}|false>, Game?, integer
local pages, pages_of, page_count = {}, nil, 0

---@param start integer
---@return {region: Region, offset: integer, length: integer}|false
local function plan_page(start)
  if not map.is_steady(start) then return false end
  local region, offset, length = map.behind(start, true)
  if not (length and (region and not region.is_io or host.game().bus)) then return false end
  region, offset = route(start, region, offset)
  return { region = region, offset = offset, length = math.min(length, PAGE) }
end

---The short way to a plain number's bytes, for snippets that go through memory in a loop.
---@param address any
---@param length integer
---@param region_name any
---@return Region? region nil if it takes a place
---@return integer offset
function access.direct(address, length, region_name)
  local game = host.loaded
  if math.type(address) ~= "integer" or address < 0 or not game then return nil, 0 end
  if region_name ~= nil then
    local region = game.regions[region_name]
    return region and address <= region.size - length and region or nil, address
  end
  if pages_of ~= game or page_count > MOST_PAGES then pages, pages_of, page_count = {}, game, 0 end
  local inner = address % PAGE
  local page = pages[address - inner]
  if page == nil then
    page = plan_page(address - inner)
    pages[address - inner], page_count = page, page_count + 1
  end
  if page and inner + length <= page.length then return page.region, page.offset + inner end
  return nil, 0
end

---@param place Place
---@param length integer
---@return string
function access.read(place, length)
  if place.region then return raw.read(place.region, place.offset, length) end
  local region, offset, run, _, unsure = map.behind(place.address, true)
  if length <= (run or 1) then
    region, offset = route(place.address, region, offset, unsure)
    return raw.read(region, offset, length)
  end
  local parts = {}
  for index, piece in ipairs(map.pieces(place.address, length, true)) do
    region, offset = route(piece.address, piece.region, piece.offset, piece.unsure)
    parts[index] = raw.read(region, offset, piece.length)
  end
  return table.concat(parts)
end

local CHECKED_BYTES = 256

---Video memory may be locked, and a core may keep any but work RAM from scripts.
---@param region Region
---@param offset integer
---@param data string
local function put_and_check(region, offset, data)
  if region.is_work or region.is_rom then return writes.put(region, offset, data) end
  local wanted = data:sub(1, CHECKED_BYTES)
  local before = raw.read(region, offset, #wanted)
  writes.put(region, offset, data)
  if before ~= wanted and raw.read(region, offset, #wanted) == before then
    error(("the write had no effect: 0x%X on %s reads as before in %s"):format(offset, region.name or "the bus",
      host.adapter.name), 0)
  end
end

---@param place Place
local function refuse_rom(place)
  error(("%s is in ROM: change it with mcp.patch"):format(places.describe(place)), 0)
end

---@param piece Piece of hardware registers
local function check_registers(piece)
  local bus = host.game().bus
  if bus and bus.io_writes == "ignored" then
    error(("0x%X is a hardware register, and %s lets no script write those on this system; mGBA and some of"
      .. " BizHawk's cores do"):format(piece.address, host.adapter.name), 0)
  end
  local first = map.address_of(piece.region, piece.offset) or piece.address
  for _, span in ipairs(host.game().console.read_only or {}) do
    if first <= span[2] and first + piece.length > span[1] then
      error(("0x%X is no register that can be written"):format(math.max(first, span[1])), 0)
    end
  end
end

---@param place Place
---@param data string
function access.write(place, data)
  if place.region then
    if place.region.name == "rom" then refuse_rom(place) end
    return put_and_check(place.region, place.offset, data)
  end
  local pieces = map.pieces(place.address, #data)
  for _, piece in ipairs(pieces) do
    local region = piece.region or {}
    if region.is_rom then refuse_rom({ address = piece.address }) end -- That would be meant for the mapper.
    if region.is_io then check_registers(piece) end
    route(piece.address, piece.region, piece.offset, piece.unsure)
  end
  for _, piece in ipairs(pieces) do
    local start = piece.address - place.address
    local region, offset = route(piece.address, piece.region, piece.offset, piece.unsure)
    local unreadable = piece.region and piece.region.is_io and region.io_writes == "work";
    (unreadable and writes.put or put_and_check)(region, offset, data:sub(start + 1, start + piece.length))
  end
end

return access
