-- `mcp`: waiting, holding and resetting.

local import = ...
local host = import("base.host")
local battery = import("machine.battery")
local capabilities = import("machine.capabilities")
local patches = import("machine.patches")
local changes = import("runtime.changes")
local hold = import("runtime.hold")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local check = import("values.check")

local time = { frame = timeline.frame }

-- At a window's speed, this is within a call's default time limit.
local DEFAULT_MAX_FRAMES = 300

local function require_time()
  if not host.adapter.by_clock then capabilities.require("frames") end
end

---@param frames? integer
function time.wait(frames)
  require_time()
  timeline.wait(check.integer(frames or 1, "frames", 0, 1 << 40))
end

---@param condition fun(): any
---@param max_frames? integer
---@return any result what the condition gave, or false if the frames ran out
---@return integer waited
function time.wait_until(condition, max_frames)
  require_time()
  check.type(condition, "the condition", "function")
  max_frames = check.integer(max_frames or DEFAULT_MAX_FRAMES, "max_frames", 0)
  for waited = 0, max_frames do
    if waited > 0 then timeline.wait(1) end
    local result = condition()
    if result then return result, waited end
  end
  return false, max_frames
end

function time.hold()
  capabilities.require("hold")
  if host.adapter.stand then host.adapter.stand() end
  hold.take()
  if not hold.stretch then import("mcp.time.checkpoint").take() end
end

---@param reason? string for whoever began the hold, with their next reply
function time.release(reason)
  hold.release(reason ~= nil and check.type(reason, "the reason", "string") or nil)
end

function time.reset_at_once()
  capabilities.require("reset")
  changes.before(true)
  battery.protect()
  timeline.edited()
  changes.jumped("reset")
  tasks.on_host(host.adapter.reset)
  patches.apply_again()
end

function time.reset()
  time.reset_at_once()
  timeline.wait(1)
end

return time
