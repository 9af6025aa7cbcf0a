-- `mcp`: running until an instruction, an access or a condition.

local import = ...
local interrupts = import("base.interrupts")
local limits = import("base.limits")
local capabilities = import("machine.capabilities")
local code = import("machine.code")
local Sites = import("machine.flow.sites")
local Unwinder = import("machine.flow.unwinder")
local places = import("machine.places")
local targets = import("machine.targets")
local hits = import("mcp.code.hits")
local watching = import("mcp.code.watching")
local who = import("mcp.code.who")
local memory = import("mcp.memory")
local changes = import("runtime.changes")
local hold = import("runtime.hold")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local check = import("values.check")

interrupts.allow()

local stops = { FRAMES = 300 }

---Hold the game where it has stopped, and describe the place.
---@return table
function stops.here()
  hold.take()
  local registers = memory.registers()
  if not registers.pc then return { registers = registers } end
  local hit = code.hit(registers.pc, code.mode(registers))
  hits.complete(hit, Unwinder.new():frames(hit.pc, registers), registers)
  code.annotate({ hit }, { [hit] = code.running(hit.pc, registers) })
  return hits.as_stop(hit, registers)
end

-- What a condition gets. Most look at neither of these, and it may be asked for each instruction.
local Candidate = {}

function Candidate:__index(key)
  if key == "registers" then self.registers = memory.registers() end
  if key == "callers" then self.callers = hits.callers(Unwinder.new():frames(self.registers.pc, self.registers)) end
  return rawget(self, key)
end

---A condition runs inside the emulator's hook, as a callback does.
---@param when? function
---@return fun(candidate: table): boolean? holds true also if it has failed
---@return fun() raise its failure
local function condition(when)
  if when == nil then return function() return true end, function() end end
  check.type(when, "`when`", "function")
  local origin, failure = tasks.current.origin, nil
  return function(candidate)
    local outer = changes.firing
    changes.firing = true
    local task = tasks.run({ origin = origin, name = "condition", seconds = limits.callback_seconds }, when,
      setmetatable(candidate, Candidate))
    changes.firing = outer
    failure = task.stop and { value = "the condition was stopped: " .. task.stop } or task.failure
    return failure ~= nil or task.results[1] and true
  end, function()
    if failure then error(failure.value, 0) end
  end
end

---@param where any nil for every instruction
---@param holds fun(candidate: table): boolean?
---@param frames integer
---@param action? function
---@return table|false stop
---@return string? problem
local function to_instruction(where, holds, frames, action)
  local place = where and code.place(where)
  local target, distance
  if place then target, distance = targets.of(place, 1) else capabilities.require("step") end
  local reached, lapsed = timeline.run_to(target, function(pc)
    return (not distance or distance(pc) == 0) and holds({ pc = pc })
  end, frames, action)
  if reached then return stops.here() end
  return false, lapsed or (place and "%s was not reached in %d frames" or "%s did not hold in %d frames")
    :format(place and places.describe(place) or "the condition", frames)
end

---A row's callers are those of its first access, and only the first few are sure to be the same for a later one.
---@param first table[]
---@param registers table<string, integer> just after that later one
---@return table[]
local function callers_now(first, registers)
  local now = hits.callers(Unwinder.new():frames(registers.pc, registers))
  for index = 1, Sites.CALLERS do
    local old, new = first[index] or {}, now[index] or {}
    if old.interrupt and new.interrupt then break end
    -- The instruction was a call or a return, or an interrupt has come.
    if old.pc ~= new.pc then return table.move(first, 1, Sites.CALLERS, 1, {}) end
  end
  return now
end

---@param kind "read"|"write"
---@param options table
---@param holds fun(candidate: table): boolean?
---@param frames integer
---@param action? function
---@return table|false stop
---@return string? problem
local function to_access(kind, options, holds, frames, action)
  local accesses, place = who.prepare(kind, options[kind], options.length or options.type)
  local found, lapsed
  accesses.each = true
  do
    local _ <close>, main = watching.start(accesses, place, function()
      local touch = accesses.latest --[[@as Touch]]
      local row = touch.row
      accesses.latest = nil
      local candidate = { pc = row.pc, address = touch.address, old = touch.old, value = touch.new, dma = row.dma,
        new = kind == "write" and touch.new or nil, source = touch.source, callers = row.callers }
      found = found or holds(candidate) and touch or nil
      return found == touch
    end)
    timeline.run_for(frames, function() return found ~= nil end, main, action)
    lapsed = main.lapsed
  end
  if not found then
    return false, lapsed or ("no %s of %s%s in %d frames"):format(kind, places.describe(place),
      options.when and " met the condition" or "", frames)
  end
  hold.take()
  local stop, registers = found.row, memory.registers()
  stop.callers = stop.callers and callers_now(stop.callers, registers)
  code.annotate({ stop }, accesses.instructions)
  stop.count, stop.first, stop.last, stop.name = nil, nil, nil, nil
  stop.address, stop.source, stop.old, stop[kind == "write" and "new" or "value"] = found.address, found.source,
    found.old, found.new
  return hits.as_stop(stop, registers)
end

---@param where any a place, or options
---@param action? integer|function how many frames to try, or what to do meanwhile
---@return table|false stop
---@return string? problem
function stops.run_until(where, action)
  capabilities.require("watch")
  capabilities.require("hold")
  local is_options = type(where) == "table" and (where.exec or where.write or where.read or where.when or where.action)
  local options = is_options and check.options(where, "exec write read when action type length")
    or { [type(where) == "function" and "when" or "exec"] = where }
  local places_given = (options.exec and 1 or 0) + (options.write and 1 or 0) + (options.read and 1 or 0)
  if places_given > 1 or places_given == 0 and not options.when then
    error("mcp.run_until takes a place, or one of {exec = place}, {write = place}, {read = place} and {when = fn}", 0)
  end
  action = action or options.action
  local play = type(action) == "function" and action or nil
  local frames = play and stops.FRAMES or check.integer(action or stops.FRAMES, "frames", 1)
  local holds, raise = condition(options.when)
  local kind = options.write and "write" or options.read and "read"
  local stop, problem
  if kind then
    stop, problem = to_access(kind, options, holds, frames, play)
  else
    stop, problem = to_instruction(options.exec, holds, frames, play)
  end
  raise()
  if stop then return stop end
  return false, problem
end

return stops
