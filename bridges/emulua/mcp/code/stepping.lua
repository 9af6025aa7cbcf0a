-- `mcp`: running single instructions and single routines, and the calls that are under way.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local text = import("base.text")
local capabilities = import("machine.capabilities")
local code = import("machine.code")
local crash = import("machine.flow.crash")
local returns = import("machine.flow.returns")
local Unwinder = import("machine.flow.unwinder")
local places = import("machine.places")
local machine = import("machine.state")
local targets = import("machine.targets")
local hits = import("mcp.code.hits")
local listing = import("mcp.code.listing")
local stops = import("mcp.code.stops")
local memory = import("mcp.memory")
local hold = import("runtime.hold")
local timeline = import("runtime.timeline")
local check = import("values.check")

interrupts.allow()

local stepping = {}

local MOST_STEPS = 10000000

---Run some instructions, telling `each` of the address of the next one after each.
---@param count integer
---@param each? fun(pc: integer)
local function run_instructions(count, each)
  local left = count
  local done, lapsed = timeline.run_to(nil, function(pc)
    left = left - 1
    if each then each(pc) end
    return left == 0
  end, stops.FRAMES + count // 1000)
  if not done then error(lapsed or ("the CPU went to sleep after %d instructions"):format(count - left), 0) end
end

---@return Frame[] as `Unwinder:frames` gives them
local function frames_here()
  code.require_flow()
  crash.review(true)
  if not (code.is_between_instructions() or crash.found) then
    capabilities.require("step")
    local ran, problem = pcall(machine.to_instruction) -- A crash shows by the time that this gives up.
    if not (ran or crash.found) then error(problem, 0) end
  end
  local registers = memory.registers()
  return Unwinder.new():frames(crash.found or registers.pc, registers)
end

---@return table[]
function stepping.backtrace()
  capabilities.require("registers")
  return hits.callers(frames_here())
end

---@param resumes integer
---@param sp? integer
---@param stack? string
local function run_to_return(resumes, sp, stack)
  local target = code.cpu().link_register and targets.of({ address = resumes }, 1) or nil
  local done, lapsed = timeline.run_to(target, returns.watcher(resumes, sp, stack), stops.FRAMES)
  if not done then error(lapsed or ("the routine did not return in %d frames"):format(stops.FRAMES), 0) end
end

---@param caller Frame
local function run_back_to(caller)
  run_to_return(caller.resumes, not caller.adrift and caller.registers.sp or nil, caller.stack)
end

local moves = {}

function moves.out()
  run_back_to(frames_here()[1] or error("no call is under way here, so there is nothing to step out of", 0))
end

---@param before Frame[]
---@return Frame? what an interrupt has just interrupted
local function newly_interrupted(before)
  local caller = frames_here()[1]
  for _, earlier in ipairs(before) do
    if caller and earlier.interrupt and earlier.pc == caller.pc then return nil end
  end
  return caller and caller.interrupt and caller or nil
end

function moves.over()
  local before = frames_here()
  local here = before[0]
  local step = Unwinder.new().walker:decode(here) or {}
  if step.kind == "call" then return run_to_return(here.pc + step.size, here.registers.sp, here.stack) end
  capabilities.require("step")
  machine.to_instruction()
  -- A sleeping CPU has woken to an interrupt by now, and one may also come before the instruction, or after it.
  for _ = 1, 2 do
    local interrupted = newly_interrupted(before)
    if interrupted then run_back_to(interrupted) end
    if memory.registers().pc ~= here.pc then return end
    run_instructions(1)
    if step.target == here.pc and memory.registers().pc == here.pc then return end
  end
end

---@param how? integer|"over"|"out"
---@return table stop
function stepping.step(how)
  if type(how) == "string" then
    capabilities.require(code.cpu().link_register and "watch" or "step")
    capabilities.require("hold")
    check.choice(how, "step", moves)()
    return stops.here()
  end
  capabilities.require("step")
  local count = check.integer(how or 1, "the count", 1, MOST_STEPS)
  machine.to_instruction()
  run_instructions(count)
  return stops.here()
end

---@param before table<string, integer>
---@param after table<string, integer>
---@return string?
local function changes(before, after)
  local list = {}
  for _, name in ipairs(text.sorted_keys(after)) do
    if name ~= "pc" and after[name] ~= before[name] then list[#list + 1] = ("%s=%02X"):format(name, after[name]) end
  end
  return list[1] and table.concat(list, " ")
end

---@param count? integer
---@return table[]
function stepping.trace(count)
  capabilities.require("step")
  count = check.integer(count or 20, "the count", 1, listing.MOST_LINES)
  machine.to_instruction()
  local rows, instructions, before = {}, {}, memory.registers()
  ---@param pc integer
  local function begin(pc)
    local hit = code.hit(pc, code.mode(before))
    local row = places.attach({ pc = pc, label = hit.label, at = hit.at, line = hit.line }, places.of(hit, 1))
    rows[#rows + 1], instructions[row] = row, code.running(pc, before)
  end
  begin(before.pc or error("mcp.trace does not know this system's program counter; mcp.step works", 0))
  run_instructions(count, function(pc)
    local after = host.adapter.registers()
    rows[#rows].changed, before = changes(before, after), after
    if #rows < count then begin(pc) end
  end)
  hold.take()
  code.annotate(rows, instructions)
  return listing.of(rows)
end

return stepping
