-- The buttons that snippets hold down, merged for each port.

local import = ...
local host = import("base.host")
local tasks = import("runtime.tasks")

local pads = {}

---@type table<{port: integer, buttons: string[]}, true>
local presses = {}
---@type table<integer, true>
local touched = {}

---@param port integer
---@param buttons string[] the adapter's names
---@return function release
function pads.press(port, buttons)
  local press, set = { port = port, buttons = buttons }, presses
  set[press], touched[port] = true, true
  return function() set[press] = nil end
end

---Let go of every button, until the result is called.
---@return function bring_back
function pads.set_aside()
  local kept = presses
  presses = {}
  return function()
    presses = kept
    for press in next, kept do touched[press.port] = true end
  end
end

---@type Pad?
local forced

---Give the game these buttons, whoever presses others.
---@param pad? Pad nil ends that
function pads.force(pad)
  if host.adapter.force_pad and host.loaded then tasks.on_host(host.adapter.force_pad, pad) end
  forced = pad
end

---Tell the emulator; called each time before the game runs on.
function pads.apply()
  if forced then return host.adapter.force_pad(forced) end
  for port in next, touched do
    local down = {}
    for press in next, presses do
      for _, button in ipairs(press.port == port and press.buttons or {}) do down[button] = true end
    end
    if host.loaded then host.adapter.set_buttons(port, down) end
    if not next(down) then touched[port] = nil end
  end
end

return pads
