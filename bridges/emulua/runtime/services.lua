-- Has the client do what Python has the libraries for. emulua/services answers.

local import = ...
local tasks = import("runtime.tasks")

local services = {}

---@return boolean
function services.available()
  return tasks.current.ask ~= nil
end

---@param name string
---@param arguments table
---@return any
function services.ask(name, arguments)
  if not services.available() then error(("%s works only in a call"):format(name), 0) end
  return tasks.current.ask(arguments)
end

return services
