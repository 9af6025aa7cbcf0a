-- mGBA's own API, as snippets see it.

local import = ...
local events = import("adapter.events")
local guards = import("adapter.guards")
local proxy = import("adapter.proxy")
local host = import("base.host")
local limits = import("base.limits")
local adapter = import("emulators.mgba.adapter")
local controls = import("emulators.mgba.controls")
local cpu = import("emulators.mgba.cpu")
local loop = import("emulators.mgba.loop")
local memories = import("emulators.mgba.memories")
local states = import("emulators.mgba.states")
local writes = import("machine.writes")
local time = import("mcp.time")
local tracked = import("runtime.callbacks")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local environment = import("sandbox.environment")
local sandbox = import("sandbox.policy")
local marks = import("values.marks")

local EVENTS = "alarm crashed frame keysRead reset savedataUpdated shutdown sleep start stop"
  .. (system and " rumble memoryBlocksChanged key mouseButton mouseMove mouseWheel gamepadButton gamepadHat" or "")

---@param event any
---@param fn function
---@param label? string
---@return integer id
local function add_callback(event, fn, label)
  if type(event) ~= "string" or not (" " .. EVENTS .. " "):find(" " .. event .. " ", 1, true) then
    error(("write callbacks:add(event, fn), with one of these events: %s"):format(EVENTS), 0)
  end
  local id = tracked.add(event, fn, label).id
  tasks.on_host(loop.listen, event, function(...)
    local arguments = table.pack(...)
    for at = 1, arguments.n do
      local value = arguments[at]
      if type(value) == "userdata" then arguments[at] = proxy.new(function() return value end, event) end
    end
    events.dispatch(event, table.unpack(arguments, 1, arguments.n))
  end)
  return id
end


---@type GuardTable
local GUARDS = {
  refused = "loadFile loadSaveFile autoloadSave saveStateSlot getBucket",
  paths = { ["screenshot saveStateFile save"] = { at = 2, use = "write" },
    ["loadFont loadStateFile"] = { at = 2, use = "read" }, load = { at = 1, use = "read" } },
  loads = "loadState%a+",
  plays = "setKeys addKeys? clearKeys?",
  edits = "writeRegister",
}

---What takes a method's place, by its name.
---@type table<string, fun(method: any): any>
local rules = {}

---@type Rules
local function adapt(name, member)
  if rules[name] then member = rules[name](member) end
  return type(member) == "function" and guards.apply(GUARDS, tostring(name), member) or member
end

function rules.screenshot(method)
  return tasks.on_host(controls.has_picture) and method or nil
end

for _, name in ipairs({ "loadStateSlot", "loadStateBuffer", "loadStateFile" }) do
  rules[name] = function(method)
    return function(self, source, flags)
      local loaded = method(self, source, table.unpack({ flags }))
      tasks.on_host(states.settle)
      return loaded
    end
  end
end

---What each object that can be written to is, among the game's regions. The GBA has its ROM three times.
local WRITTEN = { emu = "bus", cart0 = "cart0", cart1 = "cart0", cart2 = "cart0", sram = "save", flash = "save",
  eeprom = "save" }

for name, size in pairs({ write8 = 1, write16 = 2, write32 = 4 }) do
  rules[name] = function(method)
    return function(self, at, ...)
      local handle = WRITTEN[(marks.opaque[self] or ""):match("^emu%.memory%.(.*)") or marks.opaque[self]]
      local arguments, start = table.pack(...), math.tointeger(at) or 0
      -- The GBA aligns a wide write, and until it has used its save memory that is no region.
      writes.around(host.game().by_handle[handle] or handle and { battery = true },
        memories.is_gba and start & -size or start, size,
        function() method(self, at, table.unpack(arguments, 1, arguments.n)) end)
    end
  end
end

function rules.readRange(method)
  return function(self, address, length, ...)
    if math.type(length) and (length < 0 or length > limits.read_bytes) then
      error(("readRange takes a length from 0 to %d"):format(limits.read_bytes), 0)
    end
    return method(self, address, length, ...)
  end
end

function rules.readRegister(method)
  return function(self, name, ...)
    local value = cpu.spare_register(name) or method(self, name, ...)
    return math.type(value) and not memories.is_gba and value & cpu.game_boy_mask(name) or value
  end
end

---What each makes of the keys that the native API keeps down.
local KEEPS = {
  setKeys = function(_, keys) return keys end,
  addKeys = function(kept, keys) return kept | keys end,
  clearKeys = function(kept, keys) return kept & ~keys end,
  addKey = function(kept, key) return kept | 1 << key end,
  clearKey = function(kept, key) return kept & ~(1 << key) end,
}

