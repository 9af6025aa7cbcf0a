-- The windowless host for libretro cores. emulua/hosts/libretro has the rest.

local import = ...
local side = import("adapter.side")
local bridge = import("core.bridge")

local machine = side.machine
local about, flat_out = machine.about(), false

local adapter = side.complete({
  kind = "libretro",
  name = "libretro",
  version = about.version,
  frame_event = "frame",
  stands_still = true,
  windowless = true,
  reset = machine.reset,
  wall_clock = function() return about.has_clock end,
  saves_move = machine.facts().core:lower():find("bsnes") ~= nil, -- Its threads must first run to their own ends.
  turbo = function(on) flat_out = on end,
})
side.add_libretro(adapter)
adapter.state_every = adapter.saves_move and 60 or nil

---The snippets' buttons, and those that the core has been given, by port.
---@type table<integer, integer>, table<integer, integer>
local pressed, given = {}, {}
local set_pad = machine.set_pad

---@param pad? table<integer, integer>
function adapter.force_pad(pad)
  pad = pad or pressed
  if pad == given then return end
  for port in pairs(given) do set_pad(port, pad[port] or 0) end
  for port, bits in pairs(pad) do set_pad(port, bits) end
  given = pad
end

function machine.set_pad(port, bits)
  if pressed[port] == bits then return end
  local now = { [port] = bits }
  for other, down in pairs(pressed) do now[other] = now[other] or down end
  pressed = now
  adapter.force_pad()
end

function adapter.pad()
  return given
end

function adapter.game()
  local facts = machine.facts()
  facts.rate = about.fps
  return facts
end

local FLAT_OUT_FRAMES = 100
-- A slow core must still look at its clients in time. Where a save moves the game, the history picks its frames.
local LONGEST_COAST = adapter.saves_move and 0 or 29

side.run(adapter, function()
  local wish = bridge.serve(side.time_left(), true)
  for _ = 1, FLAT_OUT_FRAMES do
    if wish == "hold" or not bridge.running then return end
    if not flat_out then side.await_frame(about.fps) end
    machine.run(bridge.coast(LONGEST_COAST))
    bridge.frame()
    if not flat_out then return end
    wish = bridge.serve(0)
  end
end)

return true
