-- What a watched place holds before and after an access, whenever the emulator's hooks come.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local access = import("machine.access")
local places = import("machine.places")
local timeline = import("runtime.timeline")
local types = import("values.types")

interrupts.allow()

---Offsets count from the place.
---@class Values
---@field in_memory boolean it reads back what was written; registers and ROM do not
---@field early? boolean the hook in progress comes before the access
---@field private reading boolean
---@field private place Place
---@field private length integer
---@field private number? NumberType
---@field private known string the range as it was last read whole
---@field private since table<integer, integer> bytes that have been written since
---@field private moved table<integer, integer|false> bytes of the instruction that is under way
---@field private edits integer
---@field private frames integer
local Values = {}
Values.__index = Values

-- A longer range is not read again for each frame, so it may miss what a DMA has written.
local SHORT = 256

---@param kind "read"|"write"
---@param place Place
---@param length integer
---@param number? NumberType
---@return Values
function Values.new(kind, place, length, number)
  local region = places.behind(place)
  local self = setmetatable({ reading = kind == "read", place = place, length = length, number = number, moved = {},
    in_memory = region ~= nil and (kind == "read" or not region.is_rom) or not host.game().console.id }, Values)
  self:keep_up()
  return self
end

---Look again, if anything but an instruction may have changed the range.
function Values:keep_up()
  if timeline.edits == self.edits and (timeline.frames == self.frames or self.length > SHORT) then return end
  self.known = self.in_memory and not self.reading and access.read(self.place, self.length) or ""
  self.since, self.edits, self.frames = {}, timeline.edits, timeline.frames
end

---@private
---@param at integer
---@param size integer
---@param changed table<integer, integer|false>
---@param bytes? string for what that lacks
---@return integer?
function Values:number_at(at, size, changed, bytes)
  local list = {}
  for index = 1, size do
    list[index] = changed[at + index - 1] or bytes and bytes:byte(index)
    if not list[index] then return nil end
  end
  local data = string.char(table.unpack(list))
  if self.number then return types.decode(self.number, data) end
  return (string.unpack(host.game().console.cpu.order .. "I" .. size, data))
end

---@private
---@param at integer
---@param size integer
---@return string
function Values:read(at, size)
  return access.read(places.shift(self.place, at), size)
end

---@param at integer
---@param size integer
---@return integer?
function Values:before(at, size)
  if not self.in_memory then return nil end
  if self.early then return self:number_at(at, size, {}, self:read(at, size)) end
  return self:number_at(at, size, self.since, self.known:sub(at + 1, at + size))
end

---@param distance integer
---@param width integer
---@param value? integer
function Values:moving(distance, width, value)
  for byte = math.max(-distance, 0), math.min(width, self.length - distance) - 1 do
    self.moved[distance + byte] = value ~= nil and value >> 8 * byte & 0xFF
  end
end

---What it will be once an access that is about to be made is over.
---@param at integer
---@param size integer
---@param distance integer
---@param width integer
---@param value integer
---@param again? boolean the access goes on from the last
---@return integer?
function Values:with(at, size, distance, width, value, again)
  if self.reading and self.in_memory then return self:number_at(at, size, {}, self:read(at, size)) end
  if not again then self.moved = {} end
  self:moving(distance, width, value)
  local whole = distance <= at and distance + width >= at + size
  return self:number_at(at, size, self.moved, self.in_memory and not whole and self:read(at, size) or nil)
end

---What it is once the instruction is over.
---@param at integer
---@param size integer
---@return integer?
function Values:after(at, size)
  local moved = self.moved
  self.moved = {}
  if not self.in_memory then return self:number_at(at, size, moved, self.reading and self:read(at, size) or nil) end
  local bytes = self:read(at, size)
  for offset in pairs(self.reading and {} or moved) do
    self.since[offset] = offset >= at and bytes:byte(offset - at + 1) or self:read(offset, 1):byte()
  end
  return self:number_at(at, size, {}, bytes)
end

return Values
