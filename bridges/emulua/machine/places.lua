-- Places: the one type behind every address that a snippet gives or gets.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local limits = import("base.limits")
local battery = import("machine.battery")
local map = import("machine.map")
local symbols = import("machine.symbols")
local lines = import("machine.symbols.lines")
local check = import("values.check")

interrupts.allow()

---With a region, it means those bytes whichever bank is switched in. Without, it means whatever the bus shows.
---@class Place
---@field address? integer
---@field region? Region
---@field offset? integer
---@field stop? integer the offset at which the bank that it names ends
---@field mode? string of the CPU, if the place is an instruction that has been seen to run

local places = {}

---What results mean as places, where their fields do not say it all.
---@type table<table, Place>
local meanings = setmetatable({}, { __mode = "k" })

---@generic T: table
---@param hit T
---@param place Place
---@return T hit
function places.attach(hit, place)
  meanings[hit] = place
  return hit
end

---@param name any the console's name for it, or the emulator's
---@return Region
function places.region(name)
  local known = host.game().regions[name] or host.game().memories[name]
  if known then return known end
  battery.look() -- The game may just have shown its save memory.
  return check.choice(name, "region", host.game().regions)
end

---@param place Place
---@param distance integer
---@return Place
function places.shift(place, distance)
  return { address = place.address and place.address + distance, region = place.region,
    offset = place.region and place.offset + distance, stop = place.stop }
end

---A place as a snippet would write it: a number if that alone always reaches it.
---@param place Place
---@param seen? table as for `map.address_of`
---@return integer|string
function places.written(place, seen)
  if not place.region then return place.address end
  local address, bank = map.address_of(place.region, place.offset, seen)
  if address and not bank then return address end
  local region, offset
  if address and not host.game().console.long_addresses then region, offset = map.in_bank(address, bank) end
  if region and region.name == place.region.name and offset == place.offset then
    return ("%02X:%04X"):format(bank, address)
  end
  return ("%s:0x%X"):format(place.region.name, place.offset)
end

---@param place Place
---@param seen? table as for `map.address_of`
---@return string
function places.describe(place, seen)
  local written = places.written(place, seen)
  return type(written) == "string" and written or ("0x%X"):format(written)
end

---@param name string
---@return Place?
local function named(name)
  local found = symbols.named(name)
  if not (found and found[2]) then return found and found[1] end
  local choices = {}
  for index, place in ipairs(found) do choices[index] = places.describe(place) end
  error(("%s is the name of several places, such as %s; say which"):format(check.show(name),
    table.concat(choices, " and ")), 0)
end

---@param digits? string
---@return integer? number nil unless it is clear in which base it is written
local function number_in(digits)
  local hex = digits and (digits:match("^0[xX](%x+)$") or digits:match("^%$(%x+)$") or digits:match("^0*(%d)$"))
  return hex and #hex <= 8 and tonumber(hex, 16) or nil
end

---@param bank integer
---@param address integer
---@return Place
local function in_bank(bank, address)
  if host.game().console.long_addresses and address <= 0xFFFF then return { address = bank << 16 | address } end
  local region, offset, stop = map.in_bank(address, bank)
  if not region and bank > 0 then error(("this game has no bank 0x%02X at 0x%04X"):format(bank, address), 0) end
  return { address = address, region = region and not region.is_io and region or nil, offset = offset, stop = stop }
end

local LONGEST_TEXT = 500

