-- `mcp`: the last write to a place, found by running the tape again under a watch, newest part first.

local import = ...
local host = import("base.host")
local past = import("history.past")
local recorder = import("history.recorder")
local access = import("machine.access")
local capabilities = import("machine.capabilities")
local code = import("machine.code")
local map = import("machine.map")
local places = import("machine.places")
local targets = import("machine.targets")
local Accesses = import("mcp.code.accesses")
local TransferWatch = import("mcp.code.transfers")
local watching = import("mcp.code.watching")
local who = import("mcp.code.who")
local travel = import("mcp.history.travel")
local output = import("runtime.output")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local marks = import("values.marks")
local types = import("values.types")

---The newest write that a run has met: a touch of the game's, an event, or neither if only its effect was seen.
---@class Found
---@field frame integer
---@field touch? Touch
---@field event? {call?: integer, label?: string}
---@field nth? integer of the frame's touches
---@field late? boolean its effect has not shown yet
---@field old? string
---@field new? string

---@class Hunt
---@field place Place
---@field length integer
---@field number? NumberType
---@field watched "always"|"at a change"|false
---@field compared boolean it changes only by being written to
---@field addresses? integer[] where it shows, if nothing but a store there can change it
---@field present string
---@field clear_to integer no write has been seen from this frame on
---@field accesses? Accesses
---@field found? Found
---@field note? string
local Hunt = {}
Hunt.__index = Hunt

---@return string
function Hunt:read()
  return access.read(self.place, self.length)
end

---@param event Event
---@return boolean
function Hunt:is_hit_by(event)
  local place = self.place
  for _, piece in ipairs(event.pieces or {}) do
    local by_region = place.region and piece.region and piece.offset and place.region.name == piece.region.name
    local ours, theirs = by_region and place.offset or place.address, by_region and piece.offset or piece.address
    if (by_region or not place.region) and theirs and theirs < ours + self.length and ours < theirs + piece.length then
      return true
    end
  end
  return false
end

---@param plan Plan
---@return boolean
function Hunt:may_lie_in(plan)
  for _, event in ipairs(plan.events) do
    if self:is_hit_by(event) then return true end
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

-- Of a frame's writes, so many get their registers and callers while it is not known which is the last.
local FIRST_WRITES = 16

---Run a part of the tape.
---@param player Player
---@param plan Plan
---@param sought? Found by an earlier run; only its frame is watched then, for its registers and callers
---@return Found?
---@return string bytes at its end
function Hunt:run(player, plan, sought)
  local found, accesses, watch, main, seen
  local bytes, frame, count = "", plan.base.frame, 0
  local function look()
    local touch, now = accesses and (accesses.open or accesses.latest), self:read()
    if touch and touch ~= seen then
      seen, found = touch, { frame = frame, touch = touch, nth = count, late = now == bytes }
    elseif self.compared and now ~= bytes and not (found and found.late) then
      found = { frame = frame, old = bytes, new = now }
    elseif found then
      found.late = nil
    end
    bytes = now
  end
  local function pick()
    count = count + 1
    return sought ~= nil and frame == sought.frame and (count == sought.nth or not sought.nth and count <= FIRST_WRITES)
  end
  local function begin_frame()
    frame, count = timeline.frame(), 0
    if sought and frame > sought.frame then local _ <close> = watch end
    -- A frame may end in the middle of an instruction, so the watch begins one before.
    if accesses or not (sought and frame >= sought.frame - 1 or not sought and self.watched == "always") then return end
    accesses = Accesses.new("write", self.place, self.length, self.number)
    accesses.each, accesses.pick = sought ~= nil, pick
    watch, main = watching.start(accesses, self.place)
  end
  local _ <close> = tasks.defer(function() local _ <close> = watch end)
  player:play(plan, {
    start = function()
      bytes = self:read()
      begin_frame()
    end,
    frame = function()
      look()
      begin_frame()
    end,
    before = function(event)
      if not (event.act or event.pieces) then return end
      if accesses then accesses:close() end
      look()
    end,
    after = function(event)
      if not (event.act or event.pieces) then return end
      local now = self:read()
      if self:is_hit_by(event) or self.compared and now ~= bytes then
        found = { frame = frame, event = event, old = bytes, new = now }
      end
      bytes = now
    end,
  })
  if accesses then accesses:close() end
  look()
  if main and main.lapsed then error(main.lapsed, 0) end
  self.accesses = accesses
  return found, bytes
end

---@param player Player
---@param plan Plan
---@param found Found
---@return Found with its instruction, if that can be seen
function Hunt:look_closer(player, plan, found)
  if found.event or not self.watched or self.watched == "always" and not found.touch then return found end
  local closer = self:run(player, plan, found) or found
  local passed_over = closer.touch and not closer.touch.row.count and not found.nth
  return passed_over and self:look_closer(player, plan, closer) or closer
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
      local found, bytes = self:run(player, plan)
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
      self.found = found and self:look_closer(player, plan, found)
      if found then return position end
    end
    later, self.clear_to = plan.base, plan.base.frame
    if not later.parent then break end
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
    code.annotate({ hit }, self.accesses.instructions)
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
  self.present = self:read()
  if self.watched and region and host.adapter.written then
    local target, distance = targets.of(place, length)
    self.addresses = not TransferWatch.all("write", target, distance)[1] and target.addresses or nil
  end
  return self
end

---@param where any
---@param extent? string|integer a type, or the length of a range
---@return table|false hit
---@return string? note
return function(where, extent)
  capabilities.require("rewind")
  travel.require_leave("last_write")
  local home = recorder.mark(true, true) or error("no state can be saved here, so there would be no way back", 0)
  local hunt, task, oldest = prepare(where, extent), tasks.current, nil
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
