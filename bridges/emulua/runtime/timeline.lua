-- Game time: the frame count, waits, and stops between two instructions.

local import = ...
local host = import("base.host")
local tasks = import("runtime.tasks")

local timeline = {
  ---Frames since the bridge loaded. Emulators rewind their own count with every state load.
  frames = 0,
  ---What `mcp.frame()` adds to that; a replay sets it so that the numbers match the recording.
  frame_offset = 0,
  ---How often the emulator has called on the bridge to serve.
  turns = 0,
  ---True while the bridge serves from a stop between two instructions.
  at_instruction = false,
  ---Goes up whenever memory changes other than by the game's own instructions.
  edits = 0,
  ---How many are open.
  watches = 0,
}

---@return integer
function timeline.frame()
  return timeline.frames + timeline.frame_offset
end

---@param frames integer
function timeline.wait(frames)
  local target = timeline.frames + frames
  if frames > 0 then tasks.await(function() return timeline.frames >= target end, "frames", target) end
end

---Let the emulator have a turn, in which the game runs only if it is free to.
function timeline.wait_turn()
  local turn = timeline.turns
  tasks.await(function() return timeline.turns > turn or timeline.at_instruction end, "turn")
end

function timeline.edited()
  timeline.edits = timeline.edits + 1
end

---@param frame integer what `mcp.frame()` is to give now
function timeline.renumber(frame)
  timeline.frame_offset = frame - timeline.frames
end

---@return function bring_back of the count of frames
function timeline.set_aside()
  local frames, offset = timeline.frames, timeline.frame_offset
  return function() timeline.frames, timeline.frame_offset = frames, offset end
end

---Watch the CPU until the result is closed, or the task ends.
---@param kind "exec"|"read"|"write"
---@param target? Target for "exec", nil means every instruction
---@param fn Watcher
---@return {lapsed?: string} watch it says why, if the emulator gave it up
---@return boolean? tells_pc
function timeline.watch(kind, target, fn)
  local watch, start = tasks.defer(function() end), timeline.frames
  local undo, tells_pc = tasks.on_host(host.adapter.watch, kind, target, fn, function(why)
    watch.lapsed = ("watching stopped after %d frames: %s"):format(timeline.frames - start, why)
  end)
  timeline.watches = timeline.watches + 1
  function watch.fn()
    timeline.watches = timeline.watches - 1
    undo()
  end
  return watch, tells_pc
end

---Run the game until a watcher has stopped it.
---@param frames integer give up after so many, or after the action if that takes longer
---@param reached fun(): boolean?
---@param watch {lapsed?: string}
---@param action? function runs meanwhile, until the stop
---@param needs? "instruction"
function timeline.run_for(frames, reached, watch, action, needs)
  local deadline = timeline.frames + frames
  if action then tasks.run_until(reached, action) end
  local function over() return reached() or watch.lapsed ~= nil or timeline.frames >= deadline end
  if not (reached() or watch.lapsed) then tasks.await(over, needs or "frames") end
end

---Run the game until `wanted` picks the instruction that is about to run, and stop before it.
---@param target? Target consider only its addresses
---@param wanted fun(pc: integer): boolean?
---@param frames integer give up after so many
---@param action? function runs meanwhile, until the stop
---@param needs? "instruction" for a move so short that background work may make it during a hold
---@return boolean reached
---@return string? lapsed why it was given up early
function timeline.run_to(target, wanted, frames, action, needs)
  local reached = false
  local watch <close> = timeline.watch("exec", target, function(pc)
    if reached then return false end
    reached = wanted(pc)
    return reached
  end)
  timeline.run_for(frames, function() return reached end, watch, action, needs)
  return reached or false, watch.lapsed
end

-- A CPU that waits for an interrupt wakes within a frame or two; one that sleeps longer has hung.
local LONGEST_SLEEP = 10

---@param wake? function the last resort, for a CPU that has hung
function timeline.next_instruction(wake)
  local reached, lapsed = timeline.run_to(nil, function() return true end, LONGEST_SLEEP, nil, "instruction")
  if not (reached or lapsed) and wake then
    tasks.on_host(wake)
    return timeline.next_instruction()
  end
  if not reached then error(lapsed or ("the CPU ran no instruction in %d frames"):format(LONGEST_SLEEP), 0) end
end

return timeline
