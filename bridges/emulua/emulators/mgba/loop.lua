-- mGBA's events, which drive the bridge.

local import = ...
local boot = import("boot")
local breath = import("adapter.breath")
local events = import("adapter.events")
local stepper = import("adapter.stepper")
local bridge = import("core.bridge")
local adapter = import("emulators.mgba.adapter")
local cpu = import("emulators.mgba.cpu")
local memories = import("emulators.mgba.memories")
local states = import("emulators.mgba.states")
local whole_machine = import("machine.state")
local tracked = import("runtime.callbacks")
local changes = import("runtime.changes")
local hold = import("runtime.hold")
local timeline = import("runtime.timeline")

local debugger = emulua_watch and import("emulators.mgba.debugger")

local listen = events.listener(function(event, handler)
  return callbacks:add(event, debugger and function(...) debugger.aside(handler, ...) end
    or function(...) handler(...) end)
end)

---@type Lungs
local LUNGS = { save = states.here, load = states.go_back, turns = 1, set_off = states.end_frame_soon }
---Where the game is held, during a breath.
---@type "instruction"|"frame"|nil
local held_at

---mGBA's count of frames, and `timeline.edits`, when the bridge last let the game go.
local left_at, left_edits

---No event tells of a state that the person loads, but the count jumps.
local function look_for_load()
  local moved = left_edits == timeline.edits and emu:currentFrame() - left_at
  if moved and (moved < 0 or moved > 2) then bridge.touched() end
end

listen("frame", function()
  local halted = false
  if breath.under_way() then
    local over, touched = breath.go_on()
    if not over then return end
    halted = held_at == "instruction" and not touched
  else
    look_for_load()
    bridge.frame()
  end
  held_at = not halted and bridge.serve(cpu.PATIENCE) == "hold" and "frame" or nil
  if not hold.held then states.free_clock() end
  if not adapter.windowless then left_at, left_edits = emu:currentFrame(), timeline.edits end
  if debugger then return debugger.frame(boot.shared.emulua_flat_out) end
  if stepper.resync(held_at ~= nil) then return end
  while halted or not held_at and stepper.wanted() do
    states.settle()
    held_at, halted = stepper.run(cpu.steppable(), halted), false
    states.settle()
  end
  if not held_at then return end
  whole_machine.keep_picture()
  breath.begin(LUNGS)
  breath.go_on()
end)

for _, event in ipairs({ "start", "reset", "savedataUpdated", "shutdown" }) do
  listen(event, function()
    if event == "reset" then changes.jumped("reset") end
    memories.game_version = memories.game_version + 1;
    (event == "savedataUpdated" and events or tracked).dispatch(event)
    if event ~= "shutdown" then return end
    breath.give_up()
    bridge.doze("no game")
    states.free_clock()
  end)
end

return { listen = listen }
