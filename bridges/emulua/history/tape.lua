-- What has happened to the game while snippets had it: states, and the events between them.
--
-- The tape is a tree of segments. One begins at each state, and wherever the game goes on from an earlier position.
--
-- Invariants:
-- * A segment that is not `gone` has a state, or has no gap and a parent that is not `gone`. So each of its positions
--   can be reached.
-- * Frames are numbered as `mcp.frame()` gave them, and never fall from a parent to its child.
-- * Events are only ever added, and only to the open segment.

local import = ...
local host = import("base.host")
local patches = import("machine.patches")
local callbacks = import("runtime.callbacks")
local changes = import("runtime.changes")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")

---A stop between two instructions.
---@class Pin
---@field pc? integer
---@field key integer|string tells it from the frame's other stops at that address
---@field pictured boolean the picture is still that of the frame's beginning

---@class Moment
---@field frame? integer
---@field pin? Pin without one, the frame's beginning, or the segment's
---@field callback? Callback then it lies later, in this callback's...
---@field nth? integer ...so manyth run of the frame

---@class Position: Moment
---@field segment Segment
---@field frame integer
---@field index integer how many of the segment's events have happened

---What a state does not hold.
---@class Setting
---@field patches Patch|false
---@field callbacks Callback[]
---@field fired table<Callback, integer> how often each has run in this frame
---@field pad? Pad
---@field kept? Pad the buttons that the native API keeps down

---What lies between a segment and its parent, and cannot be done again.
---@class Gap
---@field free? boolean the person had the game
---@field jump? "load"|"reset"
---@field call? integer that jumped, or changed more than is recorded
---@field label? string

---@class Segment
---@field serial integer
---@field parent? Position
---@field gap? Gap
---@field state? State
---@field setting Setting
---@field frame integer
---@field last integer its last frame
---@field halted boolean it begins at a stop
---@field passing? boolean no snippet stood there; the game only passed it
---@field played integer frames that the person had, on the way here
---@field events Event[]
---@field bytes integer apart from the state
---@field written? string a bit for the low half of each address that was written to
---@field sealed? {at: Position, proof: string} how it came out, where something unrecorded may have had a part
---@field gone? boolean

---A call that changed something.
---@class Entry
---@field call integer
---@field label string
---@field position? Position before it; nil if no state could be made there
---@field after? Position for one that has been undone
---@field inverses? Inverses in place of those, where frames cannot be run again

---@class Reel: Moment where the recording is
---@field segments Segment[] oldest first
---@field entries Entry[] oldest first
---@field undone Entry[] the next to be redone last
---@field bytes integer
---@field free_frames integer how many the game has run by itself
---@field segment? Segment the open one
---@field left? Position while none is open
---@field gap Gap likewise
---@field base? Segment the one whose state the present is nearest to
---@field since integer events since that
---@field burst integer events since the game last ran
---@field pad? Pad
---@field muted? boolean
---@field changer? table the call, or part of one, that the newest entry is for
---@field tries integer saves that that has needed to mend the tape
---@field tried_at number
---@field floor? integer the serial of the segment that begins at the hold's checkpoint
---@field persons? string the digest of the person's save after the last undo

local tape = {
  ---@type Reel
  now = nil,
}

-- Several times what they take, as they also lengthen each of Lua's collections.
local EVENT_BYTES, SEGMENT_BYTES = 1024, 2048

local serial = 0
---@type table<State, true>
local counted = setmetatable({}, { __mode = "k" })

---@param reel? Reel an empty one, if left out
function tape.use(reel)
  tape.now = reel or { segments = {}, entries = {}, undone = {}, bytes = 0, gap = {}, since = 0, burst = 0, tries = 0,
    tried_at = -math.huge, free_frames = 0 }
  changes.recording = tape.now.segment ~= nil
end

tape.use()
host.on_game_change(tape.use)

---@param state State
---@return integer
function tape.size_of(state)
  return #state.data + #(state.picture or "")
end

