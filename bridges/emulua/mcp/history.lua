-- `mcp`: taking back calls and frames.

local import = ...
local text = import("base.text")
local past = import("history.past")
local recorder = import("history.recorder")
local tape = import("history.tape")
local capabilities = import("machine.capabilities")
local machine = import("machine.state")
local calls = import("mcp.history.calls")
local travel = import("mcp.history.travel")
local hold = import("runtime.hold")
local output = import("runtime.output")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local check = import("values.check")

local history = { undo = calls.undo, redo = calls.redo }

local counted = text.counted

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
  error(refusal .. ("no snippet ran that frame. It can go back %s%s frames; mcp.hold() keeps the game from running"
    .. " between calls"):format(parts[1] and parts[1] .. " or " or "", parts[2]), 0)
end

---@param before Setting
---@return string said
local function changed_since(before)
  local now, had, kinds = tape.setting(), {}, {}
  for _, callback in ipairs(before.callbacks) do had[callback] = true end
  local same = #now.callbacks == #before.callbacks
  for _, callback in ipairs(now.callbacks) do same = same and had[callback] end
  kinds[#kinds + 1] = now.patches ~= before.patches and "patches" or nil
  kinds[#kinds + 1] = not same and "callbacks and freezes" or nil
  return kinds[1] and ("; the %s are those of then"):format(table.concat(kinds, ", ")) or ""
end

---@param frames? integer
---@param options? {save?: "keep"|"restore"}
---@return integer frame that it has gone to; without `frames`, how far back it can go
function history.rewind(frames, options)
  capabilities.require("rewind")
  local save = machine.save_option(check.options(options, "save").save)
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
  local before = tape.setting()
  local home, play = travel.go(target, save, nil, true)
  recorder.enter(tasks.current.origin, home)
  output.notice(("rewound %s%s%s; it can go back %d more"):format(counted(frames, "frame"),
    play and ", and " .. play or "", changed_since(before), (reach())))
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
