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
local MOST_PORTS, MOST_FRAMES = 8, 1 << 40

---@param port any
---@return integer port
---@return table<string, string> buttons the adapter's names, by ours
local function controller(port)
  port = check.integer(port or 1, "the port", 1, MOST_PORTS)
  capabilities.require("input")
  local valid = {}
  for _, name in ipairs(tasks.on_host(host.adapter.buttons, port)) do
    valid[name:gsub("^%l", string.upper)] = name
  end
  if not next(valid) then
    error(("port %d has no controller: ports count from 1, and %s's settings say what is plugged in")
      :format(port, host.adapter.name), 0)
  end
  return port, valid
end

---@param port integer
---@param pressed string[]
---@param frames integer
local function hold_down(port, pressed, frames)
  tasks.current.drives = true
  local _ <close> = tasks.defer(pads.press(port, pressed))
  timeline.wait(frames)
end

---@param buttons string|string[]
---@param frames? integer
---@param port? integer from 1
function input.press(buttons, frames, port)
  frames = check.integer(frames or DEFAULT_FRAMES, "frames", 1, MOST_FRAMES)
  local number, valid = controller(port)
  local pressed = {}
  buttons = type(buttons) == "table" and buttons or { buttons == nil and "" or buttons }
  if next(buttons) ~= nil and buttons[1] == nil then error('give buttons as a list, like {"A", "Right"}', 0) end
  for index, name in ipairs(buttons) do pressed[index] = check.choice(name, "button", valid) end
  hold_down(number, pressed, frames)
  timeline.wait(1)
end

---@param word string
---@param valid table<string, string>
---@return {pressed: string[], frames: integer}
local function parse_step(word, valid)
  local buttons, count = string.match(word, "^([^*]+)%*(%d+)$")
  buttons = buttons or word
  if string.find("+" .. buttons .. "+", "++", 1, true) or string.find(buttons, "*", 1, true) then
    error(('%s is no step; write steps like "Right*10 Right+A*2 .*5"'):format(check.show(word)), 0)
  end
  local pressed = {}
  for name in string.gmatch(buttons == "." and "" or buttons, "[^+]+") do
    pressed[#pressed + 1] = check.choice(name, "button", valid)
  end
  return { pressed = pressed, frames = check.integer(tonumber(count or 1), "a step's frames", 0, MOST_FRAMES) }
end

-- An hour of steps of one frame fits.
local MOST_BYTES = 4 << 20

---@param steps string
---@param port? integer from 1
function input.play(steps, port)
  if #check.type(steps, "the steps", "string") > MOST_BYTES then error("the steps are over the limit of 4 MiB", 0) end
  local number, valid = controller(port)
  local tight, list, parsed = string.gsub(string.gsub(steps, "[%s,]+", " "), " ?([*+]) ?", "%1"), {}, {}
  -- All is read first, so that a mistake plays nothing.
  for word in string.gmatch(tight, "%S+") do
    parsed[word] = parsed[word] or parse_step(word, valid)
    list[#list + 1] = parsed[word]
  end
  for _, step in ipairs(list) do hold_down(number, step.pressed, step.frames) end
end

return input
