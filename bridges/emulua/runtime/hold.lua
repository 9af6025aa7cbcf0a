-- The hold: whether the game stands still between calls, and for whom.
--
-- Invariants:
-- * Only this file changes the hold, and only along TRANSITIONS. Everyone else reads it.
-- * A game is "held" for exactly one client, and no longer than that client lives.
-- * A game is "parked", standing still for nobody, only in an emulator that has no window.
-- * A stretch exists only while the game stands, and ends when anything but a call moves the game. So the calls of
--   one stretch replay exactly from its checkpoint.
-- * A hold that ends unasked says why, with the next reply.

local import = ...
local host = import("base.host")
local output = import("runtime.output")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")

---@alias HoldState "free"|"held"|"parked"

---@class Hold
---@field state HoldState
---@field held boolean the game stands between calls, whether held or parked
---@field holder? string the client
---@field stretch? integer the number of the call that has the checkpoint
local now = { state = "free", held = false }

---An event that a state does not list changes nothing.
---@type table<HoldState, table<string, HoldState>>
local TRANSITIONS = {
  free = { take = "held", park = "parked" },
  held = { take = "held", park = "parked", release = "free" },
  parked = { take = "held", release = "free" },
}

---@param event "take"|"park"|"release"
---@param holder? string
---@return boolean changed
local function on(event, holder)
  local state = TRANSITIONS[now.state][event]
  if not state then return false end
  now.state, now.held, now.holder = state, state ~= "free", holder
  now.stretch = now.held and now.stretch or nil
  return true
end

---@class HoldModule: Hold
local hold = {}

---Hold the game for the client whose code is running.
function hold.take()
  on("take", tasks.current.origin.call.client)
end

---@param reason? string why it ends unasked
function hold.release(reason)
  if on("release") and reason then
    output.notice(("the hold ended at frame %d: %s"):format(timeline.frame(), reason))
  end
end

---A game that nobody watches waits for its first call.
function hold.start()
  if host.adapter.windowless and host.adapter.stands_still then on("park") end
end

---@param in_good_order boolean it closed its connection, rather than died
function hold.holder_gone(in_good_order)
  -- The next command expects a game that nobody watches where it stands.
  if in_good_order and host.adapter.windowless then on("park") else hold.release("its client has gone") end
end

---No call has come for a long time.
function hold.idle()
  if not host.adapter.windowless then hold.release("no call came for two minutes") end
end

---@param seq integer the call whose reply has the checkpoint
function hold.begin_stretch(seq)
  now.stretch = now.held and seq or nil
end

---Something other than a call has changed the game.
function hold.end_stretch()
  now.stretch = nil
end

---Hold the game with no stretch, until the result is called.
---@return function bring_back
function hold.set_aside()
  local state, holder, stretch = now.state, now.holder, now.stretch
  hold.end_stretch()
  hold.take()
  return function() now.state, now.held, now.holder, now.stretch = state, state ~= "free", holder, stretch end
end

return setmetatable(hold, { __index = now, __newindex = function() error("only hold.lua changes the hold", 2) end })
