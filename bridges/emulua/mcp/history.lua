-- `mcp`: taking back calls and frames.

local import = ...
local text = import("base.text")
local past = import("history.past")
local recorder = import("history.recorder")
local tape = import("history.tape")
local battery = import("machine.battery")
local capabilities = import("machine.capabilities")
local travel = import("mcp.history.travel")
local hold = import("runtime.hold")
local output = import("runtime.output")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local check = import("values.check")

local history = {}

local counted = text.counted

local NAMED_CALLS = 5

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
  local home, play = travel.go(target --[[@as Position]], save)
  tasks.atomic(function()
    local taken = table.move(entries, first, #entries, 1, {})
    for _ = 1, wanted do
      local entry = table.remove(entries)
      entry.after, home = home, entry.position
      now.undone[#now.undone + 1] = entry
    end
    now.changer, now.persons = nil, battery.look().persons
    output.notice(("undid %s%s"):format(named(taken), play and ", and " .. play or ""))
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
  save = save or battery.look().persons == now.persons and "restore" or nil
  local _, play = travel.go(last.after, save, undone[#undone].position)
  tasks.atomic(function()
    local taken = {}
    for index = 1, wanted do
      taken[index] = table.remove(undone)
      now.entries[#now.entries + 1], taken[index].after = taken[index], nil
    end
    now.changer, now.persons = nil, battery.look().persons
    output.notice(("redid %s%s"):format(named(taken), play and ", in place of " .. play or ""))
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
  local home, play = travel.go(target, save)
  recorder.enter(tasks.current.origin, home)
  output.notice(("rewound %s%s; it can go back %d more"):format(counted(frames, "frame"),
    play and ", and " .. play or "", (reach())))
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
