-- `mcp`: code that runs apart from the call that brings it.

local import = ...
local host = import("base.host")
local background = import("runtime.background")
local callbacks = import("runtime.callbacks")
local check = import("values.check")

local library = { spawn = background.spawn, callbacks = callbacks.list }

---@param fn function
---@param label? string
---@return integer id
function library.on_frame(fn, label)
  return callbacks.add(host.frame_event(), fn, label).id
end

---@param which? string|integer a label or an id; all when left out
---@return integer removed
function library.clear(which)
  if math.type(which) == "integer" then return callbacks.remove(which) and 1 or 0 end
  return callbacks.clear(which ~= nil and check.type(which, "the label", "string") --[[@as string]] or nil)
end

return library
