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

---Set aside all of the present that is not the machine.
---@return function bring_back
local function set_present_aside()
  local aside = { hold.set_aside(), timeline.set_aside(), battery.set_aside(), callbacks.set_aside() }
  return function()
    local picture = workspace.picture_frame == timeline.frames and workspace.picture or nil
    pcall(callbacks.clear) -- The ghosts. Their game may be gone.
    pcall(pads.force, nil)
    for index = #aside, 1, -1 do aside[index]() end
    workspace.picture, workspace.picture_frame = picture, picture and timeline.frames
    timeline.edited()
  end
end

---@param trip Trip
---@param way_home? Plan
---@return function strand keeps what can be kept of the present, when the machine cannot come back to it
local function prepare_for_the_worst(trip, way_home)
  local save, newest_patch = battery.look().content, patches.newest()
  return function()
    patches.go_to(newest_patch)
    battery.write(save)
    if way_home and trip.strand then trip.strand(way_home.base.state) end
  end
end

---@param trip Trip
local function travel(trip)
  local player, game, is_home = import("history.player").new(), host.game().rom_hash, false
  local way_home = trip.home and import("history.past").plan(trip.home, true)
  local strand, go_on, bring_back = prepare_for_the_worst(trip, way_home), recorder.pause(), set_present_aside()
  tasks.defer(function()
    local fired = player:fired()
    trips.current = nil
    bring_back()
    if not host.loaded or host.loaded.rom_hash ~= game then
      go_on(false)
      return host.announce_game() -- What was brought back is the old game's.
    elseif trip.arrived then
      timeline.renumber(trip.arrived.frame)
      callbacks.become(fired)
    end
    go_on(trip.arrived or is_home or not player.moved)
    if player.loaded and not (trip.arrived or is_home) then pcall(strand) end
  end)
  local ok, problem = pcall(tasks.run_until, function() return trip.cancelled end, function()
    local position = trip.body(player)
    trip.arrived = not trip.cancelled and position or nil
  end)
  trip.problem = not ok and problem or nil
  if trip.arrived or not player.moved then return end
  is_home, problem = pcall(player.play, player, way_home)
  if not is_home and player.loaded then error(way_home and problem or "no state of it could be saved", 0) end
end

---Make a trip for the running call, and wait for its end.
---@param trip Trip
function trips.make(trip)
  battery.protect("load")
  trip.task, trips.current = { origin = tasks.current.origin }, trip
  local _ <close> = tasks.defer(function() trip.cancelled = true end)
  tasks.await(function() return trip.task.done end)
  if trip.problem or trip.task.stop then error(trip.problem or trip.task.stop, 0) end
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

host.on_game_change(function()
  if trips.current then tasks.stop(trips.current.task, "the game was changed") end
  trips.current = nil
end)

return trips
