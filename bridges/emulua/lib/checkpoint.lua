-- The state at which a hold begins, from which the journal's calls can be replayed exactly.

local import = ...
local callbacks = import("callbacks")
local control = import("control")
local environment = import("environment")
local host = import("host")
local machine = import("lib.machine")
local msgpack = import("msgpack")
local tasks = import("tasks")

local checkpoint = {}

---The seed of a checkpoint that was just restored. The next one, taken on the same spot, keeps it.
---@type integer?
local restored_seed

---@return string
function checkpoint.snapshot()
  local state = machine.save()
  state.frame, state.seed, state.held = control.frame(), restored_seed or math.random(1 << 30), control.held
  restored_seed = nil
  math.randomseed(state.seed)
  return machine.encode(state)
end

---@param data string
---@param keep_running? boolean leave the game as free as it was then
function checkpoint.restore(data, keep_running)
  local state = machine.decode(data)
  machine.load(state, true)
  control.frame_offset, restored_seed = state.frame - control.frames, not keep_running and state.seed or nil
  math.randomseed(state.seed)
  control.release()
  if state.held or not keep_running then control.hold() end
end

---Send a checkpoint with the running call's reply, if the call has let no frame pass yet. Otherwise
---the next call takes it. Where the emulator cannot save, calls still run, but do not replay exactly.
function checkpoint.take()
  local task = tasks.current
  local request = task.origin.call
  if not task.ask or request.pristine or request.start_frame ~= control.frame() or not host.loaded then return end
  local ok, state = pcall(checkpoint.snapshot)
  if not ok then return end
  request.checkpoint = { state = msgpack.bytes(state), globals = environment.own_names(), callbacks = callbacks.count }
  request.stretch, control.stretch = request.seq, request.seq
end

return checkpoint
