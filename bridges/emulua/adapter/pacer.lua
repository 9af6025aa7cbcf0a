-- Keeps a console's speed, where nothing else does.

local import = ...
local clock = import("base.clock")

local pacer = {}

-- After a longer gap, the frames that were missed are not made up for.
local MOST_LAG = 0.25
local due = 0

---@return number seconds until the next frame is due
function pacer.time_left()
  return math.max(due - clock.now(), 0)
end

---Wait until the next frame is due.
---@param rate number frames a second
---@param sleep fun(seconds: number) may return early
function pacer.await_frame(rate, sleep)
  while pacer.time_left() > 0 do sleep(pacer.time_left()) end
  local now = clock.now()
  due = (due < now - MOST_LAG and now or due) + 1 / rate
end

return pacer
