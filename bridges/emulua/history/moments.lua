-- Where the game is, as the tape notes it: the frame, the stop in that, and what shows that a later run is the same.

local import = ...
local host = import("base.host")
local text = import("base.text")
local tape = import("history.tape")
local raw = import("machine.raw")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local workspace = import("runtime.workspace")

local moments = {}

---@return integer|string what tells this stop from the frame's others at its address
function moments.stop_key()
  local clock = host.adapter.cycles and tasks.on_host(host.adapter.cycles)
  if clock then return clock end
  local registers, values = tasks.on_host(host.adapter.registers), {}
  for index, name in ipairs(text.sorted_keys(registers)) do values[index] = registers[name] end
  return table.concat(values, " ")
end

---@param one? Pad
---@param other Pad
---@return boolean
local function same_pad(one, other)
  if one == other or type(one) ~= "table" then return one == other end
  for name, value in pairs(other --[[@as table]]) do
    if one[name] ~= value then return false end
  end
  return true
end

---Record the buttons that the game has from the tape's present moment on.
---@param now Reel
function moments.note_pad(now)
  local pad = tasks.on_host(host.adapter.pad)
  if same_pad(now.pad, pad) then return end
  now.pad = pad
  tape.add({ pad = pad })
end

---The game has come to the end of a frame, or to a stop.
function moments.arrive()
  local now = tape.now
  if not now.segment then return end
  if host.adapter.polls_pad then moments.note_pad(now) end
  now.frame, now.callback, now.nth, now.burst = timeline.frame(), nil, nil, 0
  now.pin = timeline.at_instruction and { pc = tasks.on_host(host.adapter.registers).pc, key = moments.stop_key(),
    pictured = workspace.picture_frame == timeline.frames } or nil
end

---@return string digest of the game's variables
function moments.proof()
  local regions, parts = host.game().regions, {}
  for _, name in ipairs(text.sorted_keys(regions)) do
    parts[#parts + 1] = regions[name].is_work and text.digest(raw.read(regions[name], 0, regions[name].size)) or nil
  end
  return table.concat(parts)
end

---Call before the open segment ends. Where another script or a clock may have a part in the game, unrecorded, only
---the outcome can show whether the segment runs the same again.
function moments.seal()
  local here, adapter = tape.here(), host.adapter
  if not here or here.frame < here.segment.frame + 2 or tape.now.callback then return end
  if here.segment.sealed and here.segment.sealed.at.frame == here.frame then return end -- Each step may try a save.
  if adapter.windowless and not (adapter.wall_clock and tasks.on_host(adapter.wall_clock)) then return end
  local ok, proof = pcall(moments.proof)
  here.segment.sealed = ok and { at = here, proof = proof } or nil
end

return moments
