-- Finds the frames of the past on the tape.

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

return past