---@return Position?
function tape.here()
  local now = tape.now
  local segment = now.segment
  return segment and { segment = segment, frame = now.frame, pin = now.pin, index = #segment.events }
end

---@param event Event
function tape.add(event)
  local now = tape.now
  local segment, bytes = now.segment --[[@as Segment]], EVENT_BYTES + (event.bytes or 0)
  event.frame, event.pin, event.callback, event.nth = now.frame, now.pin, now.callback, now.nth
  segment.events[#segment.events + 1] = event
  segment.bytes, now.bytes, now.since = segment.bytes + bytes, now.bytes + bytes, now.since + 1
end

---End the open segment.
---@return Gap gap that now follows it
function tape.close()
  local now, left = tape.now, tape.here()
  if not left then return now.gap end
  local segment = left.segment
  -- A position cannot lie inside a callback, so the gap takes in what callbacks have done since the last moment.
  while left.index > 0 and now.callback and segment.events[left.index].callback
    and segment.events[left.index].frame == now.frame and segment.events[left.index].pin == now.pin do
    left.index = left.index - 1
  end
  segment.last, segment.written = now.frame, host.adapter.written and tasks.on_host(host.adapter.written)
  segment.bytes, now.bytes = segment.bytes + #(segment.written or ""), now.bytes + #(segment.written or "")
  now.segment, now.left, now.gap, changes.recording = nil, left, {}, false
  return now.gap
end

---@return Setting
function tape.setting()
  local list, fired = callbacks.all(), {}
  for _, callback in ipairs(list) do fired[callback] = callback.fired_in == timeline.frames and callback.nth or nil end
  return { patches = patches.newest(), callbacks = list, fired = fired,
    kept = host.adapter.kept_buttons and host.adapter.kept_buttons() }
end

---@param position? Position
---@param gap? Gap that follows it
---@param frame integer at which that ends
---@return integer frames that the person had, on the way there
function tape.played(position, gap, frame)
  return position and position.segment.played + (gap and gap.free and frame - position.frame or 0) or 0
end

---@param parent? Position
---@param gap? Gap
---@param state? State
---@param setting? Setting
---@return Segment
local function open(parent, gap, state, setting)
  local now, frame = tape.now, timeline.frame()
  serial = serial + 1
  ---@type Segment
  local segment = { serial = serial, parent = parent, gap = gap, state = state, setting = setting or tape.setting(),
    frame = frame, last = frame, halted = timeline.at_instruction, played = tape.played(parent, gap, frame),
    events = {} }
  segment.bytes = SEGMENT_BYTES + 16 * #segment.setting.callbacks
  now.bytes = now.bytes + segment.bytes + (state and not counted[state] and tape.size_of(state) or 0)
  if state then counted[state] = true end
  now.segments[#now.segments + 1], now.segment, now.left, changes.recording = segment, segment, nil, true
  now.base, now.since, now.burst = state and segment, 0, 0
  now.frame, now.pin, now.callback, now.nth = frame, not gap and parent and parent.pin or nil, nil, nil
  return segment
end

---Go on from a state of the present moment.
---@param state State
---@param setting? Setting if not the present one
---@return Segment
function tape.begin(state, setting)
  local now = tape.now
  local unbroken, gap = now.segment ~= nil, tape.close()
  local segment = open(now.left, not unbroken and gap or nil, state, setting)
  now.pad = unbroken and now.pad or nil
  segment.setting.pad = now.pad
  return segment
end

---Go on from a position at which the machine now is.
---@param position Position
---@param state? State of that position
function tape.resume(position, state)
  local segment = position.segment
  local at_start = position.index == 0 and position.frame == segment.frame
    and (not position.pin or segment.parent ~= nil and position.pin == segment.parent.pin)
  tape.now.pad = nil
  open(position, nil, state or at_start and segment.state or nil)
end

---Whether the picture of a frame is right, on coming from a segment's state. That may have none, and if it is from the
---middle of a frame, only the second after it is drawn whole.
---@param segment Segment
---@param frame integer
---@return boolean
function tape.shows(segment, frame)
  local frames, pin = frame - segment.frame, not segment.gap and segment.parent and segment.parent.pin
  if frames == 0 then return segment.state.picture ~= nil and (not pin or pin.pictured) end
  return frames >= (segment.halted and 2 or 1)
end

return tape
