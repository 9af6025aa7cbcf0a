-- The scheduler, and all of the core that an adapter drives:
--
--   bridge.start(adapter)   once
--   bridge.frame()          after each frame, and then
--   bridge.serve()          which returns when the game should run on
--   bridge.coast(most)      after that, for an emulator that can run frames unseen
--   bridge.halt()           when a watcher asks to stop before an instruction
--   bridge.doze(reason)     when no Lua will run for a while
--   bridge.overrule(paused) when the user pauses or unpauses, and Lua goes on running
--   bridge.touched()        when the user has changed a held game
--   bridge.review_game()    when the game may have changed, and no callback must run on the next
--   bridge.interrupt(why)   when the emulator has failed to do what a call waits for
--   bridge.stop()           when the script is unloaded

local import = ...
local boot = import("boot")
local clock = import("base.clock")
local files = import("base.files")
local home = import("base.home")
local host = import("base.host")
local limits = import("base.limits")
local text = import("base.text")
local calls = import("core.calls")
local rehearsal = import("core.rehearsal")
local moments = import("history.moments")
local recorder = import("history.recorder")
local trips = import("history.trips")
local audit = import("link.audit")
local presence = import("link.presence")
local transport = import("link.transport")
local wire = import("link.wire")
local battery = import("machine.battery")
local crash = import("machine.flow.crash")
local game = import("machine.game")
local launched = import("machine.launched_save")
local patches = import("machine.patches")
local library = import("mcp.library")
local background = import("runtime.background")
local callbacks = import("runtime.callbacks")
local changes = import("runtime.changes")
local hold = import("runtime.hold")
local output = import("runtime.output")
local pace = import("runtime.pace")
local pads = import("runtime.pads")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local environment = import("sandbox.environment")

local bridge = { running = false }

-- Housekeeping comes about every 50 ms, and a poll at each frame. When the game runs flat out, a frame may
-- take less than a poll, so only about one frame in each 10 ms has one.
local PULSE_SECONDS, PULSE_POLLS, FAST_POLL_SECONDS = 0.05, 3, 0.01
-- When a fast-forward ends, this many frames at normal speed must not look like a pause to a client.
local LONGEST_STRIDE = 40

local advancing, turbo, dozing, skip_poll = false, false, false, false
---Spawned work is playing the game.
local driven = false
local pulsed_at, pulsed_second, polls_since_pulse = 0, 0, 0
local stride, frames_to_skip, polled_at = 1, 0, 0

local function refresh_game()
  local before = host.loaded
  if not game.refresh() then return end
  local now = host.loaded or {}
  if before and before.rom_hash ~= now.rom_hash then
    output.notice(("the game changed from %s to %s"):format(before.rom, now.rom or "none"))
    hold.end_stretch()
    if host.adapter.stand then hold.release("the game was closed") end
  end
  if host.loaded then patches.review() end
  presence.update({ system = now.system or false, rom = now.rom or false, rom_hash = now.rom_hash or false,
    rom_path = now.rom_path or false })
end

bridge.review_game = refresh_game

local function review_holder()
  local state = hold.holder and not rehearsal.client and presence.client_state(hold.holder)
  if state and state ~= "alive" then hold.holder_gone(state == "left") end
end

local function before_call()
  if host.adapter.before_call then host.adapter.before_call() end
  refresh_game()
  review_holder()
end

---Have on disk what the next bridge must know.
---@param keep_save function
local function write_down(keep_save)
  patches.write_down()
  battery.note_maker()
  local ok, problem = pcall(keep_save)
  if not ok then output.notice(tostring(problem)) end
end

local function after_call()
  write_down(launched.review)
end

---Snippets are about to run the game, which may save.
---@return boolean allowed
local function take_over()
  local ok, problem = pcall(battery.protect)
  if not ok then calls.stop(tostring(problem)) end
  return ok
end

