-- Takes the machine into its past, and either leaves it there or brings it home.
--
-- Invariants:
-- * A trip is a task of its own. If its call is stopped, it goes home by itself.
-- * Meanwhile no call, callback or spawned work runs, the person's buttons do nothing, and nothing is recorded.
-- * Before it sets out, the battery save is on disk.

local import = ...
local host = import("base.host")
local recorder = import("history.recorder")
local battery = import("machine.battery")
local patches = import("machine.patches")
local callbacks = import("runtime.callbacks")
local hold = import("runtime.hold")
local output = import("runtime.output")
local pads = import("runtime.pads")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local workspace = import("runtime.workspace")

---@class Trip
---@field home? Position
---@field body fun(player: Player): Position? gives where it has gone, to stay there
---@field strand? fun(state: State) keeps the state at which the way home begins, if the trip cannot go there
---@field arrived? Position
---@field task? Task
---@field cancelled? boolean
---@field problem? any

local trips = {
  ---@type Trip?
  current = nil,
}

---@param player Player
local function take_over_callbacks(player)
  callbacks.become(player.live)
  for callback in pairs(player.live) do
    local ghost = player.ghosts[callback]
    callback.fired_in, callback.nth = timeline.frames, ghost and ghost.fired_now or 0
  end
end

---@param trip Trip
local function travel(trip)
  local Player = import("history.player")
  local player, game, frame, save = Player.new(), host.game(), timeline.frame(), battery.look().content
  local newest_patch, kept = patches.newest(), host.adapter.kept_buttons and host.adapter.kept_buttons()
  local way_home, is_home = trip.home and Player.plan(trip.home, true), false
  local go_on = recorder.pause()
  local aside = { hold.set_aside(), timeline.set_aside(), battery.set_aside(), callbacks.set_aside() }
  tasks.defer(function()
    trips.current = nil
    local picture = workspace.picture_frame == timeline.frames and workspace.picture or nil
    for _, ghost in pairs(player.ghosts) do
      if ghost then ghost.fired_now = ghost.fired_in == timeline.frames and ghost.nth or 0 end
    end
    pcall(callbacks.clear)
    pcall(pads.force, nil)
    for index = #aside, 1, -1 do aside[index]() end
    workspace.picture, workspace.picture_frame = picture, picture and timeline.frames
    timeline.edited()
    if not host.loaded or host.loaded.rom_hash ~= game.rom_hash then
      battery.touched()
      return go_on(false)
    end
    timeline.renumber(trip.arrived and trip.arrived.frame or frame)
    if trip.arrived then take_over_callbacks(player) end
    if trip.arrived or is_home or not player.moved then return go_on(trip.arrived or true) end
    go_on(false)
    if not player.loaded then return end
    pcall(function()
      if way_home and trip.strand then trip.strand(way_home.base.state) end
      if kept then host.adapter.keep_buttons(kept) end
      patches.go_to(newest_patch)
      battery.write(save)
    end)
  end)
  local ok, problem = pcall(tasks.run_until, function() return trip.cancelled end, function()
    trip.arrived = trip.body(player)
  end)
  trip.problem = not ok and problem or nil
  if trip.arrived or not player.moved then return end
  is_home, problem = pcall(player.play, player, way_home or error("there was no state to come back to", 0))
  if not is_home and player.loaded then error(problem, 0) end
end

---Make a trip for the running call, and wait for its end.
---@param trip Trip
function trips.make(trip)
  battery.protect("load")
  trip.task, trips.current = { origin = tasks.current.origin }, trip
  local _ <close> = tasks.defer(function() trip.cancelled = true end)
  tasks.await(function() return trip.task.done end)
  if trip.problem then error(trip.problem, 0) end
end

---Give the trip its turn.
---@return boolean waiting it needs the game to run on
function trips.step()
  local trip = trips.current
  local task = trip and trip.task
  if not (trip and task) then return false end
  if not task.thread then tasks.run(task, travel, trip) end
  while not task.done and task.ready() do tasks.resume(task) end
  if not task.done then return true end
  trips.current = nil
  if task.failure then
    trip.problem = trip.problem or task.failure.value
    output.notice(("the game could not be put back as it was: %s"):format(task.failure.value))
  end
  return false
end

---The bridge is about to lose the game, and cannot wait for it.
function trips.abandon()
  local trip = trips.current
  if not trip then return end
  trip.cancelled = true
  if host.loaded and trip.task.thread then pcall(trips.step) end
  tasks.stop(trip.task, "the bridge cannot wait")
  trips.current = nil
end

return trips
