-- Mesen's own API, as snippets see it.

local import = ...
local events = import("adapter.events")
local guards = import("adapter.guards")
local host = import("base.host")
local text = import("base.text")
local adapter = import("emulators.mesen.adapter")
local hooks = import("emulators.mesen.hooks")
local loop = import("emulators.mesen.loop")
local memories = import("emulators.mesen.memories")
local map = import("machine.map")
local writes = import("machine.writes")
local tracked = import("runtime.callbacks")
local changes = import("runtime.changes")
local timeline = import("runtime.timeline")
local environment = import("sandbox.environment")
local sandbox = import("sandbox.policy")

local CPU, BUS, sizes, type_names = memories.CPU, memories.BUS, memories.sizes, memories.type_names

---@param number any
---@param what string
---@return integer
local function check_memory_type(number, what)
  if type_names[number] then return number end
  error(("%s needs a memory type that this game has, not %s; valid in emu.memType: %s")
    :format(what, tostring(number), table.concat(text.sorted_keys(sizes), ", ")), 0)
end

---@param enumeration table<string, integer>
---@param number any
---@param what string
---@return string
local function name_in(enumeration, number, what)
  for name, value in pairs(enumeration) do
    if value == number then return name end
  end
  error(("%s is not one of emu.%s: %s"):format(tostring(number), what,
    table.concat(text.sorted_keys(enumeration), ", ")), 0)
end

---The fifth argument is the CPU, but models have learned to put the memory type there.
---@param rest table the arguments after the addresses, without the label
---@return integer cpu
---@return integer memory
local function cpu_and_memory(rest)
  local cpu, memory = rest[1] or CPU, rest[2]
  if rest.n == 0 or rest.n == 1 and rest[1] == CPU then return CPU, BUS end
  if rest.n == 1 then cpu, memory = nil, rest[1] end
  memory = check_memory_type(memory, "emu.addMemoryCallback") & ~memories.NO_SIDE_EFFECTS
  cpu = cpu or emu.cpuType[type_names[memory]:match("^%l+%d?")] or CPU
  return emu.cpuType[name_in(emu.cpuType, cpu, "cpuType")], memory
end

---@param fn function
---@param kind integer
---@param first integer
---@return integer id
local function add_memory_callback(fn, kind, first, ...)
  local arguments, label = events.split_label(...)
  local last = arguments.n > 0 and arguments[1] or first
  local cpu, memory = cpu_and_memory(table.pack(table.unpack(arguments, 2, arguments.n)))
  first, last = math.tointeger(first), math.tointeger(last)
  if not (first and last and first >= 0 and last >= first and last < 1 << 31) then
    error("emu.addMemoryCallback needs a start address, and an end address that is not below it", 0)
  end
  local function attach(callback)
    local function fire(address, value)
      local before = timeline.at_instruction
      timeline.at_instruction = before or kind == emu.callbackType.exec and cpu == CPU -- States work there.
      local results = table.pack(events.fire(callback, address, value))
      timeline.at_instruction = before
      hooks.flush()
      return results[results.n] -- Mesen looks at the last one.
    end
    return hooks.install({ kind = kind, first = first, last = last, cpu = cpu, memory = memory,
      fn = function(address, value) return hooks.in_coroutine(fire, address, value) end })
  end
  return tracked.add(name_in(emu.callbackType, kind, "callbackType"), fn, label, { attach = attach }).id
end

---@type GuardTable
local GUARDS = { refused = "emu.stop", loads = "emu.loadSavestate", plays = "emu.setInput",
  edits = "emu.setState emu.setCpuState", resets = "emu.reset emu.rewind" }

local WIDTHS = { write = 1, write32 = 4 }

---@param name string
---@return function
local function native_write(name)
  return function(address, value, memory)
    local kind, at = check_memory_type(memory, "emu." .. name) & ~memories.NO_SIDE_EFFECTS, math.tointeger(address) or 0
    changes.before(true) -- The banks may be others by the next instruction.
    -- On a bus, each byte may lie in another memory.
    local width, pieces = WIDTHS[name] or 2, {}
    local on_bus = type_names[kind]:find("Memory$") and at >= 0 and at + width <= sizes[type_names[kind]]
    for byte = at, on_bus and at + width - 1 or at do
      local place = on_bus and emu.convertAddress(byte, kind) or { address = byte, memType = kind }
      local region = host.game().by_handle[place.memType]
      local on_cpu_bus = on_bus and region and region.handle == BUS
      pieces[#pieces + 1] = on_cpu_bus and map.pieces(byte, 1)[1]
        or { region = region, offset = place.address, length = on_bus and 1 or width }
    end
    writes.across(pieces, function() emu[name](address, value, memory) end)
  end
end

function adapter.expose(globals)
  local api = {}
  for name, value in pairs(emu) do
    local called = "emu." .. name
    api[name] = value
    if type(value) == "table" then
      api[name] = {}
      for key, number in pairs(value) do api[name][key] = number end
    elseif name:find("^read") then
      api[name] = function(address, memory, ...) return value(address, check_memory_type(memory, called), ...) end
    elseif name:find("^write") then
      api[name] = native_write(name)
    elseif name == "getMemorySize" or name == "getCdlData" or name == "getAccessCounters" then
      api[name] = function(memory, ...) return value(memory or check_memory_type(nil, called), ...) end
    end
  end
  function api.addEventCallback(fn, kind, label)
    local event = name_in(emu.eventType, kind, "eventType")
    loop.listen(event)
    return tracked.add(event, fn, label).id
  end
  function api.removeEventCallback(id) tracked.remove(id) end
  api.addMemoryCallback, api.removeMemoryCallback = add_memory_callback, api.removeEventCallback
  for _, name in ipairs({ "breakExecution", "step", "resume" }) do
    api[name] = emu[name] and function(...)
      emu[name](...)
      loop.resumed, loop.asked_to_break = name ~= "breakExecution", name ~= "resume"
    end
  end
  api.reset = adapter.reset
  api.log, api.getScriptDataFolder = environment.log, function() return sandbox.work_folder():sub(1, -2) end
  for name, value in pairs(api) do
    if type(value) == "function" then api[name] = guards.apply(GUARDS, "emu." .. name, value) end
  end
  globals.emu = api
end

return true
