-- Lends the person's game to one client's replay, and puts all of it back afterwards.
--
-- Invariants:
-- * The way back is on disk before anything changes.
-- * Meanwhile no other client's call runs, and the replay meets none of the person's globals or callbacks.
-- * The bridge ends it by itself when that client has gone, and as far as it can when the script is unloaded.

local import = ...
local files = import("base.files")
local home = import("base.home")
local host = import("base.host")
local recorder = import("history.recorder")
local audit = import("link.audit")
local presence = import("link.presence")
local battery = import("machine.battery")
local game = import("machine.game")
local patches = import("machine.patches")
local machine = import("machine.state")
local library = import("mcp.library")
local states = import("mcp.states")
local callbacks = import("runtime.callbacks")
local hold = import("runtime.hold")
local output = import("runtime.output")
local pads = import("runtime.pads")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local workspace = import("runtime.workspace")
local environment = import("sandbox.environment")

local rehearsal = {
  ---The client that has the game.
  ---@type string?
  client = nil,
}

local WAY_BACK = "before the check"

---@type {state: State, save: string, path: string, origin: Origin, aside: function[], task?: Task}?
local lent

---@return string
local function way_back()
  return home.states .. select(2, states.file_name(WAY_BACK))
end

---@param from table emptied
---@param to table
---@return table to
local function move_fields(from, to)
  for key, value in pairs(from) do from[key], to[key] = nil, value end
  return to
end

---@return function bring_back
local function set_workspace_aside()
  local kept = move_fields(workspace, {})
  workspace.string_methods, workspace.file_methods = kept.string_methods, kept.file_methods
  workspace.rehearsing = true
  tasks.on_host(environment.start, library.new())
  return function()
    move_fields(workspace, {})
    move_fields(kept, workspace)
  end
end

---@return function bring_back
local function set_hold_aside()
  local bring_back = hold.set_aside()
  return function()
    bring_back()
    if hold.holder then presence.heard_from(hold.holder) end
  end
end

---@return function bring_back
local function set_patches_aside()
  local hash, newest = host.game().rom_hash, patches.newest()
  patches.go_to(false)
  return function()
    if host.loaded and host.loaded.rom_hash == hash then patches.go_to(newest) end
  end
end

---@return function bring_back which also ends the replay's own
local function set_callbacks_aside()
  local bring_back = callbacks.set_aside()
  return function()
    pcall(callbacks.clear)
    bring_back()
  end
end

function rehearsal.begin()
  local state, origin = machine.save(), tasks.current.origin
  do
    local go_on = recorder.pause()
    local _ <close> = tasks.defer(function() go_on(true, state) end)
    machine.load(state, "restore") -- With a movie open, say, there would be no way back.
  end
  states.store(WAY_BACK, state)
  assert(files.write(way_back() .. ".unfinished", ""))
  tasks.atomic(function()
    lent = { state = state, save = battery.look().content, path = way_back(), origin = origin, aside = {} }
    rehearsal.client = origin.call.client
    for index, set_aside in ipairs({ recorder.set_aside, set_patches_aside, set_hold_aside, timeline.set_aside,
      battery.set_aside, set_callbacks_aside, pads.set_aside, output.set_aside, set_workspace_aside }) do
      lent.aside[index] = set_aside()
    end
  end)
end

---@param whole boolean the machine is back
local function close(whole)
  local path, aside, state, problem = lent.path, lent.aside, lent.state, nil
  lent, rehearsal.client = nil, nil
  for index = #aside, 1, -1 do
    local ok, raised = pcall(aside[index], whole, state) -- One that fails must not keep the others from running.
    problem = problem or not ok and raised
  end
  if problem then error(problem, 0) end
  if not whole then return audit.say(('the check did not end; the state "%s" has the game'):format(WAY_BACK)) end
  os.remove(path .. ".unfinished")
  os.remove(path)
end

---Where the machine cannot be put back, its battery memory still can.
local function close_partly()
  battery.write(lent.save)
  close(false)
end

function rehearsal.finish()
  if not lent then return end
  callbacks.clear()
  hold.take()
  local ok, problem = pcall(machine.load, lent.state, "restore")
  if tasks.current.stop then return end -- The bridge takes it from here.
  tasks.atomic(ok and close or close_partly, ok)
  if not ok then error(("the game could not be put back: %s"):format(problem), 0) end
end

---@return Task
local function finish_unasked()
  lent.task = lent.task or { origin = lent.origin }
  local task = lent.task
  if not task.thread then tasks.run(task, rehearsal.finish) elseif task.ready() then tasks.resume(task) end
  if task.failure then output.notice(tostring(task.failure.value)) end
  return task
end

---Put the game back if its client has gone. No call may be running.
---@return boolean waiting that needs the game to run on first
function rehearsal.step()
  if not lent or not lent.task and presence.client_state(rehearsal.client) == "alive" then return false end
  return not finish_unasked().done
end

---The bridge is about to lose the game, and cannot wait for it.
function rehearsal.abandon()
  if lent then game.refresh() end
  if not lent then return end
  tasks.stop(finish_unasked(), "the bridge cannot wait")
  if lent then close_partly() end
end

host.on_game_change(function()
  if lent then
    close(false)
    return host.announce_game() -- What was brought back is the old game's.
  end
  if host.loaded and not home.throwaway and os.remove(way_back() .. ".unfinished") then
    output.notice(('a `replay --check` of this game was cut off; mcp.load_state("%s", {save = "restore"}) goes back'
      .. " to how it was"):format(WAY_BACK))
  end
end)

return rehearsal
