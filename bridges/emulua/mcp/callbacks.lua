-- `mcp`: code that runs apart from the call that brings it.

local import = ...
local host = import("base.host")
local background = import("runtime.background")
local callbacks = import("runtime.callbacks")
local compile = import("runtime.compile")
local tasks = import("runtime.tasks")
local workspace = import("runtime.workspace")
local check = import("values.check")

local jobs = { spawn = background.spawn, callbacks = callbacks.list }

---@param fn function
---@param label? string
---@return integer id
function jobs.on_frame(fn, label)
  return callbacks.add(host.adapter.frame_event, fn, label).id
end

---@param which? string|integer a label or an id; all when left out
---@return integer removed
function jobs.clear(which)
  if math.type(which) == "integer" then return callbacks.remove(which) and 1 or 0 end
  return callbacks.clear(which ~= nil and check.type(which, "the label", "string") or nil)
end

---Run code as a call of its own would be run; exported scripts are made of these.
---@param code string
---@param description? string
---@return any ...
function jobs.run(code, description)
  local task = tasks.current
  local outer = task.origin
  local chunk, problem = compile(check.type(code, "the code", "string"), outer.call.seq, workspace.env)
  local _ <close> = tasks.defer(function() task.origin = outer end)
  task.origin = { call = outer.call, part = {}, label = description or outer.label, unsafe = outer.unsafe }
  return (chunk or error(problem, 0))()
end

return jobs