local function pulse()
  pulsed_at, pulsed_second, polls_since_pulse = clock.now(), clock.seconds(), 0
  if not presence.pulse() then return bridge.stop("a later load of the bridge took over") end
  if presence.told_to_quit() then
    bridge.stop("the emulator was told to stop")
    return host.adapter.quit and host.adapter.quit()
  end
  refresh_game()
  local reason = calls.current and calls.reason_to_stop()
  if reason then calls.stop(reason) end
  review_holder()
  local idle = not calls.current and clock.seconds() - calls.finished_at >= limits.idle_hold_seconds
  if idle then hold.idle() end
  presence.update({ held = hold.held })
  write_down(launched.review)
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
  timeline.turns = timeline.turns + 1
  local give_up = patience and clock.now() + patience
  if not skip_poll then
    if dozing or polls_since_pulse >= PULSE_POLLS or clock.seconds() ~= pulsed_second then pulse() end
    if dozing and bridge.running then presence.update({ asleep = false }) end
    dozing = false
    transport.poll()
  end
  skip_poll = false
  while bridge.running do
    repeat
      if trips.step() then return "advance" end
      calls.step(before_call, after_call)
    until not trips.current
    local call = calls.current
    if not call and rehearsal.step() then return "advance" end
    local wanted, drives, stands = background.step()
    local needs = call and not stands and call.task.needs
    driven = drives and take_over()
    if needs == "turn" then return hold.held and "hold" or "free" end
    if wanted or needs and take_over() then return "advance" end
    local stopped = hold.held or calls.current ~= nil or rehearsal.client ~= nil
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

---@return "advance"|"hold"|"free"
local function serve_and_hand_over(...)
  local wish = serve(...)
  if wish == "free" and not driven and bridge.running then battery.hand_over() end
  if wish ~= "hold" and bridge.running then
    recorder.prepare(calls.current and calls.current.task, driven, wish == "free")
  end
  return wish
end

---The person has changed the game by hand.
function bridge.touched()
  hold.end_stretch()
  timeline.edited()
  changes.jumped("person")
  battery.touched()
end

---A fault of the bridge's own must neither reach the emulator nor leave the game held.
---@param problem any
function bridge.fail(problem)
  hold.release("the bridge failed")
  output.errors = output.errors + 1
  audit.failure("emulua itself failed", tostring(problem), "")
  pcall(calls.stop, "the bridge failed: " .. tostring(problem))
end

---@param reason string
function bridge.interrupt(reason)
  trips.abandon()
  if calls.current then calls.stop(reason) else output.notice(reason) end
  pads.apply()
end

---@param patience? number
---@param paused? boolean
---@return "advance"|"hold"|"free"
local function take_turn(patience, paused)
  local ok, wish = pcall(serve_and_hand_over, patience, paused)
  if not ok then
    bridge.fail(wish)
    wish = "free"
  end
  pads.apply()
  if wish ~= "hold" then recorder.depart() end
  advancing = wish == "advance"
  set_turbo(advancing and hold.held and host.adapter.windowless == true)
  return wish
end

---Answer calls for as long as the game can or should stand still.
---@param patience? number return after so many seconds, for an emulator that can then call again
---@param paused? boolean the user has paused such an emulator, so there is no frame rate to keep
---@return "advance"|"hold"|"free" wish a snippet waits for the game; it must stand still; neither
function bridge.serve(patience, paused)
  if skip_poll and callbacks.count == 0 and not (calls.current or hold.held or paused ~= nil) then return "free" end
  return tasks.unwrap(boot.pcall(take_turn, patience, paused))
end

---Count the frames that are about to pass in which nothing can happen that Lua must see. The one after them is seen.
---@param most integer
---@return integer frames
function bridge.coast(most)
  local task = turbo and callbacks.count == 0 and timeline.watches == 0 and (trips.current or calls.current or {}).task
  local wakes_at = task and not task.chore and task.needs == "frames" and task.wakes_at
  local frames = wakes_at and math.max(math.min(wakes_at - timeline.frames - 1, most), 0) or 0
  timeline.frames, frames_to_skip = timeline.frames + frames, frames_to_skip - frames
  return frames
end

---Serve from a stop before an instruction.
---@param patience? number
---@return "advance"|"hold"|"free" wish
function bridge.halt(patience)
  timeline.at_instruction, skip_poll = true, false
  moments.arrive()
  local wish = bridge.serve(patience)
  timeline.at_instruction = false
  return wish
end

