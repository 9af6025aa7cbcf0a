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
  turbo = function(on) flat_out = on end,
})
side.add_libretro(adapter)

function adapter.game()
  local facts = machine.facts()
  facts.rate = about.fps
  return facts
end

local FLAT_OUT_FRAMES = 100

side.run(adapter, function()
  local wish = bridge.serve(side.time_left(), true)
  for _ = 1, FLAT_OUT_FRAMES do
    if wish == "hold" or not bridge.running then return end
    if not flat_out then side.await_frame(about.fps) end
    machine.run()
    bridge.frame()
    if not flat_out then return end
    wish = bridge.serve(0)
  end
end)

return true
