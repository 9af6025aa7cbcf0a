-- The state at which a hold begins, from which the journal's calls can be replayed exactly.

local import = ...
local host = import("base.host")
local captures = import("history.captures")
local tape = import("history.tape")
local capabilities = import("machine.capabilities")
local freezes = import("machine.freezes")
local patches = import("machine.patches")
local machine = import("machine.state")
local symbol_files = import("machine.symbols.files")
local labels = import("machine.symbols.labels")
local callbacks = import("runtime.callbacks")
local hold = import("runtime.hold")
local output = import("runtime.output")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local workspace = import("runtime.workspace")
local environment = import("sandbox.environment")
local random = import("sandbox.random")
local msgpack = import("values.msgpack")

local checkpoint = {}

---Where the CPU slept through the last try. Each try runs frames on an emulator that saves only at an instruction.
---@type integer?
local asleep_at

---@return State
local function make()
  local state, info = machine.save(), import("mcp.replies").info()
  state.frame, state.random, state.held = timeline.frame(), workspace.random, hold.held
  state.setting = { patches = patches.stored(), freezes = freezes.stored(), symbols = symbol_files.asked_for(),
    labels = msgpack.bytes(labels.recorded()), last_id = callbacks.last_id, epoch = workspace.epoch,
    info = { id = info.id, version = info.version, windowless = info.windowless, work_folder = info.work_folder,
      capabilities = info.capabilities } }
  return state
end

---@return string
function checkpoint.snapshot()
  return machine.encode(make())
end

---Have a replay's calls find what the recorded ones did.
---@param setting table
local function restore_setting(setting)
  workspace.recorded, workspace.epoch = setting.info, setting.epoch
  patches.replace_all(setting.patches)
  freezes.clear()
  for _, freeze in ipairs(setting.freezes) do
    callbacks.last_id = freeze.id - 1
    freezes.keep(freeze, freeze.label)
  end
  callbacks.last_id = setting.last_id
  for _, file in ipairs(setting.symbols) do
    local loaded, problem = pcall(import("mcp.symbols").symbols, file)
    if not loaded then output.notice("the recording's symbols are missing: " .. tostring(problem)) end
  end
end

---@param data string
---@param keep_running? boolean leave the game as free as it was then
---@param save? string as for `mcp.load_state`
function checkpoint.restore(data, keep_running, save)
  local state, replaying = machine.decode(data), tasks.current.origin.call.scratch
  local bring_back = hold.set_aside() -- Some emulators restore a cartridge's clock only in a hold.
  local ok, problem = pcall(machine.load, state, save or replaying and "restore" or nil, true)
  bring_back()
  if not ok then error(problem, 0) end
  timeline.renumber(state.frame)
  if state.random then workspace.random = state.random else random.randomseed(state.seed) end
  if replaying then labels.replay(state.setting and state.setting.labels or "") end
  if replaying and state.setting then restore_setting(state.setting) end
  tape.use() -- Its frames have other numbers now.
  hold.release()
  if state.held or not keep_running then hold.take() end
end

---Send a checkpoint with the running call's reply, if the call has let no frame pass yet. Otherwise
---the next call takes it. Where the emulator cannot save, calls still run, but do not replay exactly.
function checkpoint.take()
  local task = tasks.current
  local request = task.origin.call
  if not task.is_call or request.pristine or request.start_frame ~= timeline.frame() then return end
  if request.looked_back or host.adapter.states_disturb or not capabilities.has("states") then return end
  local function where() return host.adapter.registers and tasks.on_host(host.adapter.registers).pc end
  if asleep_at and asleep_at == where() then return end
  workspace.epoch = workspace.recorded and workspace.epoch or { time = os.time(), frame = timeline.frame() }
  local ok, state = pcall(make)
  asleep_at = not ok and request.start_frame ~= timeline.frame() and where() or nil
  if not ok then return end
  request.checkpoint = { state = msgpack.bytes(machine.encode(state)), globals = environment.own_names(),
    callbacks = callbacks.count - #freezes.stored(),
    wall_clock = host.adapter.wall_clock and tasks.on_host(host.adapter.wall_clock) }
  request.stretch = request.seq
  hold.begin_stretch(request.seq)
  captures.anchor(state)
end

return checkpoint