---@param ... any what the emulator passes to its frame callbacks
function bridge.frame(...)
  if not bridge.running then return end
  local now = clock.seconds()
  timeline.frames = timeline.frames + 1
  if hold.held then pace.disturb() else pace.frame(now) end
  if hold.held and not advancing then bridge.touched() end -- The person has stepped a frame.
  moments.arrive()
  local flat_out = turbo or pace.fast
  frames_to_skip = frames_to_skip - 1
  skip_poll = flat_out and frames_to_skip > 0 and now == pulsed_second and not dozing
  if not skip_poll then
    local cpu = os.clock()
    local sooner = cpu - polled_at > FAST_POLL_SECONDS
    stride = not flat_out and 1 or sooner and (stride + 1) // 2 or math.min(stride + stride // 4 + 1, LONGEST_STRIDE)
    frames_to_skip, polled_at, polls_since_pulse = stride, cpu, polls_since_pulse + 1
  end
  if not host.adapter.whole_instructions and host.adapter.watch and not trips.current then crash.on_frame() end
  if callbacks.count > 0 then callbacks.dispatch(host.frame_event(), ...) end
end

---Tell clients that the bridge cannot hear them until the game runs again.
---@param reason "paused"|"no game"
function bridge.doze(reason)
  if not bridge.running then return end
  calls.stop(reason == "paused" and "the emulator was paused" or "the game was closed")
  pads.apply()
  changes.jumped("person")
  if reason == "no game" then
    trips.abandon()
    pcall(rehearsal.abandon) -- The game may be out of reach already, and the way back is on disk.
    hold.release("the game was closed")
    battery.touched()
  else
    battery.hand_over()
    write_down(launched.keep)
  end
  dozing = true
  audit.flush(math.huge)
  presence.update({ asleep = reason })
end

---The user has paused or unpaused an emulator that still runs Lua. Their wish comes first.
---@param paused boolean
function bridge.overrule(paused)
  if not paused then return hold.release("the person unpaused the emulator") end
  if calls.current and calls.current.task.needs == "frames" then calls.stop("the emulator was paused") end
end

---Undo everything, and leave the game running as it would without the bridge.
---@param reason? string
function bridge.stop(reason)
  if not bridge.running then return end
  calls.stop(reason or "the bridge script was unloaded")
  bridge.running = false
  for _, last_wish in ipairs({ trips.abandon, rehearsal.abandon, game.refresh, battery.hand_over }) do
    local ok, problem = pcall(last_wish)
    if not ok then audit.failure("emulua itself failed", tostring(problem), "") end
  end
  write_down(launched.keep)
  callbacks.clear()
  hold.release()
  pads.apply()
  presence.leave()
  transport.close()
  audit.flush(math.huge)
  if host.adapter.stopped then host.adapter.stopped() end
end

---@param adapter Adapter
local function start(adapter)
  -- Where scripts share their globals, an earlier load of the bridge is still there.
  local earlier = rawget(boot.shared, "emulua_bridge")
  if earlier then earlier.stop("the bridge script was loaded again") end
  host.adapter, bridge.running, callbacks.before_add = adapter, true, battery.protect
  hold.start()
  tasks.start(bridge)
  library.read_ahead(adapter.kind, "core.calls")
  environment.start(library.new())
  presence.start(earlier and earlier.id)
  local card = presence.card
  card.port, card.protocol, card.held = transport.start(calls.deliver), wire.PROTOCOL, hold.held
  refresh_game()
  -- A person may load the bridge before any client has made its folder, but a launcher waits for the card.
  local written, problem = presence.write_card()
  if home.launch then assert(written, problem) end
  -- Some emulators close the Lua state with no event, and only finalizers run then.
  bridge.handle = setmetatable({ stop = bridge.stop, id = presence.card.id }, { __gc = presence.leave })
  rawset(boot.shared, "emulua_bridge", bridge.handle)
  audit.say(("emulua is ready as %s, over %s"):format(presence.card.id,
    presence.card.port and "a socket and files" or "files"))
  audit.flush(math.huge)
end

---@param adapter Adapter
---@return boolean started
function bridge.start(adapter)
  local ok, problem = pcall(start, adapter)
  if ok then return true end
  bridge.running = false
  hold.release()
  pcall(transport.close) -- Either may be what failed.
  pcall(presence.leave)
  local message = "emulua could not start: " .. text.line(tostring(problem), 300)
  adapter.log({ message })
  if home.launch then files.write(home.run .. home.launch .. ".failed", message) end
  return false
end

return bridge
