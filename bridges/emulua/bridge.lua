-- The scheduler, and all of the core that an adapter drives:
--
--   bridge.start(adapter)   once
--   bridge.frame()          after each frame, and then
--   bridge.serve()          which returns when the game should run on
--   bridge.halt()           when a watcher asks to stop before an instruction
--   bridge.doze(reason)     when no Lua will run for a while
--   bridge.overrule(paused) when the user pauses or unpauses, and Lua goes on running
--   bridge.stop()           when the script is unloaded

local import = ...
local audit = import("audit")
local background = import("background")
local callbacks = import("callbacks")
local calls = import("calls")
local clock = import("clock")
local control = import("control")
local files = import("files")
local home = import("home")
local host = import("host")
local limits = import("limits")
local output = import("output")
local pace = import("pace")
local pads = import("pads")
local presence = import("presence")
local tasks = import("tasks")
local transport = import("transport")

local bridge = { running = false }

-- Housekeeping comes about every 50 ms, and a poll at each frame. When the game runs flat out, a frame may
-- take less than a poll, so only about one frame in each 10 ms has one.
local PULSE_SECONDS, PULSE_POLLS, FAST_POLL_SECONDS = 0.05, 3, 0.01
-- When a fast-forward ends, this many frames at normal speed must not look like a pause to a client.
local LONGEST_STRIDE = 40

local advancing, turbo, dozing, skip_poll = false, false, false, false
local pulsed_at, pulsed_second, polls_since_pulse = 0, 0, 0
local stride, frames_to_skip, polled_at = 1, 0, 0

local function refresh_game()
  local before = host.loaded
  if not host.refresh() then return end
  local game = host.loaded or {}
  if before and before.rom_hash ~= game.rom_hash then
    output.notice(("the game changed from %s to %s"):format(before.rom, game.rom or "none"))
    control.stretch = nil
  end
  presence.update({ system = game.system or false, rom = game.rom or false, rom_hash = game.rom_hash or false,
    rom_path = game.rom_path or false })
end

local function review_holder()
  local state = control.holder and presence.client_state(control.holder)
  if state == "left" and host.adapter.windowless then
    control.holder = nil -- Nobody watches this game, and the next command expects it where it stands.
  elseif state and state ~= "alive" then
    control.release("its client has gone")
  end
end

local function before_call()
  refresh_game()
  review_holder()
end

local function pulse()
  pulsed_at, pulsed_second, polls_since_pulse = clock.now(), clock.seconds(), 0
  if not presence.pulse() then return bridge.stop("a later load of the bridge took over") end
  local launch = presence.card.launch
  if launch and files.read(home.run .. launch .. ".quit", 0) then
    bridge.stop("the emulator was told to stop")
    return host.adapter.quit and host.adapter.quit()
  end
  refresh_game()
  local reason = calls.current and calls.reason_to_stop()
  if reason then calls.stop(reason) end
  review_holder()
  local idle = not calls.current and clock.seconds() - calls.finished_at >= limits.idle_hold_seconds
  if idle and not host.adapter.windowless then control.release("no call came for two minutes") end
  presence.update({ held = control.held })
  audit.flush(PULSE_SECONDS)
end

---@param wanted boolean
local function set_turbo(wanted)
  if wanted ~= turbo and host.adapter.turbo then host.adapter.turbo(wanted) end
  turbo = wanted
end

---@param patience? number
---@param paused? boolean
---@return "advance"|"hold"|"free"
local function serve(patience, paused)
  control.turns = control.turns + 1
  local give_up = patience and clock.now() + patience
  if not skip_poll then
    if dozing or polls_since_pulse >= PULSE_POLLS or clock.seconds() ~= pulsed_second then pulse() end
    if dozing and bridge.running then presence.update({ asleep = false }) end
    dozing = false
    transport.poll()
  end
  skip_poll = false
  while bridge.running do
    calls.step(before_call)
    local wanted = background.step()
    local call = calls.current
    local needs = call and call.task.needs
    if needs == "turn" then return control.held and "hold" or "free" end
    if wanted or needs then return "advance" end
    local stopped = control.held or call ~= nil
    if stopped or paused then
      pace.disturb()
    elseif not pace.may_linger(transport.can_sleep()) then
      break
    end
    local now = clock.now()
    if give_up and now >= give_up then return stopped and "hold" or "free" end
    transport.wait(not (stopped or paused))
    if math.abs(now - pulsed_at) >= PULSE_SECONDS then pulse() end
    transport.poll()
  end
  return "free"
