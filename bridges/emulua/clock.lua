-- A fine wall clock for short spans. Plain Lua has none: `os.clock` is wall time on Windows, but CPU
-- time elsewhere, where the bridge's own sleeps must be added to it.

local import = ...
local home = import("home")
local host = import("host")

local clock = {}

local slept = 0

---@param seconds number
function clock.slept(seconds)
  if not home.windows then slept = slept + seconds end
end

---@return number seconds
function clock.now()
  local sockets = host.adapter.sockets
  return sockets and sockets.time and sockets.time() or os.clock() + slept
end

return clock
