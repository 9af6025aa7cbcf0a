-- A running RetroArch, reached from a side process. emulua/hosts/retroarch has the rest.
--
-- RetroArch counts no frames. So whenever a snippet waits, the game is paused and advanced frame by frame; while
-- it runs freely, callbacks and `mcp.frame` follow the clock.

local import = ...
local side = import("adapter.side")
local host = import("base.host")
local bridge = import("core.bridge")
local output = import("runtime.output")

local machine = side.machine
local RATE, HELD_PATIENCE = 60, 0.05

local function pause()
  if not machine.pause() then
    output.notice("the game was not running: RetroArch is paused, or its menu is open, where no frame can pass")
  end
end

local adapter = side.complete({
  kind = "retroarch",
  name = "RetroArch",
  version = machine.version(),
  frame_event = "frame",
  stands_still = true,
  by_clock = true,
  states_disturb = true,
  log_seconds = 1,
  stand = pause,
  before_call = function() machine.review(true) end,
})
side.add_libretro(adapter)

side.run(adapter, function()
  if not machine.review(false) then return bridge.stop("RetroArch has quit") end
  bridge.review_game()
  local wish = bridge.serve(math.min(side.time_left(), HELD_PATIENCE), true)
  if not bridge.running then return end
  if wish == "advance" then
    host.game()
    pause()
    machine.advance()
    return bridge.frame()
  end
  side.await_frame(RATE)
  if wish == "hold" then
    if host.loaded and machine.has_moved() then bridge.overrule(false) end
  elseif host.loaded then
    machine.run_freely()
    if not machine.review(false) then return end
    bridge.review_game()
    bridge.frame()
  end
end)

return true
