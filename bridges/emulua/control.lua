-- Game time: the frame count, waits, holds, and stops between two instructions.

local import = ...
local host = import("host")
local output = import("output")
local tasks = import("tasks")

local control = {
  ---Frames since the bridge loaded. Emulators rewind their own count with every state load.
  frames = 0,
  ---What `mcp.frame()` adds to that; a replay sets it so that the numbers match the recording.
  frame_offset = 0,
  ---How often the emulator has called on the bridge to serve.
  turns = 0,
  held = false,
  ---The client whose life the hold depends on. A windowless emulator starts held by nobody.
  ---@type string?
  holder = nil,
  ---The number of the call that has the checkpoint of this hold.
  ---@type integer?
  stretch = nil,
  ---True while the bridge serves from a stop between two instructions.
  at_instruction = false,
  ---Goes up whenever memory changes other than by the game's own instructions.
  edits = 0,
}

---@return integer
function control.frame()
  return control.frames + control.frame_offset
end

---@param frames integer
function control.wait(frames)
  local target = control.frames + frames
  if frames > 0 then tasks.await(function() return control.frames >= target end, "frames") end
end

---Let the emulator have a turn, in which the game runs only if it is free to.
function control.wait_turn()
  local turn = control.turns
  tasks.await(function() return control.turns > turn or control.at_instruction end, "turn")
end

function control.hold()
  control.held, control.holder = true, tasks.current.origin.call.client
end

---@param reason? string why it ends unasked, for the next reply
function control.release(reason)
  if control.held and reason then
    output.notice(("the hold ended at frame %d: %s"):format(control.frame(), reason))
  end
  control.held, control.holder, control.stretch = false, nil, nil
end

---Watch the CPU until the result is closed, or the task ends.
---@param kind "exec"|"read"|"write"
---@param address? integer a bus address; for "exec", nil means every instruction
---@param length? integer
---@param fn Watcher
---@return {lapsed?: string} watch it says why, if the emulator gave it up
---@return boolean? tells_pc
function control.watch(kind, address, length, fn)
  local watch, start = tasks.defer(function() end), control.frames
  local undo, tells_pc = tasks.on_host(host.adapter.watch, kind, address, length, fn, function(why)
    watch.lapsed = ("watching stopped after %d frames: %s"):format(control.frames - start, why)
  end)
  watch.fn = undo
  return watch, tells_pc
end

---Run the game until `wanted` picks the instruction that is about to run, and stop before it.
---@param address? integer consider only this address
---@param wanted fun(pc: integer): boolean?
---@param frames integer give up after so many
---@param action? function runs meanwhile, until the stop
---@param needs? "instruction" for a move so short that background work may make it during a hold
---@return boolean reached
---@return string? lapsed why it was given up early
function control.run_to(address, wanted, frames, action, needs)
  local reached, deadline = false, control.frames + frames
  local watch <close> = control.watch("exec", address, 1, function(pc)
    if reached then return false end
    reached = wanted(pc)
    return reached
  end)
  if action then tasks.run_until(function() return reached end, action) end
  local function over() return reached or watch.lapsed ~= nil or control.frames >= deadline end
  if not (reached or watch.lapsed) then tasks.await(over, needs or "frames") end
  return reached or false, watch.lapsed
end

-- A CPU that waits for an interrupt wakes within a frame or two; one that sleeps longer has hung.
local LONGEST_SLEEP = 10

function control.next_instruction()
  local reached, lapsed = control.run_to(nil, function() return true end, LONGEST_SLEEP, nil, "instruction")
  if not reached then error(lapsed or ("the CPU ran no instruction in %d frames"):format(LONGEST_SLEEP), 0) end
end

return control
