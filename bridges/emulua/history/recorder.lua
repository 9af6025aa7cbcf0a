-- Writes the tape: it hears of each change and of each time that the game stands or runs, and takes the states.
--
-- Invariants:
-- * It never fails a change or a wait. Without a state, the tape has a gap.
-- * It moves the game only as `mcp.save_state` would, and only for a change that could not be undone otherwise.
-- * Nothing is recorded of a game that runs freely.
-- * Where frames cannot be run again, no segment is ever open, and calls have inverses.

local import = ...
local host = import("base.host")
local limits = import("base.limits")
local text = import("base.text")
local inverses = import("history.inverses")
local store = import("history.store")
local tape = import("history.tape")
local capabilities = import("machine.capabilities")
local machine = import("machine.state")
local callbacks = import("runtime.callbacks")
local changes = import("runtime.changes")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local workspace = import("runtime.workspace")

local recorder = {}

-- Frames between two states, which a window runs again in two seconds. Large states come further apart.
local EVERY, STATE_BYTES_A_FRAME = 120, 4096
-- A call needs no state of its own if it begins so near the last.
local NEAR_FRAMES, NEAR_EVENTS = 16, 256
-- Past so much at one moment, a state is cheaper than the events.
local MOST_EVENTS, MOST_EVENT_BYTES = 1024, 4 << 20
-- A call that breaks the tape more often than this gets only the usual states from then on.
local MOST_MENDS = 16

---@return integer|string what tells this stop from the frame's others at its address
function recorder.stop_key()
  local clock = host.adapter.cycles and tasks.on_host(host.adapter.cycles)
  if clock then return clock end
  local registers, values = tasks.on_host(host.adapter.registers), {}
  for index, name in ipairs(text.sorted_keys(registers)) do values[index] = registers[name] end
  return table.concat(values, " ")
end

---@param one? Pad
---@param other Pad
---@return boolean
local function same_pad(one, other)
  if one == other or type(one) ~= "table" then return one == other end
  for name, value in pairs(other --[[@as table]]) do
    if one[name] ~= value then return false end
  end
  return true
end

---Record the buttons that the game has from the tape's present moment on.
---@param now Reel
local function note_pad(now)
  local pad = tasks.on_host(host.adapter.pad)
  if same_pad(now.pad, pad) then return end
  now.pad = pad
  tape.add({ pad = pad })
end

---The game has come to the end of a frame, or to a stop.
function recorder.arrive()
  local now = tape.now
  if not now.segment then return end
  if host.adapter.polls_pad then note_pad(now) end
  now.frame, now.callback, now.nth, now.burst = timeline.frame(), nil, nil, 0
  now.pin = timeline.at_instruction and { pc = tasks.on_host(host.adapter.registers).pc, key = recorder.stop_key(),
    pictured = workspace.picture_frame == timeline.frames } or nil
end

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
    if host.adapter.polls_pad then note_pad(now) end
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
    if now.segment and changes.firing then note_pad(now) end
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

---@param pictured? boolean
---@return State|false|nil state nil if the emulator cannot save just here; false if it has failed to
local function capture(pictured)
  local needs = host.adapter.states_need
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

---What waits for a state at the next instruction.
---@type {reel: Reel, entry?: Entry, setting?: Setting, picture?: string, edits?: integer, free?: boolean}?
local awaited

---@return true? done
local function take_awaited()
  local wish, now = awaited --[[@as table]], tape.now
  local state = wish.reel == now and not now.muted and capture()
  if state == nil then return nil end
  awaited = nil
  if not state then return true end
  recorder.arrive()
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
local function capture_soon(entry)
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
function recorder.mark(may_move, exactly)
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
  entry.position = recorder.mark(edits)
  if not (entry.position or edits) then capture_soon(entry) end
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

---@param now Reel
---@param task? Task
local function keep_up(now, task)
  local base, adapter = now.segment and now.base, host.adapter
  local every = adapter.state_every or EVERY
  -- Where the next call can have no state of its own, it gets one from just before this wait's end.
  local ending = (adapter.saves_move or adapter.at_next_instruction) and task and task.wakes_at == timeline.frames + 2
  if ending and base and now.frame - base.frame > NEAR_FRAMES then base = nil end
  if base and base.state then
    local frames = now.frame - base.frame
    if now.since < MOST_EVENTS and (frames < every or frames < #base.state.data // STATE_BYTES_A_FRAME) then return end
  end
  if now.tries >= MOST_MENDS and math.abs(timeline.frames - now.tried_at) < every then return end
  local state = capture()
  if not now.segment or state == false then now.tries, now.tried_at = now.tries + 1, timeline.frames end
  if state then
    begin(state --[[@as State]]).passing = true
  elseif state == nil and not timeline.at_instruction then
    capture_soon()
  end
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
  if awaited then awaited.free = free end
  if free then
    tape.close().free = true
  elseif (plays or driven) and (now.segment or capabilities.has("rewind")) then
    keep_up(now, task)
  elseif plays and has_entry(task.origin) then
    (now.entries[#now.entries].inverses or {}).ran = true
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
  if now.segment and not host.adapter.polls_pad then note_pad(now) end
end

---The hold's checkpoint has been taken. What lies before it, a replay will not have.
---@param state State
function recorder.anchor(state)
  if host.adapter.pad and not tape.now.muted then tape.now.floor = begin(state).serial end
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
