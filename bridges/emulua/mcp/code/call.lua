-- `mcp`: running one routine out of turn.
--
-- The routine runs on a machine that is then thrown away. A state brings the old one back, and what the routine has
-- changed in memory is copied over. So no time passes.

local import = ...
local host = import("base.host")
local text = import("base.text")
local recorder = import("history.recorder")
local capabilities = import("machine.capabilities")
local code = import("machine.code")
local detour = import("machine.flow.detour")
local returns = import("machine.flow.returns")
local places = import("machine.places")
local raw = import("machine.raw")
local machine = import("machine.state")
local writes = import("machine.writes")
local listing = import("mcp.code.listing")
local memory = import("mcp.memory")
local callbacks = import("runtime.callbacks")
local changes = import("runtime.changes")
local output = import("runtime.output")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local check = import("values.check")
local marks = import("values.marks")

local call = {}

local DEFAULT_LIMIT, MOST_LIMIT, FEWEST_A_FRAME = 100000, 2000000, 5000
local SAMPLE = 64

---@return table<Region, string> all that the game can write; a second CPU's memory is its own
local function read_memories()
  local contents = {}
  for name, region in pairs(host.game().regions) do
    contents[region] = not region.is_rom and name ~= "aram" and raw.read(region, 0, region.size) or nil
  end
  return contents
end

---@param wanted table<Region, string>
---@param write function
local function set_memories(wanted, write)
  for region, content in pairs(wanted) do raw.write_changes(region, 0, content, write) end
end

---@param registers table<string, integer> as they are
---@param given any
---@return table<string, integer>
local function with_given(registers, given)
  for name, value in next, check.type(given or {}, "the registers", "table") do
    local high, low = tostring(name):lower():match("^(%a)(%a)$")
    if high and not registers[high .. low] and registers[high] and registers[low] then
      registers[high], registers[low] = check.integer(value, name, 0, 0xFFFF) >> 8, value & 0xFF
    else
      check.choice(name, "register", registers)
      registers[name:lower()] = check.integer(value, name, 0, 0xFFFFFFFF)
    end
  end
  return registers
end

---@param loan Loan
---@param over fun(pc: integer): boolean?
---@param limit integer
local function run_routine(loan, over, limit)
  local window, count, switched, returned = loan.window, 0, false, false
  local wrote_to_mapper = false
  local _ <close> = window and timeline.watch("write", { addresses = { window.address & 0x8000 }, length = 0x8000,
    period = 0x10000 }, function() wrote_to_mapper = true end)
  over(memory.registers().pc)
  timeline.run_to(nil, function(pc)
    if wrote_to_mapper and window then
      wrote_to_mapper = false
      switched = raw.read(host.game().bus, window.address, SAMPLE) ~= window.content:sub(1, SAMPLE)
    end
    count, returned = count + 1, over(pc) or false
    return returned or switched or count >= limit
  end, 2 + limit // FEWEST_A_FRAME)
  if switched then
    error("the routine switches banks, and its own is not switched in; stop where it is, with mcp.run_until", 0)
  elseif not returned then
    local at = memory.registers().pc
    error(("the routine did not return within %d instructions, and was at %s; it may wait for an interrupt")
      :format(limit, code.hit(at).at or ("0x%X"):format(at)), 0)
  end
end

---@param loan Loan
---@param place Place
---@param mode? string
---@param registers table<string, integer>
---@param limit integer
---@return table<string, integer> registers
---@return table<Region, string> memories
local function attempt(loan, place, mode, registers, limit)
  local cpu, entry, before = code.cpu(), places.address(place), read_memories()
  local resumes, sp = nil, registers.sp
  if cpu.prelude then
    local fits, prelude = pcall(cpu.prelude, registers, entry, host.game().console.quiet or {})
    if not fits then error("a value is too wide for its register", 0) end
    detour.by_prelude(loan, place, entry, prelude)
    sp = memory.registers().sp + 1
  else
    resumes = detour.by_jump(entry, mode, registers)
  end
  -- The game has run on a little, but the routine must meet its memory as it was, apart from the return address.
  local top = cpu.prelude and (cpu.top_of_stack or math.tointeger)(sp - 1)
  local link = top and memory.bytes(top, cpu.links[1])
  set_memories(before, raw.write)
  if link then memory.write(top, link) end
  run_routine(loan, returns.watcher(resumes, sp), limit)
  return memory.registers(), read_memories()
end

---@param where any
---@param given? table<string, integer>
---@param limit? integer instructions
---@return table<string, integer> registers
function call.call(where, given, limit)
  for _, needed in ipairs({ "step", "states", "patches" }) do capabilities.require(needed) end
  code.require_flow()
  local task, cpu, place = tasks.current, code.cpu(), code.place(where)
  if not task.is_call then error("mcp.call works only in a call, not in a callback or in spawned work", 0) end
  limit = check.integer(limit or DEFAULT_LIMIT, "the limit", 1, MOST_LIMIT)
  with_given(memory.registers(), given)
  local mode = listing.mode_at(where)
  if host.adapter.states_need == "frame" and timeline.at_instruction then timeline.wait(1) end
  changes.before(true)
  local state, back = machine.save(), false
  local go_on = recorder.pause()
  local unrecorded <close> = tasks.defer(function() go_on(back, state) end)
  machine.load(state, "restore") -- With a movie open, say, there would be no way back.
  local own = memory.registers()
  local registers = memory.registers()
  if cpu.stack_of and cpu.stack_of(own) ~= "user" then -- The other modes' stacks are tiny.
    registers.sp = tasks.on_host(host.adapter.banked_registers).sp_user
  end
  ---@type Loan
  local loan = { undo = {} }
  local ok, result, memories
  do
    local frames_back, callbacks_back = timeline.set_aside(), callbacks.set_aside()
    task.unstoppable = true
    local _ <close> = tasks.defer(function()
      task.unstoppable = nil
      detour.give_back(loan)
      callbacks_back()
    end)
    ok, result, memories = pcall(attempt, loan, place, mode, with_given(registers, given), limit)
    detour.give_back(loan)
    if host.adapter.states_need == "frame" and timeline.at_instruction then timeline.wait(1) end
    frames_back()
    machine.load(state, "restore")
    back = true
    do local _ <close> = unrecorded end
    if ok then tasks.atomic(set_memories, memories, writes.put) end
  end
  for region, content in pairs(ok and memories or {}) do
    if not region.is_work and raw.read(region, 0, region.size) ~= content then
      output.notice(("some of the routine's writes to %s were lost, as that is locked just now"):format(region.name))
    end
  end
  if not ok then error(text.head(tostring(result), 300) .. ". The game is as it was", 0) end
  result.pc, result.sp, result.lr = own.pc, own.sp, own.lr
  return marks.as_hex(result)
end

return call
