-- Sets the emulator's hooks that feed one gathering of accesses.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local code = import("machine.code")
local places = import("machine.places")
local targets = import("machine.targets")
local TransferWatch = import("mcp.code.transfers")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")

interrupts.allow()

local watching = {}

local WIDEST = 4

---@param kind "read"|"write"
---@param place Place
---@param length integer
---@param fn fun(distance: integer, ...) also gets what a watcher does
---@param after? Watcher for the instruction after an access
---@return {lapsed?: string} watch
---@return boolean? tells_pc
local function watch_range(kind, place, length, fn, after)
  -- A wide access begins before the place, where a hook on the place itself may not hear of it.
  local cpu, lead = code.cpu(), 0
  if host.adapter.hooks_match_start and cpu.width then
    local start = place.offset or place.address
    lead = math.min(start % cpu.aligns + WIDEST - cpu.aligns, start & 0xFFFF)
  end
  local target, distance = targets.of(places.shift(place, -lead), length + lead)
  local watch, tells_pc
  target.stops = after ~= nil
  watch, tells_pc = timeline.watch(kind, target, function(used, ...)
    local past = distance(used)
    if not past then return end
    fn(past - lead, used, ...)
    return tells_pc and after
  end)
  return watch, tells_pc
end

---@param list table[] of watches
---@return table all to close
local function together(list)
  return tasks.defer(function()
    for _, watch in ipairs(list) do local _ <close> = watch end
  end)
end

---Hear of each write that may be to a range, without the cost of knowing its instruction.
---@param place Place
---@param length integer
---@param fn function
---@return table all to close
function watching.roughly(place, length, fn)
  local list, by_bytes = {}, (code.cpu().aligns or 1) == 1
  local all = together(list)
  list[1] = watch_range("write", place, length, function(distance, _, _, _, _, facts)
    if distance < length and distance + (facts and facts.width or by_bytes and 1 or WIDEST) > 0 then fn() end
  end)
  for _, watch in ipairs(TransferWatch.all("write", targets.of(place, length))) do
    for _, span in ipairs(watch:spans()) do
      list[#list + 1] = watch_range("write", { address = span[1] }, span[2], function(distance, _, _, _, value)
        watch:on_write(span[1] + distance, 1, value)
        if not by_bytes or span[1] + distance == watch.transfer.register and watch:on_start() ~= false then fn() end
      end)
    end
  end
  return all
end

---@param accesses Accesses
---@param place Place
---@param after? Watcher is called before an instruction that follows an access, and perhaps before others
---@return table all to close
---@return {lapsed?: string} main
function watching.start(accesses, place, after)
  local list = {}
  local all = together(list)
  local function before_instruction(pc)
    accesses:on_instruction(pc)
    return after and accesses.latest and after(pc)
  end
  local main, tells_pc = watch_range(accesses.kind, place, accesses.length, function(...) accesses:on_access(...) end,
    after and before_instruction)
  list[1] = main
  for _, watch in ipairs(TransferWatch.all(accesses.kind, targets.of(place, accesses.length))) do
    accesses.transfer = accesses.kind == "write" and (accesses.transfer or watch.transfer) or nil
    for _, span in ipairs(watch:spans()) do
      list[#list + 1] = watch_range("write", { address = span[1] }, span[2], function(distance, ...)
        if distance < span[2] then accesses:on_register(watch, span[1] + distance, ...) end
      end, after and before_instruction)
    end
  end
  list[#list + 1] = not tells_pc and timeline.watch("exec", nil, before_instruction) or nil
  -- The instruction at a stop has been announced already.
  if timeline.at_instruction then accesses:on_instruction(tasks.on_host(host.adapter.registers).pc) end
  return all, main
end

return watching
