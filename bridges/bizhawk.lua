-- emulua's bridge for BizHawk 2.9.1 to 2.11. Open it in Tools > Lua Console.

-- A script cannot see its own path, but it starts in its own folder.
local boot = loadfile("emulua/boot.lua")
if not boot then return console.log("emulua: open the bizhawk.lua that `emulua setup` names") end
local import = boot("")

local driver = import("adapter.driver")
local bridge = import("core.bridge")
local adapter = import("emulators.bizhawk.adapter")
local api = import("emulators.bizhawk.api")
local tracked = import("runtime.callbacks")
local tasks = import("runtime.tasks")

import("emulators.bizhawk.controls")

-- The script's body is resumed twice a frame, and about 50 times a second while paused. A hold is a
-- pause, so that the window stays alive; the bridge blocks it for only so long.

if not bridge.start(adapter) then return end
api.listen("onframeend", bridge.frame)
api.listen("onloadstate", function(...)
  if not tasks.current then bridge.touched() end
  tracked.dispatch("onloadstate", ...)
end)
for _, name in ipairs({ "onexit", "onconsoleclose" }) do
  api.listen(name, function()
    tracked.dispatch(name)
    bridge.stop()
  end)
end

local run, hand_back = driver.new({
  is_paused = function() return client.ispaused() end,
  set_paused = function(paused) (paused and client.pause or client.unpause)() end,
  give_turn = coroutine.yield,
  patience = 0.04,
})

function adapter.stopped()
  hand_back()
  for _, id in pairs(api.listeners) do event.unregisterbyid(id) end
end

run()
