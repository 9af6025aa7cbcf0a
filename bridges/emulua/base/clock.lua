-- Time that only the bridge's own watching moves: a sleeping laptop or a changed date ends nothing.

local import = ...
local home = import("base.home")
local host = import("base.host")

local clock = {}

-- The bridge looks many times a second while it runs, so a longer gap is not time that it saw pass.
local LONGEST_GAP = 2

---@param read fun(): number
---@return fun(): number
local function steady(read)
  local last, total = nil, 0
  return function()
    local now = read()
    if now ~= last then last, total = now, total + math.min(math.max(now - (last or now), 0), LONGEST_GAP) end
    return total
  end
end

---Whole seconds.
clock.seconds = steady(function() return os.time() end)

local slept = 0

---@param seconds number
function clock.slept(seconds)
  if not home.windows then slept = slept + seconds end
end

---Fine seconds, for short spans. Plain Lua has no such clock: `os.clock` is wall time on Windows, but CPU
---time elsewhere, where the bridge's own sleeps must be added to it.
clock.now = steady(function()
  local sockets = host.adapter.sockets
  return sockets and sockets.time and sockets.time() or os.clock() + slept
end)

return clock
