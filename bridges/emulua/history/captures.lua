-- Decides when the tape gets a state, and takes it.

local import = ...
local host = import("base.host")
local moments = import("history.moments")
local store = import("history.store")
local tape = import("history.tape")
local machine = import("machine.state")
local callbacks = import("runtime.callbacks")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")

local captures = {
  ---Past so many at one moment, a state is cheaper than the events.
  MOST_EVENTS = 1024,
}

-- Frames between two states, which a window runs again in two seconds. Large states come further apart.
local EVERY, STATE_BYTES_A_FRAME = 120, 4096
-- A call needs no state of its own if it begins so near the last.
local NEAR_FRAMES, NEAR_EVENTS = 16, 256
-- A call that breaks the tape more often than this gets only the usual states from then on.
local MOST_MENDS = 16

---What waits for a state at the next instruction.
---@type {reel: Reel, entry?: Entry, setting?: Setting, picture?: string, edits?: integer, free?: boolean}?
local awaited

---@param pictured? boolean
---@return State|false|nil state nil if the emulator cannot save just here; false if it has failed to
local function capture(pictured)
  local needs = host.adapter.states_need
  if not awaited then moments.seal() end -- An awaited state comes after the tape's moment.
  if needs and (needs == "instruction") ~= timeline.at_instruction then return nil end
  local ok, state = tasks.atomic(function()
    local bring_back = callbacks.set_aside() -- Some emulators tell them of each save.
    local saved, result = pcall(machine.capture, pictured)
    bring_back()
    return saved, result
  end)
  return ok and state
end

---@param state State
---@param setting? Setting
---@return Segment
local function begin(state, setting)
  local segment = tape.begin(state, setting)
  store.review()
  return segment
end

---@return true? done
local function take_awaited()
  local wish, now = awaited --[[@as table]], tape.now
  local state = wish.reel == now and not now.muted and capture()
  if state == nil then return nil end
  awaited = nil
  if not state then return true end
  moments.arrive()
  if wish.entry and wish.edits == timeline.edits then
    state.picture = wish.picture
    begin(state, wish.setting)
    wish.entry.position = tape.here()
    tape.close() -- The callbacks may have changed since.
  end
  begin(state).passing = true
  if wish.free then tape.close().free = true end
  return true
end

---Have a state taken as soon as the emulator allows, without stopping the game.
---@param entry? Entry that needs it for its position
function captures.soon(entry)
  if not host.adapter.at_next_instruction then return end
  if not awaited then
    awaited = { reel = tape.now }
    host.adapter.at_next_instruction(take_awaited)
  end
  if entry and not awaited.entry then
    awaited.entry, awaited.setting, awaited.edits = entry, tape.setting(), timeline.edits
    awaited.picture = machine.picture()
  end
end

---@param free boolean
function captures.runs_freely(free)
  if awaited then awaited.free = free end
end

---@param now Reel
---@param exactly? boolean
---@return boolean
local function is_near(now, exactly)
  local base = now.segment and now.base
  if not (base and base.state) then return false end
  local clock = host.adapter.wall_clock
  local quick = host.adapter.windowless and not exactly and not (clock and tasks.on_host(clock))
  return now.frame - base.frame <= (quick and NEAR_FRAMES or 0) and now.since <= (exactly and 0 or NEAR_EVENTS)
    and (now.frame == base.frame and base.state.picture ~= nil or tape.shows(base, now.frame))
    and (not now.pin or now.pin == (base.parent or {}).pin)
end

---The present position, with a state there or near it if one can be had.
---@param may_move? boolean to the next instruction, if there is no other way
---@param exactly? boolean
---@return Position?
function captures.mark(may_move, exactly)
  local now, task = tape.now, tasks.current
  -- Where a save moves the game, one is taken only as the game runs on anyway.
  local state = not (now.segment and host.adapter.saves_move or is_near(now, exactly)) and capture(true)
  if state == nil and not now.segment and may_move and host.adapter.states_need == "instruction"
    and not task.atomic and coroutine.isyieldable() then
    local ok, moved = pcall(machine.save)
    state = ok and moved or nil
  end
  if state then begin(state) end
  return tape.here()
end

---@param now Reel
---@param task? Task
function captures.keep_up(now, task)
  local base, adapter = now.segment and now.base, host.adapter
  local every = adapter.state_every or EVERY
  -- Where the next call can have no state of its own, it gets one from just before this wait's end.
  local ending = (adapter.saves_move or adapter.at_next_instruction) and task and task.wakes_at == timeline.frames + 2
  if ending and base and now.frame - base.frame > NEAR_FRAMES then base = nil end
  if base and base.state then
    local frames = now.frame - base.frame
    if now.since < captures.MOST_EVENTS
      and (frames < every or frames < #base.state.data // STATE_BYTES_A_FRAME) then return end
  end
  if now.tries >= MOST_MENDS and math.abs(timeline.frames - now.tried_at) < every then return end
  local state = capture()
  if not now.segment or state == false then now.tries, now.tried_at = now.tries + 1, timeline.frames end
  if state then
    begin(state --[[@as State]]).passing = true
  elseif state == nil and not timeline.at_instruction then
    captures.soon()
  end
end

---The hold's checkpoint has been taken. What lies before it, a replay will not have.
---@param state State
function captures.anchor(state)
  if host.adapter.pad and not tape.now.muted then tape.now.floor = begin(state).serial end
end

return captures
