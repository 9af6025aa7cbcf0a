-- Runs the tape again, from a state to a position. It works only on a trip.
--
-- No code of the users' runs. A callback that changed something in the middle of a frame has a ghost, which the
-- emulator calls just as often, and which does what the tape says.

local import = ...
local host = import("base.host")
local moments = import("history.moments")
local patches = import("machine.patches")
local machine = import("machine.state")
local callbacks = import("runtime.callbacks")
local pads = import("runtime.pads")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")

---Told how a run goes.
---@class Visitor
---@field start? fun() the state has been loaded
---@field frame? fun(): boolean? one has ended; true ends the run
---@field before? fun(event: Event)
---@field after? fun(event: Event)

---@class Player
---@field private live table<Callback, true> the users' callbacks, as the tape has them here
---@field private ghosts table<Callback, Callback|false> by those that need one
---@field moved? boolean the machine has left where it was
---@field loaded? boolean and is in its past
---@field private plan Plan
---@field private visitor Visitor
---@field private cursor integer the next event
local Player = {}
Player.__index = Player

---@return Player
function Player.new()
  return setmetatable({ live = {}, ghosts = {} }, Player)
end

function Player.diverged()
  error(("the game did not run as it had before, in frame %d; something that is not recorded has a part in it, such as"
    .. " a clock or another script"):format(timeline.frame()), 0)
end

---@private
---@param callback Callback
---@return number?
function Player:haunt(callback)
  local events, result = self.plan.events, nil
  local event, nth = events[self.cursor], self.ghosts[callback].nth
  while event and event.callback == callback and event.nth == nth and event.frame == timeline.frame() do
    result = event.returns or result
    self:apply(event)
    event = events[self.cursor]
  end
  return result
end

---@private
---@param callback Callback
---@param fired? integer
function Player:add(callback, fired)
  self.live[callback] = true
  if self.ghosts[callback] ~= false then return end
  self.ghosts[callback] = callbacks.add_ghost(callback, fired, function() return self:haunt(callback) end)
end

---@private
---@param event Event
function Player:apply(event)
  self.cursor = self.cursor + 1
  if self.visitor.before then self.visitor.before(event) end
  if event.act then
    timeline.edited()
    event.act()
  elseif event.patches ~= nil then
    patches.go_to(event.patches)
  elseif event.pad then
    pads.force(event.pad)
  elseif event.added then
    self:add(event.added)
  elseif event.removed then
    local ghost = self.ghosts[event.removed]
    self.live[event.removed] = nil
    if ghost then self.ghosts[event.removed] = callbacks.remove(ghost.id) and false end
  end
  if self.visitor.after then self.visitor.after(event) end
end

---@param pin Pin
---@return boolean
local function is_at(pin)
  return moments.stop_key() == pin.key and tasks.on_host(host.adapter.registers).pc == pin.pc
end

---@private
---@param moment Event|Position
---@return true? enough the visitor has seen
function Player:reach(moment)
  local each, target, pin = self.visitor.frame, self.plan.target, moment.pin
  while timeline.frame() < moment.frame do
    timeline.wait(each and 1 or moment.frame - timeline.frame())
    if each and each() then return true end
    if timeline.frame() == target.frame and target.pin and target.pin.pictured then machine.keep_picture() end
  end
  if not pin or moment.frame < self.plan.base.frame then return end
  if (timeline.at_instruction or host.adapter.whole_instructions) and is_at(pin) then return end
  local where = pin.pc and { addresses = { pin.pc }, length = 1, period = 1 << 32 }
  if not timeline.run_to(where, function() return moments.stop_key() == pin.key end, 1) then self.diverged() end
end

---@private
---@param base Segment
function Player:load(base)
  local adapter = host.adapter
  -- Where a state loads anywhere, the next instruction's hooks fire only if it is loaded at the end of a frame.
  if not adapter.states_need and base.halted ~= timeline.at_instruction then
    self.moved = true
    if base.halted then pcall(timeline.next_instruction) else timeline.wait(1) end
  end
  self.moved = self.moved or adapter.states_need and (adapter.states_need == "instruction") ~= timeline.at_instruction
  pads.force(nil)
  machine.load(base.state, "restore", true)
  self.moved, self.loaded = true, true
  timeline.renumber(base.frame)
  local setting = base.setting
  patches.go_to(setting.patches)
  if setting.kept then adapter.keep_buttons(setting.kept) end
  if setting.pad then pads.force(setting.pad) end
  for _, callback in ipairs(setting.callbacks) do self:add(callback, setting.fired[callback]) end
end

---@param plan Plan
---@param visitor? Visitor
function Player:play(plan, visitor)
  callbacks.clear()
  local events = plan.events
  self.plan, self.visitor, self.cursor, self.live, self.ghosts = plan, visitor or {}, 1, {}, {}
  for _, event in ipairs(events) do
    if event.callback then self.ghosts[event.callback] = false end
  end
  self:load(plan.base)
  if self.visitor.start then self.visitor.start() end
  repeat
    local index = self.cursor
    while events[index] and events[index].callback do index = index + 1 end
    local goal = events[index] or plan.target
    if self:reach(goal) then return end
    while events[self.cursor] and self.cursor <= index do
      if events[self.cursor].callback then self.diverged() end -- Its ghost was not called.
      self:apply(events[self.cursor])
    end
  until goal == plan.target
end

---@return table<Callback, integer> how often each callback that the tape has here has run in this frame
function Player:fired()
  local fired = {}
  for callback in pairs(self.live) do
    local ghost = self.ghosts[callback]
    fired[callback] = ghost and ghost.fired_in == timeline.frames and ghost.nth or 0
  end
  return fired
end

return Player
