-- What the functions that go into the past share.

local import = ...
local captures = import("history.captures")
local moments = import("history.moments")
local past = import("history.past")
local tape = import("history.tape")
local trips = import("history.trips")
local audit = import("link.audit")
local battery = import("machine.battery")
local machine = import("machine.state")
local rescue = import("mcp.history.rescue")
local states = import("mcp.states")
local hold = import("runtime.hold")
local output = import("runtime.output")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")

local travel = {}

local STRANDED = "before going back"

---@param name string of the function
function travel.require_leave(name)
  if not tasks.current.is_call then
    error(("mcp.%s works only in a call, not in a callback or in spawned work"):format(name), 0)
  elseif timeline.watches > 0 then
    error(("mcp.%s cannot be part of an action that is being watched"):format(name), 0)
  elseif not coroutine.isyieldable() then
    error(("mcp.%s cannot run inside a sort comparator, a gsub function or the like"):format(name), 0)
  end
end

---A call that looks past the hold's checkpoint cannot be replayed from that, and nor can those after it.
---@param position? Position
function travel.looked_at(position)
  local request = tasks.current.origin.call
  if position and position.segment.serial >= (tape.now.floor or 0) or not request.stretch then return end
  request.looked_back = true
  hold.end_stretch()
end

---@param state State
local function strand(state)
  states.store(STRANDED, state)
  local message = ('the game was left in its past; the state "%s" has it as it was'):format(STRANDED)
  output.notice(message)
  audit.say(message)
end

---@param home? Position
---@param body fun(player: Player): Position?
function travel.make(home, body)
  local task = tasks.current
  local _ <close> = tasks.defer(function()
    if task.stop then output.write("the game is put back as it was before going back", task.origin.label, true) end
  end)
  trips.make({ home = home, body = body, strand = strand })
end

---@param home? Position
---@param since Position
---@return string? play in words, if there is any
local function rescue_play(home, since)
  local now, here = tape.now, tape.here()
  local frames = tape.played(here or now.left, not here and now.gap or nil, timeline.frame()) - since.segment.played
  return rescue(frames > 0 and home and past.plan(home).base.state or nil, frames)
end

---Run on past a position to the end of its segment, to see if that comes out as it did.
---@param player Player
---@param plan Plan
---@return string? doubt
local function prove(player, plan)
  local sealed = plan.target.frame > plan.base.frame and plan.target.segment.sealed
  if not sealed or sealed.at.frame < plan.target.frame then return nil end
  player:play(past.plan(sealed.at) --[[@as Plan]])
  return moments.proof() ~= sealed.proof and ("frames %d to %d do not run as they did, as a clock or another script"
    .. " has a part in them"):format(plan.base.frame, sealed.at.frame) or nil
end

---Put the game at a position, by the battery rule of docs/saves.md.
---@param target Position
---@param save? "keep"|"restore"
---@param fork? Position where the ways to the present and to the target part, if not at the target
---@param exactly? boolean or not at all; a rescue is worth having even with a clock that has gone on
---@return Position? home where it was
---@return string? play of the person's that went with it
function travel.go(target, save, fork, exactly)
  local home = captures.mark(true)
  local plan = past.plan(target, true) or error("that point has just been forgotten", 0)
  local state = plan.base.state --[[@as State]]
  if not (save or machine.spares_save(state)) then machine.refuse_save("that point", "Do it") end
  local content, play = battery.look().content, rescue_play(home, fork or target)
  local doubt
  travel.make(home, function(player)
    doubt = prove(player, plan)
    if doubt and exactly then error(doubt .. "; mcp.undo goes back by whole calls", 0) end
    player:play(plan)
    return target
  end)
  if doubt then output.notice(doubt) end
  travel.looked_at(target)
  local after = battery.look()
  if save == "keep" and after.content ~= content then
    battery.write(content)
    output.notice("battery memory was kept as it is, and differs from what it was then")
  elseif save == "restore" then
    after.persons = state.persons or after.digest
  end
  return home, play
end

return travel
