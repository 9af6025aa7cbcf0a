-- Mesen's test runner, which has no window. It loads the script before the first instruction, always runs flat out,
-- and never starts a script again (UI/Utilities/TestRunner.cs).

local import = ...
local events = import("adapter.events")
local pacer = import("adapter.pacer")
local host = import("base.host")
local bridge = import("core.bridge")
local adapter = import("emulators.mesen.adapter")
local transport = import("link.transport")
local raw = import("machine.raw")
local changes = import("runtime.changes")
local hold = import("runtime.hold")
local timeline = import("runtime.timeline")

local runner = {}

local HELD_PATIENCE = 0.05
local flat_out = false
---@type string?
local power_on

function runner.turbo(on)
  flat_out = on
end

---@param action fun(): any is tried again at the next, if it gives nil
---@param halt? boolean serve from there
local function at_next_instruction(action, halt)
  local undo
  undo = adapter.watch("exec", nil, events.guarded(function()
    if action() == nil then return false end
    undo()
    return halt
  end))
end

function runner.stop_at_power_on()
  at_next_instruction(function()
    power_on = adapter.save_state()
    return power_on
  end, true)
end

---In place of a power cycle, which would end the bridge for good.
function runner.power_cycle()
  at_next_instruction(function()
    local saves = {}
    for _, memory in ipairs(host.game().batteries) do saves[memory] = raw.read(memory, 0, memory.size) end
    if adapter.load_state(power_on) == nil then return nil end
    for memory, content in pairs(saves) do adapter.write(memory.handle, 0, content) end
    timeline.edited()
    changes.jumped("reset")
    events.dispatch("reset")
    return true
  end)
end

---Serve at the end of a frame. A game that is not held runs at the console's speed.
function runner.serve()
  repeat
    local free = not hold.held
  until bridge.serve(free and pacer.time_left() or HELD_PATIENCE, free or nil) ~= "hold"
  if not flat_out and bridge.running then
    pacer.await_frame(host.game().rate or 60, transport.wait --[[@as function]])
  end
end

return runner
