-- What stands between an emulator's events and Lua that may fail.

local import = ...
local boot = import("boot")
local breath = import("adapter.breath")
local bridge = import("core.bridge")
local callbacks = import("runtime.callbacks")

local events = {}

---A handler that does nothing once the bridge has stopped, and whose errors never reach the emulator.
---@param handler function
---@return function
function events.guarded(handler)
  return function(...)
    if not bridge.running then return end
    local ok, result = boot.pcall(handler, ...)
    if ok then return result end
    boot.pcall(bridge.fail, result)
  end
end

---Run one of the snippets' callbacks, unless the game is only taking a breath.
---@param callback Callback
---@return any ...
function events.fire(callback, ...)
  if not breath.under_way() then return callbacks.fire(callback, ...) end
end

---Likewise, all of one event's.
---@param event string
function events.dispatch(event, ...)
  if not breath.under_way() then callbacks.dispatch(event, ...) end
end

---One native callback for each event runs the snippets' own, so they can come and go at any time.
---@param register fun(event: string, handler: function): any gives an id
---@return fun(event: string, handler?: function) listen the first handler for an event stays
---@return table<string, any> ids
function events.listener(register)
  local ids = {}
  return function(event, handler)
    ids[event] = ids[event] or register(event, events.guarded(handler or function(...) events.dispatch(event, ...) end))
  end, ids
end

---Each native registration takes a label as one more argument.
---@return table arguments packed, without it
---@return string? label
function events.split_label(...)
  local arguments = table.pack(...)
  if type(arguments[arguments.n]) ~= "string" then return arguments end
  local label = arguments[arguments.n]
  arguments[arguments.n], arguments.n = nil, arguments.n - 1
  return arguments, label
end

return events
