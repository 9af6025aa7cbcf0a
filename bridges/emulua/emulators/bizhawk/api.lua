-- BizHawk's own API, as snippets see it.

local import = ...
local events = import("adapter.events")
local adapter = import("emulators.bizhawk.adapter")
local harmless = import("emulators.bizhawk.harmless")
local hooks = import("emulators.bizhawk.hooks")
local pad = import("emulators.bizhawk.pad")
local safety = import("emulators.bizhawk.safety")
local tracked = import("runtime.callbacks")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local environment = import("sandbox.environment")
local sandbox = import("sandbox.policy")

---@param value any
---@return any
local function screened(value)
  if type(value) == "userdata" and not sandbox.lifted() then return tostring(value) end
  return value
end

---A function passed to the API is a callback: it is tracked, and runs under the limits.
---@param name string
---@param fn any
---@return function
local function wrap(name, fn)
  return function(...)
    local arguments = table.pack(...)
    for at = 1, arguments.n do
      local argument = arguments[at]
      if type(argument) == "function" then
        local callback = tracked.add(name, argument, nil, { between_frames = true })
        arguments[at] = function(...) return tracked.fire(callback, ...) end
      elseif type(argument) == "table" and getmetatable(argument) ~= nil then
        arguments[at] = {} -- .NET would run its metamethods outside the limits.
        for key, value in next, argument do arguments[at][key] = value end
      end
    end
    return screened(tasks.on_host(fn, table.unpack(arguments, 1, arguments.n)))
  end
end

---@param callback Callback
---@return string
local function guid_of(callback)
  return ("00000000-0000-4000-8000-%012d"):format(callback.id)
end

local listen, listeners = events.listener(function(name, handler) return event[name](handler, "emulua") end)

local MEMORY_EVENTS = { on_bus_read = "onmemoryread", on_bus_write = "onmemorywrite", on_bus_exec = "onmemoryexecute",
  on_bus_exec_any = "onmemoryexecuteany" }

---@param api table the snippets' `event`
local function track_events(api)
  for name in ("onframestart onframeend oninputpoll onloadstate onsavestate onexit onconsoleclose"):gmatch("%S+") do
    api[name] = function(fn, label)
      tasks.on_host(listen, name)
      return guid_of(tracked.add(name, fn, label))
    end
  end
  for name, alias in pairs(MEMORY_EVENTS) do
    api[name] = function(fn, ...)
      local address, label, scope = ...
      if name == "on_bus_exec_any" then address, label, scope = nil, ... end
      if type(address) == "string" then address, label, scope = nil, address, label end
      return guid_of(tracked.add(name, fn, label, { attach = function(callback)
        local function fire(...) return tracked.fire(callback, ...) end
        return tasks.on_host(hooks.install, function()
          if name == "on_bus_exec_any" then return event[name](fire, "emulua", scope) end
          return event[name](fire, address, "emulua", scope)
        end)
      end }))
    end
    api[alias] = api[name]
  end
  function api.unregisterbyid(id)
    return tracked.remove(math.tointeger(tonumber(tostring(id):match("%-8000%-(%d+)$"))))
  end
  function api.unregisterbyname(label)
    for _, callback in ipairs(tracked.list()) do
      if callback.label == label then return tracked.remove(callback.id) end
    end
    return false
  end
end

function adapter.expose(globals)
  for library in pairs(harmless) do
    globals[library] = type(_G[library]) == "table" and {} or nil
    for name, fn in pairs(globals[library] and _G[library] or {}) do
      if type(name) == "string" then globals[library][name] = wrap(library .. "." .. name, fn) end
    end
  end
  for _, name in ipairs({ "reboot_core", "openrom", "closerom" }) do
    globals.client[name] = function(...) return tasks.on_host(hooks.rebooting, client[name], ...) end
  end
  safety.install(globals)
  globals.luanet = sandbox.guard_library("luanet", luanet)
  track_events(globals.event)
  -- The real ones would suspend the bridge instead of the snippet, and on Mono lead to crashes.
  function globals.emu.frameadvance() timeline.wait(1) end
  function globals.emu.yield() timeline.wait_turn() end
  function globals.client.sleep(ms)
    for _ = 1, math.ceil((tonumber(ms) or 0) / 10) do
      tasks.on_host(client.sleep, 10)
      tasks.check_soon()
    end
  end
  globals.client.exactsleep = globals.client.sleep
  globals.console.log, globals.console.writeline = environment.log, environment.log
  function globals.console.write(...)
    for at = 1, select("#", ...) do environment.write(tostring((select(at, ...)))) end
  end
  local set_from_mnemonic = globals.joypad.setfrommnemonicstr
  function globals.joypad.setfrommnemonicstr(...)
    set_from_mnemonic(...)
    pad.note_mnemonic()
  end
  if globals.forms then
    -- The real one gives a .NET object. Every function that takes a colour takes this too.
    function globals.forms.createcolor(r, g, b, a) return a << 24 | r << 16 | g << 8 | b end
  end
end

return { listen = listen, listeners = listeners }
