-- `mcp`: taking back calls and frames.

local import = ...
local text = import("base.text")
local past = import("history.past")
local recorder = import("history.recorder")
local tape = import("history.tape")
local battery = import("machine.battery")
local capabilities = import("machine.capabilities")
local machine = import("machine.state")
local travel = import("mcp.history.travel")
local states = import("mcp.states")
local hold = import("runtime.hold")
local output = import("runtime.output")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local check = import("values.check")

local history = {}

local RESCUE, NAMED_CALLS = "before undo", 5

---@param count integer
---@param noun string
---@return string
local function counted(count, noun)
  return ("%d %s%s"):format(count, noun, count == 1 and "" or "s")
end

---Frames of the person's play that going to a position takes back.
---@param target Position
---@return integer
local function play_since(target)
  local now = tape.now
  local here = tape.here()
  local played = tape.played(here or now.left, not here and now.gap or nil, timeline.frame())
  return math.max(played - target.segment.played, 0)
end

---Put the game at a position, by the battery rule of docs/saves.md.
---@param target Position
---@param save any
---@param back? boolean the target lies in the past
---@return Position? home where it was
---@return string said of the person's play that went with it
local function go(target, save, back)
  local now, plan = tape.now, assert(past.plan(target, true))
  local state = plan.base.state --[[@as State]]
  save = machine.save_option(save)
  if not (save or machine.spares_save(state)) then machine.refuse_save("that point", "Do it") end
  local home = recorder.mark(true)
  local content, played, said = battery.look().content, back and play_since(target) or 0, ""
  if played > 0 then said = (", and %s of the person's play"):format(counted(played, "frame")) end
  -- A new change ends what redo can bring back, so the longest play that a run of undos takes is also put on disk.
  local rescue = played > 0 and home and past.plan(home).base.state
  if rescue and played > (now.undone[1] and now.rescued or 0) and pcall(states.store, RESCUE, rescue) then
    now.rescued, said = played, ('%s, which the state "%s" has'):format(said, RESCUE)
  end
  if not plan.base.state then plan = past.plan(target, true) or error("that point has just been forgotten", 0) end
  travel.make(home, function(player)
    player:play(plan)
    return target
  end)
  tasks.current.drives = true
  local after = battery.look()
  if save == "keep" and after.content ~= content then
    battery.write(content)
    output.notice("battery memory was kept as it is, and differs from what it was then")
  elseif save == "restore" then
    after.persons = state.persons or after.digest
  end
  return home, said
end