---@param written string
---@return Place
local function parse(written)
  local place = named(written)
  if place then return place end
  local short = #written <= LONGEST_TEXT and written:match("^%s*(.-)%s*$") or ""
  local base, sign, distance = short:match("^(.*%S)%s*([+-])%s*(%$?%w+)$")
  distance = distance and (number_in(distance) or math.tointeger(tonumber(distance)))
  if distance then return places.shift(parse(base), sign == "+" and distance or -distance) end
  local left, right = short:match("^(.*%S)%s*:%s*(%$?%w+)$")
  local bank = left and (number_in(left) or number_in("$" .. left))
  local address = right and (number_in(right) or number_in("$" .. right))
  if bank and address then return in_bank(bank, address) end
  local line = left and not (host.game().regions[left] or host.game().memories[left]) and right:match("^%d+$")
  line = line and math.tointeger(tonumber(line))
  place = line and lines.place(left, line)
  if place then return place end
  if line and left:find("%.%a%w*$") then error(lines.lack(left), 0) end
  if address then
    return { region = places.region(left), offset = number_in(right)
      or error(('write that offset with its base, as in "%s:0x%s"%s'):format(left, right, right:find("^%d+$")
        and #right < 10 and (', or "%s:0x%X" if it is decimal'):format(left, right) or ""), 0) }
  end
  return named(short) or number_in(short) and { address = number_in(short) }
    or error(("unknown symbol %s; %s"):format(check.show(written), symbols.any_loaded()
      and "mcp.symbols() lists those loaded"
      or 'write a place as 0xC0A2, "09:7450" or "rom:0x8009", or load mcp.symbols(file)'), 0)
end

---@param hit table
---@return Place
local function of_hit(hit)
  local address = hit.pc or hit.address
  local region, offset = hit.region or "rom", hit.rom_offset or hit.offset
  if address ~= nil then address = check.integer(address, "a hit's address", 0) end
  if offset then return { address = address, region = places.region(region), offset = offset } end
  if hit.bank and address then return in_bank(check.integer(hit.bank, "a hit's bank", 0), address) end
  return address and { address = address } or error(("%s is no place%s"):format(check.show(hit),
    type(hit[1]) == "table" and "; for the first of a list of hits, add [1]" or ""), 0)
end

---The memory that a place means just now.
---@param place Place
---@return Region? region nil if the bus shows none there
---@return integer? offset
function places.behind(place)
  if place.region then return place.region, place.offset end
  local region, offset = map.behind(place.address)
  if region and offset and not region.is_io then return region, offset end
end

---@param value any an address, a symbol, "bank:address", "region:offset", "file:line", or a hit
---@param length integer it is checked that so many bytes follow
---@param region_name? any makes a number an offset
---@return Place
function places.of(value, length, region_name)
  local game, kind, wanted = host.game(), type(value), region_name ~= nil and places.region(region_name) or nil
  local place = kind == "string" and parse(value) or kind == "table" and (meanings[value] or of_hit(value))
  if not place then
    value = check.integer(value, "the address", 0)
    place = wanted and { region = wanted, offset = value } or { address = value }
  elseif wanted then
    local region, offset = places.behind(place)
    if not region or region.name ~= wanted.name then
      error(("%s is not in %s"):format(places.describe(place), wanted.name), 0)
    end
    place = { address = place.address, region = region, offset = offset, mode = place.mode }
  end
  local order = place.region and place.region.name == "rom" and game.console.file_order
  local following = order and game.regions[order[2]]
  if following and following.is_rom and math.type(place.offset) == "integer" and place.offset >= place.region.size then
    place = { region = following, offset = place.offset - place.region.size } -- As in the file.
  end
  local mask, space = game.console.address_mask, place.region or game.bus or { size = game.bus_size }
  if mask and not place.region and place.address <= 0xFFFFFFFF then
    place = { address = place.address & mask, mode = place.mode }
  end
  local start, size = place.region and place.offset or place.address, space.size or (1 << 32)
  if math.type(start) ~= "integer" or start < 0 or length > limits.read_bytes or start > size - length then
    error(("0x%X%s is out of range: %s runs from 0 to 0x%X"):format(check.integer(start, "the address", 0),
      length > 1 and (" + %d bytes"):format(length) or "", space.name or "the bus", size - 1), 0)
  elseif place.stop and start + length > place.stop then
    error(('%d bytes from there run past the end of that bank; "%s:0x%X" goes on into the next')
      :format(length, space.name, start), 0)
  end
  return place
end

local ENOUGH_ROOM = 0x10000

---@param place Place
---@return integer bytes from it to the end of its bank, its region or the bus, or of what is shown of that
function places.room(place)
  local space = place.region or host.game().bus
  if not space then
    local shown = 0
    repeat
      local region, offset, length = map.behind(place.address + shown)
      if not (region and offset) or region.is_io then break end
      shown = shown + length
    until shown >= ENOUGH_ROOM
    return math.max(shown, 1)
  end
  return (place.stop or space.size) - (place.region and place.offset or place.address)
end

---@param place Place
---@return string? advice if the bus shows nothing that is known there, as when an offset is given for an address
function places.doubt(place)
  local rom = host.game().regions.rom
  if place.region or not host.game().console.id or map.behind(place.address) then return nil end
  return ("no RAM or ROM is at 0x%X on the bus"):format(place.address) .. (rom and place.address < rom.size
    and ('; for that offset, write "rom:0x%X"'):format(place.address) or "")
end

---@param place Place
---@return integer
function places.address(place)
  return place.address or map.address_of(place.region, place.offset)
    or error(("%s is not on the CPU's bus"):format(places.describe(place)), 0)
end

---The fields by which a hit in a region says where it is.
---@param region Region
---@param offset integer
---@param seen table as for `map.address_of`
---@return {address?: integer, bank?: integer, region?: string, offset?: integer, value?: integer}
function places.hit(region, offset, seen)
  local hit = {}
  hit.address, hit.bank = map.address_of(region, offset, seen)
  if hit.bank or not hit.address then hit.region, hit.offset = region.name, offset end
  return places.attach(hit, { region = region, offset = offset, address = hit.address })
end

return places
