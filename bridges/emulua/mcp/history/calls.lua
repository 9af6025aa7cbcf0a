-- `mcp`: undoing and redoing whole calls.

local import = ...
local host = import("base.host")
local text = import("base.text")
local inverses = import("history.inverses")
local tape = import("history.tape")
local battery = import("machine.battery")
local machine = import("machine.state")
local rescue = import("mcp.history.rescue")
local travel = import("mcp.history.travel")
local output = import("runtime.output")
local tasks = import("runtime.tasks")
local check = import("values.check")

local calls = {}

local NAMED_CALLS = 5

---@param entries Entry[]
---@return string
local function named(entries)
  local names = {}
  for index = 1, math.min(#entries, NAMED_CALLS) do
    names[index] = ('#%d "%s"'):format(entries[index].call, text.line(entries[index].label, 60))
  end
  return table.concat(names, ", ") .. (#entries > #names and (" and %d more"):format(#entries - #names) or "")
end

---@param entry Entry
---@param side "position"|"after"
---@return boolean
local function is_kept(entry, side)
  return entry.inverses ~= nil or entry[side] ~= nil and not entry[side].segment.gone
end

---@param name string of the function
---@param count any
---@param options any
---@return integer count
---@return "keep"|"restore"|nil save
local function arguments(name, count, options)
  if type(count) == "table" and options == nil then count, options = nil, count end
  host.game()
  travel.require_leave(name)
  return check.integer(count or 1, "the count", 1), machine.save_option(check.options(options, "save").save)
end

---@param list Entry[]
---@param count integer
---@return Entry[] the last ones, last first
local function last_of(list, count)
  local last = {}
  for index = 1, count do last[index] = list[#list - index + 1] end
  return last
end

---Move the last entry of one of the tape's lists to the other.
---@param from "entries"|"undone"
---@param to "entries"|"undone"
---@return Entry
local function shift(from, to)
  local now = tape.now
  local entry = table.remove(now[from])
  now[to][#now[to] + 1], now.changer = entry, nil
  return entry
end

---@param entries Entry[]
---@param save? "keep"|"restore"
---@param from "entries"|"undone"
---@param to "entries"|"undone"
---@return string? play of the person's that went with them
local function swap(entries, save, from, to)
  local newest, played = nil, 0
  inverses.swap(entries, save, function() shift(from, to) end, function(state, frames)
    newest, played = newest or state, played + frames
  end)
  return rescue(newest, played)
end

---@param entries Entry[]
---@param wanted integer
local function refuse_undo(entries, wanted)
  local most = 0
  for index = #entries, 1, -1 do most = is_kept(entries[index], "position") and #entries - index + 1 or most end
  if entries[1] then travel.looked_at(entries[1].position) end
  if most < wanted then
    error(most == 0 and "there is nothing to undo" or ("only %s can be undone"):format(text.counted(most, "call")), 0)
  end
  error(("no state from just before %s is kept; mcp.undo(%d) goes further back")
    :format(named({ entries[#entries - wanted + 1] }), most), 0)
end

---@param count? integer
---@param options? {save?: "keep"|"restore"}
---@return integer count
function calls.undo(count, options)
  local wanted, save = arguments("undo", count, options)
  local now = tape.now
  local oldest = now.entries[#now.entries - wanted + 1]
  if not (oldest and is_kept(oldest, "position")) then refuse_undo(now.entries, wanted) end
  local taken = table.move(now.entries, #now.entries - wanted + 1, #now.entries, 1, {})
  local also
  if oldest.inverses then
    local play = swap(last_of(taken, wanted), save, "entries", "undone")
    also = play and ", and " .. play or ""
    for _, entry in ipairs(taken) do
      if entry.inverses.ran then
        also = also .. ("; frames that have run stay, as %s has no states for this core"):format(host.adapter.name)
        break
      end
    end
  else
    local home, play = travel.go(oldest.position, save)
    tasks.atomic(function()
      for _ = 1, wanted do
        local entry = shift("entries", "undone")
        entry.after, home = home, entry.position
      end
    end)
    also = play and ", and " .. play or ""
  end
  now.persons = battery.look().persons
  output.notice(("undid %s%s"):format(named(taken), also))
  return wanted
end

---@param count? integer
---@param options? {save?: "keep"|"restore"}
---@return integer count
function calls.redo(count, options)
  local wanted, save = arguments("redo", count, options)
  local now = tape.now
  if now.undone[1] then travel.looked_at(now.undone[#now.undone].position) end
  if wanted > #now.undone then
    error(now.undone[1] and ("only %s can be redone"):format(text.counted(#now.undone, "call"))
      or "there is nothing to redo: no call has been undone since the last change", 0)
  end
  local taken = last_of(now.undone, wanted)
  local newest = taken[wanted]
  if not is_kept(newest, "after") then error(("no state from just after %s is kept"):format(named({ newest })), 0) end
  -- The save that an undo has taken away comes back unasked, unless the person has made another since.
  save = save or battery.look().persons == now.persons and "restore" or nil
  local play
  if newest.inverses then
    play = swap(taken, save, "undone", "entries")
  else
    play = select(2, travel.go(newest.after, save, taken[1].position))
    tasks.atomic(function()
      for _ = 1, wanted do shift("undone", "entries").after = nil end
    end)
  end
  now.persons = battery.look().persons
  output.notice(("redid %s%s"):format(named(taken), play and ", in place of " .. play or ""))
  return wanted
end

return calls
