-- `mcp`: the last write to a place, found by running the tape again under a watch, newest part first.

local import = ...
local host = import("base.host")
local past = import("history.past")
local captures = import("history.captures")
local access = import("machine.access")
local capabilities = import("machine.capabilities")
local code = import("machine.code")
local map = import("machine.map")
local places = import("machine.places")
local targets = import("machine.targets")
local TransferWatch = import("mcp.code.transfers")
local who = import("mcp.code.who")
local Run = import("mcp.history.run")
local travel = import("mcp.history.travel")
local output = import("runtime.output")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local marks = import("values.marks")
local types = import("values.types")

---@class Hunt: Quarry
---@field watched "always"|"at a change"|false
---@field addresses? integer[] where it shows, if nothing but a store there can change it
---@field present string
---@field clear_to integer no write has been seen from this frame on
---@field horizon? integer it looks no further back than this frame's part
---@field found? Found
---@field note? string
local Hunt = {}
Hunt.__index = Hunt

---@param plan Plan
---@return boolean
function Hunt:may_lie_in(plan)
  for _, event in ipairs(plan.events) do
    if Run.is_hit_by(self, event) then return true end
  end
  for _, segment in ipairs(plan.segments) do
    local written = self.addresses and segment.written
    if not written then return true end
    for _, first in ipairs(self.addresses) do
      for address = first, first + self.length - 1 do
        if written:byte((address & 0xFFFF) // 8 + 1) >> address % 8 & 1 == 1 then return true end
      end
    end
  end
  return false
end

---@param player Player
---@param plan Plan
---@param frame integer
---@param nth? integer
---@return Found? the frame's last touch, with its registers and callers
function Hunt:look_at(player, plan, frame, nth)
  local found = Run.make(self, player, plan, { from = frame, only = true, nth = nth }).found
  if not (found and found.touch and found.frame == frame) then return nil end
  return (found.touch.row.count or nth) and found or self:look_at(player, plan, frame, found.nth)
end

---Telling which instruction made an access is slow on most emulators, so that is done for as few frames as can be.
---@param player Player
---@param plan Plan
---@param first Run
---@return Found?
function Hunt:look_closer(player, plan, first)
  local found = first.found
  if not found or found.event or not self.watched then return found end
  local touched = self:look_at(player, plan, found.frame)
  if touched or found.new then return touched or found end
  -- The sign was of another place.
  found = Run.make(self, player, plan, { from = first.changed_at or plan.base.frame }).found
  return found and found.touch and self:look_at(player, plan, found.frame, found.nth) or found
end

---@param gap Gap
---@param frame integer
---@return string
local function jump_in_words(gap, frame)
  local what = gap.jump == "load" and "loaded a state" or "reset the console"
  return ("%s %s at frame %d"):format(gap.call and "call #" .. gap.call or "the person", what, frame)
end

---The place is not as it is now at the end of a part of the tape, though no later part has a write.
---@param position Position that end
---@param bytes string
---@param later Segment that begins after it
function Hunt:blame_gap(position, bytes, later)
  local gap = later.gap
  if gap and (gap.free or not gap.call) then
    self.note = ("it changed between frames %d and %d, which snippets did not run; mcp.hold() keeps the game from"
      .. " running between calls"):format(position.frame, later.frame)
  else
    self.found = { frame = position.frame, event = gap, old = bytes, new = self.present }
  end
end

---@param player Player
---@param home Position
---@return Position? oldest that it has looked at
function Hunt:search(player, home)
  ---@type Position, Segment?
  local position, later = home, nil
  for plan in function() return past.plan(position) end do
    local gap = later and later.gap
    if gap or self:may_lie_in(plan) then
      local first = Run.make(self, player, plan, { rough = self.watched == "always" })
      local bytes = first.bytes
      if self.compared and bytes ~= self.present then
        if not later then player.diverged() end
        if gap or not self.addresses then
          self:blame_gap(position, bytes, later --[[@as Segment]])
          return position
        end
        self.addresses = nil -- Something that is no store has changed it, in a part that was passed over.
        return self:search(player, home)
      elseif later and gap and later.frame > position.frame then
        self.note = ("frames %d to %d were not recorded, and left it as it was"):format(position.frame, later.frame)
      end
      self.found = self:look_closer(player, plan, first)
      if self.found then return position end
    end
    later, self.clear_to = plan.base, plan.base.frame
    if not later.parent or self.horizon and later.frame <= self.horizon then break end
    position = later.parent
    if later.gap and later.gap.jump then
      self.note = "no write since " .. jump_in_words(later.gap, later.frame)
      return position
    end
  end
  self.note = ("no write since frame %d, where the history begins"):format(self.clear_to)
  return position
end

---@param bytes? string
---@return integer|string|nil
function Hunt:value_of(bytes)
  if not (bytes and self.number) then return bytes and #bytes <= 16 and marks.as_binary(bytes) or nil end
  return types.decode(self.number, bytes)
end

---@return table hit
function Hunt:result()
  local found = self.found --[[@as Found]]
  local touch, event = found.touch, found.event or {}
  local hit = touch and touch.row or { call = event.call, description = event.label }
  if touch then
    code.annotate({ hit }, found.instructions)
    hit.count, hit.first, hit.last = nil, nil, nil
    hit.address, hit.source, hit.old, hit.value = touch.address, touch.source, touch.old, touch.new
  else
    hit.old, hit.value = self:value_of(found.old), self:value_of(found.new)
    self.note = self.note or self.watched and not found.event and "no instruction was seen to write it" or nil
  end
  hit.frame, hit.new = found.frame, hit.value
  return hit
end

---@param where any
---@param extent? string|integer
---@return Hunt
local function prepare(where, extent)
  local place, length, number = who.extent_of(where, extent)
  local region, offset = places.behind(place)
  -- A number means the bank that is there now.
  if region and not place.region and not region.is_rom and not map.pieces(place.address, length)[2] then
    place = { address = place.address, region = region, offset = offset }
  end
  local on_bus = not place.region or place.address or map.address_of(place.region, place.offset)
  local watched = capabilities.has("watch") and on_bus ~= nil
    and (host.adapter.steps_to_watch and "at a change" or "always")
  local self = setmetatable({ place = place, length = length, number = number, clear_to = timeline.frame(),
    watched = watched, compared = watched ~= "always" or region ~= nil }, Hunt)
  self.present = access.read(place, length)
  if self.watched and region and host.adapter.written then
    local target, distance = targets.of(place, length)
    self.addresses = not TransferWatch.all("write", target, distance)[1] and target.addresses or nil
  end
  return self
end

---@param where any
---@param extent? string|integer a type, or the length of a range
---@param frames? integer to look back at most, roughly
---@return table|false hit
---@return string? note
return function(where, extent, frames)
  capabilities.require("rewind")
  travel.require_leave("last_write")
  local home = captures.mark(true, true) or error("no state can be saved here, so there would be no way back", 0)
  local hunt, task, oldest = prepare(where, extent), tasks.current, nil
  hunt.horizon = frames and timeline.frame() - frames
  local unfinished <close> = tasks.defer(function()
    if not task.stop then return end
    output.write(("so far, no write since frame %d"):format(hunt.clear_to), task.origin.label, true)
  end)
  travel.make(home, function(player) oldest = hunt:search(player, home) end)
  unfinished.fn = nil
  travel.looked_at(oldest)
  local hit = hunt.found and hunt:result() or false
  if hunt.watched == "at a change" and not (hunt.found or {}).event then
    output.notice("a write that changed nothing is unseen here; an emulator that emulua launches sees it")
  end
  if hunt.note then return hit, hunt.note end
  return hit
end
