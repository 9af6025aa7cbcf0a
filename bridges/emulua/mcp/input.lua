-- `mcp`: pressing buttons.

local import = ...
local host = import("base.host")
local capabilities = import("machine.capabilities")
local pads = import("runtime.pads")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local check = import("values.check")

local input = {}

-- Games that run their logic at 30 Hz can miss a press of one frame.
local DEFAULT_FRAMES = 2
local MOST_PORTS = 8

---@param buttons string|string[]
---@param frames? integer
---@param port? integer from 1
function input.press(buttons, frames, port)
  frames = check.integer(frames or DEFAULT_FRAMES, "frames", 1, 1 << 40)
  port = check.integer(port or 1, "the port", 1, MOST_PORTS)
  capabilities.require("input")
  local valid, pressed = {}, {}
  for _, name in ipairs(tasks.on_host(host.adapter.buttons, port)) do
    valid[name:gsub("^%l", string.upper)] = name
  end
  if not next(valid) then
    error(("port %d has no controller: ports count from 1, and %s's settings say what is plugged in")
      :format(port, host.adapter.name), 0)
  end
  buttons = type(buttons) == "table" and buttons or { buttons == nil and "" or buttons }
  if next(buttons) ~= nil and buttons[1] == nil then error('give buttons as a list, like {"A", "Right"}', 0) end
  for index, name in ipairs(buttons) do pressed[index] = check.choice(name, "button", valid) end
  tasks.current.drives = true
  do
    local _ <close> = tasks.defer(pads.press(port, pressed))
    timeline.wait(frames)
  end
  timeline.wait(1)
end

return input
