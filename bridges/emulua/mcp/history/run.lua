-- Runs one part of the tape again, and notes the newest write to a place that it meets.

local import = ...
local access = import("machine.access")
local Accesses = import("mcp.code.accesses")
local watching = import("mcp.code.watching")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")

---A touch of the game's, an event, or neither if only its effect or a sign of it was seen.
---@class Found
---@field frame integer
---@field touch? Touch
---@field instructions? table<table, Instruction> by row, for that
---@field nth? integer of the frame's touches
---@field event? {call?: integer, label?: string}
---@field old? string with `new`, unless there was only a sign
---@field new? string
---@field late? boolean its effect has not shown yet

---What to look for.
---@class Quarry
---@field place Place
---@field length integer
---@field number? NumberType
---@field compared boolean it changes only by being written to

---How closely to look. With none of these, memory is only compared.
---@class Lens
---@field rough? boolean note any sign of a write
---@field from? integer watch from this frame on
---@field only? boolean and no other, taking registers and callers
---@field nth? integer of just this touch

---@class Run
---@field found? Found
---@field changed_at? integer the last frame in which the value changed
---@field bytes string what the place holds
---@field quarry Quarry
---@field lens Lens
---@field frame integer
---@field count integer touches in this frame
---@field signed? boolean
---@field seen? Touch
---@field accesses? Accesses
---@field watch? table
---@field main? {lapsed?: string}
local Run = {}
Run.__index = Run

-- Of a frame's writes, so many get their registers and callers while it is not known which is the last.
local FIRST_WRITES = 32

---@param quarry Quarry
---@param event Event
---@return boolean
function Run.is_hit_by(quarry, event)
  local place = quarry.place
  for _, piece in ipairs(event.pieces or {}) do
    local by_region = place.region and piece.region and piece.offset and place.region.name == piece.region.name
    local ours, theirs = by_region and place.offset or place.address, by_region and piece.offset or piece.address
    local comparable = (by_region or not place.region) and theirs
    if comparable and theirs < ours + quarry.length and ours < theirs + piece.length then return true end
  end
  return false
end

---@return string now
---@return boolean changed
function Run:read()
  local now = access.read(self.quarry.place, self.quarry.length)
  local changed = self.quarry.compared and now ~= self.bytes
  self.changed_at = changed and self.frame or self.changed_at
  return now, changed
end

---Note what the game has done since the last look.
function Run:look()
  local accesses, found, now, changed = self.accesses, self.found, self:read()
  local touch = accesses and (accesses.open or accesses.latest)
  if self.lens.only and self.frame > self.lens.from then return end
  if accesses and touch and touch ~= self.seen then
    self.seen, self.found = touch, { frame = self.frame, touch = touch, instructions = accesses.instructions,
      nth = self.count, late = not changed }
  elseif self.signed and not changed then
    self.found = { frame = self.frame, late = true }
  elseif changed and not (found and found.late and not self.signed and (found.touch or self.lens.rough)) then
    self.found = { frame = self.frame, old = self.bytes, new = now }
  elseif found then
    found.late = nil -- A frame may end between the hook and the write.
  end
  self.bytes, self.signed = now, nil
end

function Run:begin_frame()
  local lens, quarry = self.lens, self.quarry
  self.frame, self.count = timeline.frame(), 0
  if self.watch then return end
  if lens.rough then
    self.watch = watching.roughly(quarry.place, quarry.length, function() self.signed = true end)
  elseif lens.from and self.frame >= lens.from - 1 then -- A frame may begin in the middle of an instruction.
    self.accesses = Accesses.new("write", quarry.place, quarry.length, quarry.number)
    self.accesses.each = lens.only
    function self.accesses.pick()
      self.count = self.count + 1
      return lens.only and self.frame == lens.from and (self.count == lens.nth or not lens.nth
        and self.count <= FIRST_WRITES) or false
    end
    self.watch, self.main = watching.start(self.accesses, quarry.place)
  end
end

function Run:settle()
  if self.accesses then self.accesses:close() end
  self:look()
end

---@param event Event
function Run:after(event)
  local now, changed = self:read()
  if (changed or Run.is_hit_by(self.quarry, event)) and not (self.lens.only and self.frame > self.lens.from) then
    self.found, self.changed_at = { frame = self.frame, event = event, old = self.bytes, new = now }, self.frame
  end
  self.bytes = now
end

---@param quarry Quarry
---@param player Player
---@param plan Plan
---@param lens Lens
---@return Run
function Run.make(quarry, player, plan, lens)
  local self = setmetatable({ quarry = quarry, lens = lens }, Run)
  local _ <close> = tasks.defer(function() local _ <close> = self.watch end)
  player:play(plan, {
    start = function()
      self.bytes = access.read(quarry.place, quarry.length)
      self:begin_frame()
    end,
    frame = function()
      self:look()
      self:begin_frame()
      return lens.only and timeline.frame() > lens.from + 1 -- By then, its last instruction is surely over.
    end,
    before = function(event) if event.act or event.pieces then self:settle() end end,
    after = function(event) if event.act or event.pieces then self:after(event) end end,
  })
  self:settle()
  if self.main and self.main.lapsed then error(self.main.lapsed, 0) end
  return self
end

return Run
