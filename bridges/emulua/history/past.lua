-- Finds the frames of the past on the tape, and the way to each.

local import = ...
local tape = import("history.tape")

local past = {}

---The end of each segment on the way to the present, newest first.
---@return fun(): Position?
function past.ends()
  local position = tape.here() or tape.now.left
  return function()
    local found = position and not position.segment.gone and position or nil
    position = found and found.segment.parent
    return found
  end
end

---Where snippets last stood in a frame, or else its beginning.
---@param frame integer
---@return Position?
function past.at(frame)
  for last in past.ends() do
    local segment = last.segment
    if frame > last.frame then return nil end
    local index, events = last.index, segment.events
    while frame >= segment.frame and index > 0 and (events[index].frame > frame
      or events[index].frame == frame and (events[index].callback or events[index].pad)) do
      index = index - 1
    end
    local stood = index > 0 and events[index].frame == frame
    local passed = frame == segment.frame and not stood and segment.passing and not segment.gap
      and segment.parent and not segment.parent.segment.gone
    if frame >= segment.frame and not passed then
      return { segment = segment, frame = frame, index = index,
        pin = stood and events[index].pin or frame == segment.frame and not segment.gap and segment.parent
          and segment.parent.pin or nil }
    end
  end
end

---@return integer[][] the last and the first frame of each unbroken run of frames, newest first
function past.ranges()
  local ranges = {}
  for last in past.ends() do
    local range = ranges[#ranges]
    if range and last.frame >= range[2] - 1 then
      range[2] = last.segment.frame
    else
      ranges[#ranges + 1] = { last.frame, last.segment.frame }
    end
  end
  return ranges
end

---How to get to a position.
---@class Plan
---@field base Segment
---@field target Position
---@field segments Segment[]
---@field events Event[]

---@param target Position
---@param pictured? boolean the picture must be right too
---@return Plan? plan nil if the position has been forgotten
function past.plan(target, pictured)
  local ends, position, count = {}, target, nil
  while position and not position.segment.gone do
    local segment = position.segment
    ends[#ends + 1] = position
    if segment.state then
      count = count or #ends
      if not pictured or tape.shows(segment, target.frame) then
        count = #ends
        break
      end
    end
    position = not segment.gap and segment.parent or nil
  end
  if not count then return nil end
  local plan = { base = ends[count].segment, target = target, segments = {}, events = {} }
  for index = count, 1, -1 do
    local segment = ends[index].segment
    plan.segments[#plan.segments + 1] = segment
    for at = 1, ends[index].index do
      local event = segment.events[at]
      plan.events[#plan.events + 1] = not event.stood and event or nil
    end
  end
  return plan
end

return past
