-- A running PCSX2, reached over PINE from a side process. emulua/hosts/pcsx2 has the rest.
--
-- PINE has no frames and no pause, so the clock stands in for them.

local import = ...
local side = import("adapter.side")
local bridge = import("core.bridge")
local callbacks = import("runtime.callbacks")

local machine = side.machine
local RATE = 60

local adapter = side.complete({
  kind = "pcsx2",
  name = "PCSX2",
  version = machine.version(),
  by_clock = true,
  before_call = function() machine.review(true) end,
  save_state = machine.save_state,
  load_state = function(data) return machine.load_state(data) end,
})

side.run(adapter, function()
  local wish = bridge.serve(side.time_left(), true)
  if not bridge.running then return end
  side.await_frame(RATE)
  -- A freeze must not write into the next game.
  if not machine.review(callbacks.count > 0 or wish == "advance") then return bridge.stop("PCSX2 has quit") end
  bridge.review_game()
  bridge.frame()
end)

return true
