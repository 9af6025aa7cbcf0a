-- Mesen's events, which drive the bridge.

local import = ...
local breath = import("adapter.breath")
local events = import("adapter.events")
local bridge = import("core.bridge")
local controls = import("emulators.mesen.controls")
local hooks = import("emulators.mesen.hooks")
local tracked = import("runtime.callbacks")

local MOST_SLEEPING_FRAMES = 2

local listen = events.listener(function(event, handler)
  return emu.addEventCallback(function(cpu) coroutine.wrap(handler)(cpu) end, emu.eventType[event])
end)

listen("endFrame", function(cpu)
  local breathing = breath.under_way()
  if breathing then
    hooks.frames_asleep = hooks.frames_asleep + 1
    if hooks.frames_asleep < MOST_SLEEPING_FRAMES then return end
    breath.give_up() -- A CPU that runs no instruction has changed nothing, and gives no leave to load a state.
  end
  controls.at_frame_end = true
  hooks.tidy_hooks()
  if not breathing then bridge.frame(cpu) end
  hooks.serve(bridge.serve)
  controls.at_frame_end = false
end)

listen("inputPolled", function(cpu)
  for port, down in pairs(controls.pressed) do emu.setInput(down, 0, port - 1) end
  events.dispatch("inputPolled", cpu)
end)

listen("codeBreak", function(cpu)
  tracked.dispatch("codeBreak", cpu)
  bridge.doze("paused")
end)

listen("scriptEnded", function(cpu)
  tracked.dispatch("scriptEnded", cpu)
  bridge.stop()
end)

return { listen = listen }
