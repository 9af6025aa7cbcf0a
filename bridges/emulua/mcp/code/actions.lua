-- An action is a number of frames, or a function that plays meanwhile.

local import = ...
local timeline = import("runtime.timeline")
local check = import("values.check")

local actions = {}

---@param action any
---@return function
function actions.of(action)
  if type(action) == "function" then return action end
  local frames = check.integer(action, "the action, if not a function,", 1)
  return function() timeline.wait(frames) end
end

return actions
