-- What the functions that go into the past share.

local import = ...
local tape = import("history.tape")
local trips = import("history.trips")
local audit = import("link.audit")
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
  trips.make({ home = home, body = body, strand = strand })
end

return travel
