-- Mesen's events, which drive the bridge.

local import = ...
local breath = import("adapter.breath")
local events = import("adapter.events")
local bridge = import("core.bridge")
local adapter = import("emulators.mesen.adapter")
local controls = import("emulators.mesen.controls")
local hooks = import("emulators.mesen.hooks")
local memories = import("emulators.mesen.memories")
local tracked = import("runtime.callbacks")
local changes = import("runtime.changes")
local output = import("runtime.output")

local loop = {
  ---A snippet has let the game go on, or asked for a break.
  resumed = false,
  asked_to_break = false,
}

local runner = adapter.windowless and import("emulators.mesen.runner")
if runner then adapter.turbo, adapter.reset = runner.turbo, memories.HAS_RESET and emu.reset or runner.power_cycle end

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
  if runner then runner.serve() else hooks.serve(bridge.serve) end
  controls.at_frame_end = false
end)

listen("inputPolled", function(cpu)
  for port, down in pairs(controls.pressed) do emu.setInput(down, 0, port - 1) end
  events.dispatch("inputPolled", cpu)
end)

listen("codeBreak", function(cpu)
  loop.resumed = false
  tracked.dispatch("codeBreak", cpu)
  if loop.resumed then return end
  if not runner then return bridge.doze("paused") end
  emu.resume()
  if loop.asked_to_break then output.notice("without a window, a break does not pause; use mcp.hold") end
end)

-- A script's own loads fire no event.
for event, cause in pairs({ reset = "reset", stateLoaded = "load" }) do
  listen(event, function(cpu)
    changes.jumped(cause)
    events.dispatch(event, cpu)
  end)
end

listen("scriptEnded", function(cpu)
  tracked.dispatch("scriptEnded", cpu)
  bridge.stop()
end)

loop.listen = listen
return loop
