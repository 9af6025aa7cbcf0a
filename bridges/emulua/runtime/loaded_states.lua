-- The states that a stretch loads but did not save. They go to the journal, as their names may be saved over later.

local import = ...
local limits = import("base.limits")
local workspace = import("runtime.workspace")
local msgpack = import("values.msgpack")

local loaded_states = {}

---The names that a replay of that stretch will have by now; "" is the state without one.
---@type integer?, table<string, true>
local stretch, known = nil, {}

---@param name string
---@param encode? fun(): string gives the state that is being loaded; without it, one is being saved
function loaded_states.note(name, encode)
  local request = workspace.request --[[@as table]]
  local used = request.used_states or { names = {}, bytes = 0 }
  request.used_states = used
  if used.names[name] or request.stretch and request.stretch == stretch and known[name] then return end
  used.names[name] = true
  if not encode or used.bytes > limits.journalled_state_bytes then return end
  local data = encode()
  used[#used + 1], used.bytes = msgpack.bytes(data), used.bytes + #data
end

---@param request table which has ended
---@return table[]? states for its reply
function loaded_states.take(request)
  local used = request.used_states
  if not (used and request.stretch) then return nil end
  if stretch ~= request.stretch then stretch, known = request.stretch, {} end
  for name in pairs(used.names) do known[name] = true end
  request.used_states = nil
  return used[1] and table.move(used, 1, #used, 1, {})
end

return loaded_states