end

---A fault of the bridge's own must neither reach the emulator nor leave the game held.
---@param problem any
function bridge.fail(problem)
  control.release("the bridge failed")
  output.errors = output.errors + 1
  audit.failure("emulua itself failed", tostring(problem), "")
  pcall(calls.stop, "the bridge failed: " .. tostring(problem))
end

---Answer calls for as long as the game can or should stand still.
---@param patience? number return after so many seconds, for an emulator that can pause and call again
---@param paused? boolean the user has paused such an emulator, so there is no frame rate to keep
---@return "advance"|"hold"|"free" wish a snippet waits for the game; it must stand still; neither
function bridge.serve(patience, paused)
  if skip_poll and callbacks.count == 0 and not (calls.current or control.held or patience) then return "free" end
  local ok, wish = pcall(serve, patience, paused)
  if not ok then
    bridge.fail(wish)
    wish = "free"
  end
  pads.apply()
  advancing = wish == "advance"
  set_turbo(advancing and control.held and host.adapter.windowless == true)
  return wish
end

---Serve from a stop before an instruction.
function bridge.halt()
  control.at_instruction, skip_poll = true, false
  bridge.serve()
  control.at_instruction = false
end

---@param ... any what the emulator passes to its frame callbacks
function bridge.frame(...)
  if not bridge.running then return end
  local now = clock.seconds()
  control.frames = control.frames + 1
  if control.held then pace.disturb() else pace.frame(now) end
  if not advancing then control.stretch = nil end -- In a hold, the user has stepped a frame by hand.
  local flat_out = turbo or pace.fast
  frames_to_skip = frames_to_skip - 1
  skip_poll = flat_out and frames_to_skip > 0 and now == pulsed_second and not dozing
  if not skip_poll then
    local cpu = os.clock()
    local sooner = cpu - polled_at > FAST_POLL_SECONDS
    stride = not flat_out and 1 or sooner and (stride + 1) // 2 or math.min(stride + stride // 4 + 1, LONGEST_STRIDE)
    frames_to_skip, polled_at, polls_since_pulse = stride, cpu, polls_since_pulse + 1
  end
  if callbacks.count > 0 then callbacks.dispatch(host.adapter.frame_event, ...) end
end

---Tell clients that the bridge cannot hear them until the game runs again.
---@param reason "paused"|"no game"
function bridge.doze(reason)
  if not bridge.running then return end
  calls.stop(reason == "paused" and "the emulator was paused" or "the game was closed")
  pads.apply()
  if reason == "no game" then control.release("the game was closed") end
  dozing = true
  audit.flush(math.huge)
  presence.update({ asleep = reason })
end

---The user has paused or unpaused an emulator that still runs Lua. Their wish comes first.
---@param paused boolean
function bridge.overrule(paused)
  if not paused then return control.release("the person unpaused the emulator") end
  if calls.current and calls.current.task.needs == "frames" then calls.stop("the emulator was paused") end
end

---Undo everything, and leave the game running as it would without the bridge.
---@param reason? string
function bridge.stop(reason)
  if not bridge.running then return end
  calls.stop(reason or "the bridge script was unloaded")
  bridge.running = false
  callbacks.clear()
  control.release()
  pads.apply()
  presence.leave()
  transport.close()
  audit.flush(math.huge)
  if host.adapter.stopped then host.adapter.stopped() end
end

---@param adapter Adapter
function bridge.start(adapter)
  -- Where scripts share their globals, an earlier load of the bridge is still there.
  local earlier = rawget(_G, "emulua_bridge")
  if earlier then earlier.stop("the bridge script was loaded again") end
  host.adapter, bridge.running, control.held = adapter, true, adapter.windowless == true
  tasks.start(debug.getinfo(adapter.game, "S").source, bridge)
  import("library").read_ahead(adapter.kind)
  import("environment").start()
  presence.start(earlier and earlier.id)
  presence.card.port = transport.start(calls.deliver)
  refresh_game()
  presence.update({ protocol = import("wire").PROTOCOL, held = control.held })
  -- Some emulators close the Lua state with no event, and only finalizers run then.
  rawset(_G, "emulua_bridge", setmetatable({ stop = bridge.stop, id = presence.card.id },
    { __gc = presence.leave }))
  audit.say(("emulua is ready as %s, over %s"):format(presence.card.id,
    presence.card.port and "a socket and files" or "files"))
  audit.flush(math.huge)
end

return bridge