---@param entries Entry[] oldest first
---@return string
local function named(entries)
  local names = {}
  for index = 1, math.min(#entries, NAMED_CALLS) do
    names[index] = ('#%d "%s"'):format(entries[index].call, text.line(entries[index].label, 60))
  end
  return table.concat(names, ", ") .. (#entries > NAMED_CALLS and (" and %d more"):format(#entries - NAMED_CALLS) or "")
end

---@param position? Position
---@return boolean
local function is_kept(position)
  return position ~= nil and not position.segment.gone
end

---@param name string of the function
---@param count any
---@param options any
---@return integer count
---@return any save
local function arguments(name, count, options)
  if type(count) == "table" and options == nil then count, options = nil, count end
  capabilities.require("states")
  travel.require_leave(name)
  return check.integer(count or 1, "the count", 1), check.options(options, "save").save
end

---@param count? integer
---@param options? {save?: "keep"|"restore"}
---@return integer count
function history.undo(count, options)
  local wanted, save = arguments("undo", count, options)
  local now = tape.now
  local entries = now.entries
  local first = #entries - wanted + 1
  local target = entries[first] and entries[first].position
  if not is_kept(target) then
    local most = 0
    for index = #entries, 1, -1 do most = is_kept(entries[index].position) and #entries - index + 1 or most end
    if entries[1] then travel.looked_at(entries[1].position) end
    if most < wanted then
      error(most == 0 and "there is nothing to undo" or ("only %s can be undone"):format(counted(most, "call")), 0)
    end
    error(("no state from just before %s is kept; mcp.undo(%d) goes further back"):format(named({ entries[first] }),
      most), 0)
  end
  local home, said = go(target --[[@as Position]], save, true)
  travel.looked_at(target)
  tasks.atomic(function()
    local taken = table.move(entries, first, #entries, 1, {})
    for _ = 1, wanted do
      local entry = table.remove(entries)
      entry.after, home = home, entry.position
      now.undone[#now.undone + 1] = entry
    end
    now.changer, now.persons = nil, battery.look().persons
    output.notice(("undid %s%s"):format(named(taken), said))
  end)
  return wanted
end

---@param count? integer
---@param options? {save?: "keep"|"restore"}
---@return integer count
function history.redo(count, options)
  local wanted, save = arguments("redo", count, options)
  local now = tape.now
  local undone = now.undone
  local last = undone[#undone - wanted + 1]
  if undone[1] then travel.looked_at((last or undone[1]).position) end
  if not last then
    error(undone[1] and ("only %s can be redone"):format(counted(#undone, "call"))
      or "there is nothing to redo; a new change ends what can be", 0)
  elseif not is_kept(last.after) then
    error(("no state from just after %s is kept"):format(named({ last })), 0)
  end
  -- The save that an undo has taken away comes back unasked, unless the person has made another since.
  local played = play_since(undone[#undone].position or last.after)
  go(last.after, save or battery.look().persons == now.persons and "restore" or nil)
  travel.looked_at(last.after)
  tasks.atomic(function()
    local taken = {}
    for index = 1, wanted do
      taken[index] = table.remove(undone)
      now.entries[#now.entries + 1], taken[index].after = taken[index], nil
    end
    now.changer, now.persons = nil, battery.look().persons
    output.notice(("redid %s%s"):format(named(taken),
      played > 0 and (", in place of %s of the person's play"):format(counted(played, "frame")) or ""))
  end)
  return wanted
end

---@return integer frames
---@return Position? last of the oldest segment
local function reach()
  local oldest
  for position in past.ends() do oldest = position end
  return oldest and timeline.frame() - oldest.segment.frame or 0, oldest
end

---@param frames integer
local function refuse_rewind(frames)
  local frame, most, parts = timeline.frame(), reach(), {}
  local refusal = ("mcp.rewind cannot go back %s: "):format(counted(frames, "frame"))
  if frames > most then
    error(refusal .. ("it can go back %d%s"):format(most, hold.held and "" or ", through frames that snippets ran"), 0)
  end
  for _, range in ipairs(past.ranges()) do
    local near, far = frame - range[1], frame - range[2]
    local words = near == far and tostring(far) or ("%d to %d"):format(near, far)
    if far < frames then parts[1] = far > 0 and words or nil else parts[2] = parts[2] or words end
  end
  error(refusal .. ("no snippet ran that frame, and mcp.hold() keeps the game from running between calls. The nearest"
    .. " that it can go back is %s%s"):format(parts[1] and parts[1] .. ", or " or "", parts[2]), 0)
end

---@param frames? integer
---@param options? {save?: "keep"|"restore"}
---@return integer frame that it has gone to; without `frames`, how far back it can go
function history.rewind(frames, options)
  capabilities.require("rewind")
  local save = check.options(options, "save").save
  frames = frames ~= nil and check.integer(frames, "frames", 0) or nil
  if frames == 0 then return timeline.frame() end
  local target = frames and past.at(timeline.frame() - frames)
  if not target then
    local most, oldest = reach()
    if oldest then travel.looked_at(oldest) end
    if frames == nil then return most end
    refuse_rewind(frames)
  end
  travel.require_leave("rewind")
  local home, said = go(target, save, true)
  travel.looked_at(target)
  recorder.enter(tasks.current.origin, home)
  output.notice(("rewound %s%s; it can go back %d more"):format(counted(frames, "frame"), said, (reach())))
  return timeline.frame()
end

---@param where any
---@param extent? string|integer
---@return table|false hit
---@return string? note
function history.last_write(where, extent)
  return import("mcp.history.last_write")(where, extent)
end

return history