for name, change in pairs(KEEPS) do
  rules[name] = function(method)
    return function(self, keys, ...)
      method(self, keys, ...)
      adapter.keep_buttons(change(adapter.kept_buttons(), math.tointeger(keys) or 0))
    end
  end
end

function rules.runFrame() return function() timeline.wait(1) end end
function rules.step() return function() import("mcp.code").step(1) end end
function rules.reset() return time.reset_at_once end

for _, name in ipairs({ "setBreakpoint", "setWatchpoint", "setRangeWatchpoint" }) do
  rules[name] = function()
    return function(_, fn, ...)
      local arguments, label = events.split_label(...)
      local function attach(callback)
        local id = tasks.on_host(function()
          return emu[name](emu, function(details)
            local plain = {}
            for key, value in pairs(details or {}) do plain[key] = value end
            pcall(events.fire, callback, plain)
          end, table.unpack(arguments))
        end)
        if id < 0 then
          error("this mGBA has no debugger attached; mcp.who_writes and mcp.run_until work without one", 0)
        end
        return function() tasks.on_host(function() return emu and emu:clearBreakpoint(id) end) end
      end
      return tracked.add(name:sub(4):lower(), fn, label, { attach = attach }).id
    end
  end
end

function rules.clearBreakpoint() return function(_, id) return tracked.remove(id) end end

---@param value any
---@return any
local function plain_copy(value)
  if type(value) ~= "userdata" then return value end
  local copy = {}
  for key, field in pairs(value) do copy[key] = plain_copy(field) end
  return copy
end

---mGBA's `socket` is Lua code on top of `_socket` and `callbacks`. A copy that has the snippets'
---versions of those works in coroutines, and its hidden callbacks are tracked.
---@param globals table
---@return table
local function copy_socket_library(globals)
  local env = setmetatable({}, { __index = function(_, name) return globals[name] or _G[name] end })
  local copies = {}
  ---@param value any
  ---@return any
  local function copy(value)
    if type(value) == "function" then return load(string.dump(value), "=socket", "b", env) end
    if type(value) ~= "table" or copies[value] then return copies[value] or value end
    local result = {}
    copies[value] = result
    for key, field in pairs(value) do result[key] = copy(field) end
    return setmetatable(result, copy(getmetatable(value)))
  end
  env.socket = copy(socket)
  local function drop(self)
    self._s = nil
    collectgarbage()
  end
  function env.socket._mt.__index.close(self)
    tracked.remove(self._onframecb)
    drop(self)
  end
  local methods = env.socket._tcpMT.__index
  local hook = methods._hook
  function methods._hook(self, status)
    local ok, problem = hook(self, status)
    local polls = tracked.of("frame")
    if ok then polls[#polls].detach = function() drop(self) end end
    return ok, problem
  end
  return env.socket
end

function adapter.expose(globals)
  for name in ("emu util system image canvas input storage _socket"):gmatch("%S+") do
    if _G[name] or name == "emu" then globals[name] = proxy.new(function() return _G[name] end, name, adapt) end
  end
  globals.C = plain_copy(C)
  globals._socket = sandbox.guard_library("_socket", globals._socket)
  globals.socket = sandbox.guard_library("socket", copy_socket_library(globals))
  globals.callbacks = {
    add = function(_, ...) return add_callback(...) end,
    remove = function(_, id) tracked.remove(id) end,
    oneshot = system and function(_, event, fn, label)
      local id
      id = add_callback(event, type(fn) == "function" and function(...)
        tracked.remove(id)
        return fn(...)
      end or fn, label)
      return id
    end,
  }
  local real_console = proxy.new(function() return console end, "console", adapt)
  globals.console = {}
  function globals.console.createBuffer(_, ...)
    if controls.has_window() then return real_console:createBuffer(...) end
    -- Text buffers are part of the window, and asking for one without it crashes mGBA.
    return setmetatable({}, { __index = function() return function() return 0 end end })
  end
  for _, level in ipairs({ "log", "warn", "error" }) do
    globals.console[level] = function(self, ...)
      if self ~= globals.console then error(("write console:%s(...), with a colon"):format(level), 0) end
      environment.log(...)
    end
  end
end

function adapter.names()
  local names = {}
  for name in import("boot").text_of("help/mgba.md"):gmatch("(%a%w+)%(") do
    if emu and emu[name] ~= nil then names[#names + 1] = "emu:" .. name end
  end
  for domain in pairs(emu and emu.memory or {}) do names[#names + 1] = "emu.memory." .. domain end
  return names
end

return true
