-- Writes the tape: it hears of each change and of each time that the game stands or runs.
--
-- Invariants:
-- * It never fails a change or a wait. Without a state, the tape has a gap.
-- * It moves the game only as `mcp.save_state` would, and only for a change that could not be undone otherwise.
-- * Nothing is recorded of a game that runs freely.
-- * Where frames cannot be run again, no segment is ever open, and calls have inverses.

local import = ...
local host = import("base.host")
local limits = import("base.limits")
local captures = import("history.captures")
local inverses = import("history.inverses")
local moments = import("history.moments")
local store = import("history.store")
local tape = import("history.tape")
local capabilities = import("machine.capabilities")
local changes = import("runtime.changes")
local tasks = import("runtime.tasks")

local recorder = {}

local MOST_EVENTS, MOST_EVENT_BYTES = captures.MOST_EVENTS, 4 << 20

---@param gap Gap
local function blame(gap)
  local origin = tasks.current and tasks.current.origin
  gap.call, gap.label = origin and (origin.call.replays or origin.call.seq), origin and origin.label
end

---Move the tape's moment into the callback that is running, if one is.
---@param now Reel
---@return boolean recording
local function enter_callback(now)
  local firing = changes.firing
  if firing == true then
    blame(tape.close())
  elseif firing and now.segment and (firing ~= now.callback or firing.nth ~= now.nth) then
    if host.adapter.polls_pad then moments.note_pad(now) end
    now.callback, now.nth = firing, firing.nth
  end
  return now.segment ~= nil
end

function changes.note(event)
  local now = tape.now
  if not (now.segment and enter_callback(now)) then return end
  now.burst = now.burst + 1
  if now.burst > MOST_EVENTS or (event.bytes or 0) > MOST_EVENT_BYTES then return blame(tape.close()) end
  if event.pieces then blame(event --[[@as Gap]]) end
  tape.add(event)
  store.review()
end

function changes.buttons()
  local now, adapter = tape.now, host.adapter
  if not (now.segment and enter_callback(now)) or adapter.polls_pad then return nil end
  local before = adapter.kept_buttons()
  return function()
    local kept = adapter.kept_buttons()
    if kept ~= before then changes.note({ act = function() adapter.keep_buttons(kept) end }) end
    if now.segment and changes.firing then moments.note_pad(now) end
  end
end

function changes.jumped(cause, state)
  local now = tape.now
  if now.muted then return end
  local gap = tape.close()
  if cause == "person" then
    gap.free = true
  elseif not (gap.jump == cause and not tasks.current) then -- An emulator may tell of a snippet's reset later.
    gap.jump = cause --[[@as "load"|"reset"]]
    blame(gap)
  end
  if not (state and host.adapter.pad) or changes.firing then return end
  tape.begin(state)
  store.review()
end

---@param origin Origin
---@return boolean
local function has_entry(origin)
  return tape.now.changer == (origin.part or origin.call)
end

---Make the entry of a call that has not changed anything so far.
---@param origin Origin
---@param position? Position
---@return Entry? entry nil if it has one
function recorder.enter(origin, position)
  local now, call = tape.now, origin.call
  if has_entry(origin) or call.quiet then return nil end
  local entry = { call = call.replays or call.seq, label = origin.label, position = position }
  now.changer, now.entries[#now.entries + 1], now.tries = origin.part or call, entry, 0
  if now.undone[1] then now.undone = {} end
  if #now.entries > limits.undo_calls then table.remove(now.entries, 1) end
  return entry
end

---@param origin Origin
---@param edits? boolean
local function first_change(origin, edits)
  local entry = not tape.now.muted and host.loaded and recorder.enter(origin)
  if not entry then return end
  if not capabilities.has("rewind") then
    entry.inverses = inverses.new()
    return
  end
  entry.position = captures.mark(edits)
  if not (entry.position or edits) then captures.soon(entry) end
  store.review()
end

function changes.before(edits)
  local task = tasks.current
  if task and task.is_call and not has_entry(task.origin) then first_change(task.origin, edits) end
end

function changes.replacing(region, offset, length)
  local now, task = tape.now, tasks.current
  if changes.recording or now.muted or not (task and task.is_call) then return end
  if has_entry(task.origin) then inverses.keep(region, offset, length) end
end

---The game is about to run, and snippets' buttons are not yet set.
---@param task? Task of the call that is waiting
---@param driven? boolean spawned work is playing
---@param free boolean nothing else wants it to run
function recorder.prepare(task, driven, free)
  local now = tape.now
  if now.muted then return end
  local plays = task and task.needs == "frames" and host.adapter.frame_event
  if plays and not has_entry(task.origin) then first_change(task.origin) end
  free = free and not (task or driven)
  captures.runs_freely(free)
  if free then
    moments.seal()
    tape.close().free, now.free_frames = true, now.free_frames + 1
  elseif (plays or driven) and (now.segment or capabilities.has("rewind")) then
    captures.keep_up(now, task)
  elseif plays and has_entry(task.origin) then
    inverses.before_frames()
  end
  if now.segment and now.pin then
    local last = now.segment.events[#now.segment.events]
    -- An event with nothing in it says that the game stood here. Only a frame's last stop matters.
    if last and last.stood and last.frame == now.frame then last.pin = now.pin else tape.add({ stood = true }) end
  end
end

---The game is about to run, with its buttons set.
function recorder.depart()
  local now = tape.now
  if now.segment and not host.adapter.polls_pad then moments.note_pad(now) end
end

---Record nothing until the result is called, with the machine back where it is now.
---@return fun(position: Position|boolean, state?: State) go_on from another position, from here (true), or from none
function recorder.pause()
  local now = tape.now
  local here, muted = tape.here(), now.muted
  tape.close()
  now.muted = true
  return function(position, state)
    now.muted = muted
    if tape.now ~= now or muted then return end
    local from = position == true and here or position ~= true and position
    if from and not from.segment.gone then tape.resume(from, state) end
    store.review()
  end
end

---Record on another tape until the result is called.
---@return fun(back: boolean, state?: State) bring_back as `recorder.pause` gives
function recorder.set_aside()
  local real, go_on = tape.now, recorder.pause()
  tape.use()
  return function(...)
    tape.use(real)
    go_on(...)
  end
end

return recorder
