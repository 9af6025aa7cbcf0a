-- A new change ends what redo can bring back, so the person's play that is about to go is also put on disk.

local import = ...
local text = import("base.text")
local states = import("mcp.states")

-- Of so many named states, the newest few always stay. Among the others, the one with the least play gives way.
local SLOTS, NEWEST = 10, 5

---@return string name
---@return integer nth rescue of this game
local function free_slot()
  local slots = {}
  for slot = 1, SLOTS do
    local name = "before undo" .. (slot > 1 and " " .. slot or "")
    local state = states.stored(name)
    -- One that no rescue has written is the user's own.
    slots[slot] = { name = name, nth = state and state.rescue or 0, play = state and (state.play or math.huge) or 0 }
  end
  local last, least = 0, { play = math.huge, name = slots[SLOTS].name }
  for _, slot in ipairs(slots) do last = math.max(last, slot.nth) end
  for _, slot in ipairs(slots) do
    if (slot.nth == 0 or slot.nth <= last - NEWEST) and slot.play < least.play then least = slot end
  end
  return least.name, last + 1
end

---@param state? State
---@param frames integer of play in it
---@return string? play in words, if there is any
return function(state, frames)
  if frames <= 0 then return nil end
  local play = text.counted(frames, "frame") .. " of the person's play"
  if not state then return play end
  local name, nth = free_slot()
  local stored = { play = frames, rescue = nth }
  for key, value in pairs(state) do stored[key] = stored[key] or value end
  return pcall(states.store, name, stored) and ('%s, which the state "%s" has'):format(play, name) or play
end
