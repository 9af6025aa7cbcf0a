-- Keeps the tape within its memory. Old states go first, as a longer run from an older one makes up for them. Then the
-- oldest past is forgotten.

local import = ...
local limits = import("base.limits")
local tape = import("history.tape")

local store = {}

-- A minute of play. Going back to a position may take a run of that length.
local LONGEST_RUN = 3600
-- So many of the newest calls outlast anything that a later one does, if they fit.
local SAFE_CALLS = 8
local TIDY_TO = 0.75

---@param segment Segment
local function forget(segment)
  segment.gone, segment.state, segment.parent, segment.written = true, nil, nil, nil
  segment.events, segment.setting, segment.sealed = {}, nil, nil
end

---Forget what nothing leads back to, and what has lost its state.
---@param now Reel
local function sweep(now)
  local reached = {}
  local function reach(position)
    while position and not reached[position.segment] do
      reached[position.segment], position = true, position.segment.parent
    end
  end
  reach(tape.here() or now.left)
  now.bytes = 0
  for _, list in ipairs({ now.entries, now.undone }) do
    for _, entry in ipairs(list) do
      now.bytes = now.bytes + (entry.inverses and entry.inverses.bytes or 0)
      reach(entry.position)
      reach(entry.after)
    end
  end
  local kept, counted = {}, {}
  for _, segment in ipairs(now.segments) do
    local state = segment.state
    if segment.gone or not reached[segment] or not state and segment.parent.segment.gone then
      forget(segment)
    else
      kept[#kept + 1] = segment
      now.bytes = now.bytes + segment.bytes + (state and not counted[state] and tape.size_of(state) or 0)
      counted[state or segment] = true
    end
  end
  now.segments = kept
end

---The segments that have states, and for each the run of those that go on from it.
---@param now Reel
---@param calls integer so many of the newest must stay within reach
---@return table<Segment, {first: Segment, last: integer, bytes: integer, needed?: boolean}> runs by each segment
local function runs_of(now, calls)
  local runs = {}
  for _, segment in ipairs(now.segments) do
    local run = segment.state and { first = segment, last = segment.frame, bytes = tape.size_of(segment.state) }
      or runs[segment.parent.segment]
    runs[segment], run.last, run.bytes = run, math.max(run.last, segment.last), run.bytes + segment.bytes
  end
  local function need(position)
    if position and runs[position.segment] then runs[position.segment].needed = true end
  end
  need(tape.here() or now.left)
  for _, list in ipairs({ now.entries, now.undone }) do
    for index = math.max(#list - calls + 1, 1), #list do
      need(list[index].position)
      need(list[index].after)
    end
  end
  return runs
end

---Drop every second state, oldest first, as far as is needed.
---@param now Reel
---@return boolean thinned
local function thin(now)
  local runs, changed, excess = runs_of(now, SAFE_CALLS), {}, now.bytes - limits.history_bytes * TIDY_TO
  for index = 1, #now.segments - 2 do
    local segment = now.segments[index]
    local run, before = runs[segment], not segment.gap and segment.parent and runs[segment.parent.segment]
    if excess > 0 and segment.state and before and not (run.needed or changed[before])
      and run.last - before.first.frame <= LONGEST_RUN then
      segment.state, changed[run], excess = nil, true, excess - tape.size_of(segment.state)
    end
  end
  return next(changed) ~= nil
end

---@param now Reel
---@param calls integer
local function forget_oldest(now, calls)
  local runs, excess = runs_of(now, calls), now.bytes - limits.history_bytes * TIDY_TO
  for _, segment in ipairs(now.segments) do
    if excess > 0 and segment.state and not runs[segment].needed then
      segment.gone, excess = true, excess - runs[segment].bytes
    end
  end
  local entries, first = now.entries, 1
  while excess > 0 and first <= #entries - calls and entries[first].inverses do
    excess, first = excess - entries[first].inverses.bytes, first + 1
  end
  now.entries = table.move(entries, first, #entries, 1, {})
end

---With states so large that the needed ones are over the limit, it is not tried again for each event.
local stuck_at = 0

---Call when the tape has grown.
function store.review()
  local now = tape.now
  if now.bytes <= limits.history_bytes then stuck_at = 0 end
  if now.bytes <= math.max(limits.history_bytes, stuck_at) then return end
  sweep(now)
  while thin(now) do sweep(now) end
  forget_oldest(now, SAFE_CALLS)
  sweep(now)
  if now.bytes > limits.history_bytes then
    forget_oldest(now, 1)
    sweep(now)
  end
  stuck_at = now.bytes * 1.1
end

return store
