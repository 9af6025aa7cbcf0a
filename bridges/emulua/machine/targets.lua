-- What a watch of a place must cover: its mirrors, and its bank alone if it names one.

local import = ...
local host = import("base.host")
local areas = import("machine.areas")
local map = import("machine.map")
local places = import("machine.places")

local targets = {}

---@param number integer
---@return integer the largest power of two that divides it
local function lowest_bit(number)
  return number & -number
end

---@param place Place
---@param length integer
---@return Target target
---@return fun(address: integer): integer? distance how far an address that is used just now lies past the place
function targets.of(place, length)
  local first, region, offset = places.address(place), place.region, place.offset
  local behind, behind_offset, _, area = map.behind(first)
  local any_bank = not region and (not area or area.bank ~= nil)
  if length > 1 and area then
    local last, last_offset, _, last_area = map.behind(first + length - 1)
    local straight = last == behind and last_offset == (behind_offset or 0) + length - 1
    any_bank = any_bank or not region and (not straight or last_area.bank ~= nil)
    if region and not straight and area.bank and first % area.bank + length > area.bank then
      error(("those %d bytes lie in more than one bank; watch one bank at a time"):format(length), 0)
    end
  end
  if not region then region, offset = behind, behind_offset end
  local mask = host.game().console.address_mask or 0xFFFFFFFF
  local addresses, period = { first }, mask + 1
  local function add(address, other)
    local mirror = not any_bank or other.selected ~= nil and area ~= nil and other.selected == area.selected
    if address ~= first and mirror then
      addresses[#addresses + 1], period = address, math.min(period, lowest_bit(address - first))
    end
  end
  if region and offset then areas.each_address(region, offset, add) end

  local function distance(address)
    address = address & mask
    if any_bank then
      for _, start in ipairs(addresses) do
        if math.abs(address - start) < 0x100 + length then return address - start end
      end
      return nil
    end
    local used, at, _, shown_in, unsure = map.behind(address)
    if not (used and at and used.name == region.name) then return nil end
    -- Banks with the same content cannot be told apart.
    return unsure and at % shown_in.span - offset % shown_in.span or at - offset
  end
  return { addresses = addresses, length = length, period = period, region = not any_bank and region or nil,
    offset = offset }, distance
end

return targets
