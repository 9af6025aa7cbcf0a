-- Notices a CPU that is stuck: at an illegal instruction, in a call to itself, or where there is no memory for
-- its code or its stack.
--
-- Where a frame can end in the middle of an instruction, an operand may look like one of those. There the CPU is
-- watched for a frame, in which a stuck one runs nothing else.

local import = ...
local host = import("base.host")
local capabilities = import("machine.capabilities")
local code = import("machine.code")
local Walker = import("machine.flow.walker")
local map = import("machine.map")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")

local crash = {
  ---The instruction at which it is stuck, if it is.
  ---@type integer?
  found = nil,
  ---@type string?
  cause = nil,
  NOWHERE = "has jumped to where there is no memory",
}

local LOOK_EVERY, FREE_LOOK_EVERY = 4, 60

---@type {pc: integer, cause: string, key: string, undo: function, alive?: boolean}?
local suspect
---@type table<string, true> by address and bytes
local innocent = {}
local looked_at = -1

host.on_game_change(function() innocent, crash.found = {}, nil end)

---@param pc integer
---@param mode? string
---@return string? cause
local function fault_at(pc, mode)
  local bytes = pc >= 0 and pc < host.game().bus.size and code.bytes_at(pc) or ""
  local step = bytes ~= "" and code.cpu().decode(bytes, pc, mode) or {}
  if step.kind == "call" and step.target == pc and not step.conditional then return "calls itself for ever" end
  return step.kind == "illegal" and "is at an illegal instruction" or nil
end

---Some code keeps data in the stack pointer, so a wild one alone is no crash.
---@param pc integer
---@param mode? string
---@return boolean
local function recurses(pc, mode)
  local walker = Walker.new()
  local here = walker:frame(pc, mode)
  for _, callee in ipairs(walker:walk(here, true).callees) do
    if walker:walk(walker:frame(callee, mode), true).seen[Walker.key(here)] then return true end
  end
  return false
end

---@return integer? pc
---@return string? cause
local function look()
  local cpu, registers = code.cpu(), tasks.on_host(host.adapter.registers)
  local pc, mode = registers.pc, code.mode(registers)
  if pc < (cpu.firmware_end or 0) then
    return cpu.stack_of(registers) == "undefined" and pc or nil, "is at an illegal instruction"
  elseif cpu.firmware_end and not map.behind(pc) then
    return pc, crash.NOWHERE
  elseif cpu.firmware_end and not map.behind(registers.sp) and recurses(pc, mode) then
    return pc, "has run out of stack in a recursion"
  end
  -- A CPU may stop with its counter past the opcode. The GBA's BIOS goes back two Thumb instructions.
  local beside = cpu.aligns and mode == "thumb" and not cpu.decode(code.bytes_at(pc), pc, mode).kind and pc + 2
    or not code.is_between_instructions() and pc - 1
  local cause = fault_at(pc, mode)
  if cause or not beside then return cause and pc, cause end
  cause = fault_at(beside, mode)
  return cause and beside, cause
end

---@return boolean
local function can_look()
  return capabilities.has("watch") and code.cpu().decode ~= nil
end

-- A frame's end is all that tells where an emulator that splits instructions is stuck.
function crash.on_frame()
  if suspect then
    suspect.undo()
    innocent[suspect.key] = suspect.alive
    if not suspect.alive and look() == suspect.pc then crash.found, crash.cause = suspect.pc, suspect.cause end
    suspect = nil
  elseif timeline.frames % LOOK_EVERY == 0 and can_look() and not code.is_between_instructions() then
    local pc, cause = look()
    local key = pc and pc .. code.bytes_at(pc)
    if pc and pc == crash.found then return end
    crash.found = nil
    if not (pc and cause and key) or innocent[key] then return end
    local watched = { pc = pc, cause = cause, key = key }
    watched.undo = host.adapter.watch("exec", nil, function(running)
      watched.alive = watched.alive or running ~= pc or nil
    end)
    suspect = watched
  end
end

---Bring `crash.found` up to date, where that is safe.
---@param held boolean the game stands; one that runs is looked at less often
function crash.review(held)
  local due = timeline.frames - looked_at >= (held and 1 or FREE_LOOK_EVERY) or timeline.frames < looked_at
  if not (due or crash.found) or not can_look() then return end
  looked_at = timeline.frames
  if code.is_between_instructions() then
    crash.found, crash.cause = look()
  elseif crash.found ~= look() then
    crash.found = nil
  end
end

return crash
