-- Mesen's memory hooks, and serving from inside one.

local import = ...
local breath = import("adapter.breath")
local events = import("adapter.events")
local bridge = import("core.bridge")
local adapter = import("emulators.mesen.adapter")
local controls = import("emulators.mesen.controls")
local memories = import("emulators.mesen.memories")
local presence = import("link.presence")
local transport = import("link.transport")
local whole_machine = import("machine.state")
local hold = import("runtime.hold")
local timeline = import("runtime.timeline")

local callbackType, CPU, BUS = emu.callbackType, memories.CPU, memories.BUS

local hooks = { frames_asleep = 0 }

-- Mesen's time-out counts only the main thread's instructions, so anything long runs in a coroutine.
-- On 2.1, an error that is not a string crashes the emulator if it gets out.
---@param fn function
---@return any
local function in_coroutine(fn, ...)
  return coroutine.wrap(events.guarded(fn))(...)
end

-- Mesen's list of hooks must not change while it is being walked, so a change to the kind that is
-- firing waits in `pending`.

---@class Hook
---@field kind integer
---@field first integer
---@field last integer
---@field cpu integer
---@field memory integer
---@field fn? function nil once removed
---@field id? integer Mesen's, once installed
---@field called? boolean for this instruction, ahead of Mesen

---@type Hook[]
local pending = {}
---Those that Mesen has, in the order in which it calls them.
---@type Hook[]
local installed = {}
---@type integer?
local firing

local function apply_pending()
  local waiting = {}
  for _, hook in ipairs(pending) do
    if hook.kind == firing then
      waiting[#waiting + 1] = hook
    elseif hook.fn and not hook.id then
      hook.id = emu.addMemoryCallback(function(address, value)
        if hook.called or not hook.fn then
          hook.called = nil
          return
        end
        local outer = firing
        firing = hook.kind
        local result = hook.fn(address, value)
        firing = outer
        return result
      end, hook.kind, hook.first, hook.last, hook.cpu, hook.memory)
      installed[#installed + 1] = hook
    elseif hook.id and not hook.fn then
      emu.removeMemoryCallback(hook.id, hook.kind, hook.first, hook.last, hook.cpu, hook.memory)
      hook.id = nil
      for index = #installed, 1, -1 do
        if installed[index] == hook then table.remove(installed, index) end
      end
    end
  end
  pending = waiting
end

local function flush()
  if pending[1] then apply_pending() end
end

---@param hook Hook
---@return function undo
local function install(hook)
  local function change()
    pending[#pending + 1] = hook
    apply_pending()
  end
  change()
  return function()
    hook.fn = nil
    change()
  end
end

-- The bridge's own exec watchers share one hook on every instruction: it serves calls from inside that
-- hook, where no other could be added. Mesen logs each hook that it gets, so it stays for a while.
local IDLE_FRAMES = 30
---@type {target?: Target, fn?: Watcher}[]
local exec_watchers = {}
---@type function?, integer
local remove_catch_all, idle_frames = nil, 0

-- To pause, stop a script or quit, Mesen's window spins until the emulation thread reaches its next instruction.
-- A pause takes two instructions; the rest are for whatever follows it.
---@type Lungs
local LUNGS = { save = adapter.save_state, load = adapter.load_state, turns = 6 }
local BREATH_SECONDS = 0.25

---Serve until the game should run on, or the window needs a breath.
---@param bridge_serve fun(patience: number): string
local function serve(bridge_serve)
  while bridge_serve(BREATH_SECONDS) == "hold" do
    if not adapter.windowless and transport.others_were_busy(hold.holder and presence.spinning(hold.holder)) then
      whole_machine.keep_picture()
      adapter.watch("exec", nil, print)() -- For the hook on every instruction, which outlasts its watchers.
      breath.begin(LUNGS)
      hooks.frames_asleep = 0
      if not controls.at_frame_end then return breath.go_on() end
      hold.end_stretch() -- There is no way back to the end of the frame, so a replay needs a new checkpoint.
      return
    end
  end
end

local function breathe_on()
  hooks.frames_asleep = 0
  if breath.go_on() then serve(bridge.halt) end
end

---@param hook Hook
---@param address integer of the instruction that is about to run
---@return boolean
local function is_for(hook, address)
  if not (hook.fn and hook.kind == callbackType.exec and hook.cpu == CPU) then return false end
  local place = hook.memory ~= BUS and emu.convertAddress(address) or { address = address, memType = BUS }
  return place.memType == hook.memory and place.address >= hook.first and place.address <= hook.last
end

local on_instruction

---A state that is saved at a stop must have the work of all that instruction's hooks, and one that is loaded none.
---@param address integer
---@param value integer
local function call_later_hooks(address, value)
  local later = false
  for _, hook in ipairs(table.move(installed, 1, #installed, 1, {})) do
    if later and is_for(hook, address) then
      hook.called = true
      hook.fn(address, value)
    end
    later = later or hook.fn == on_instruction
  end
end

---@param address integer
---@param value integer
function on_instruction(address, value)
  if breath.under_way() then return in_coroutine(breathe_on) end
  for index = 1, #pending do
    local hook = pending[index]
    if hook and not hook.id and is_for(hook, address) then hook.fn(address, value) end
  end
  local list, halt = exec_watchers, false
  for index = 1, #list do
    local watcher = list[index]
    local target = watcher.target
    if watcher.fn and (not target or (address - target.addresses[1]) % target.period == 0) and watcher.fn(address) then
      halt = true
    end
  end
  if not halt then return end
  call_later_hooks(address, value)
  in_coroutine(serve, bridge.halt)
end

---@param kind string
---@param target Target
---@param fn Watcher
---@return function undo
local function watch_memory(kind, target, fn)
  local region, first = target.region, target.addresses[1]
  -- A hook on the physical memory fires for every mirror.
  local physical = region and (region.is_io and emu.convertAddress(first)
    or not region.is_io and { address = target.offset, memType = region.handle })
  local undo, hook = {}, events.guarded(function(used, value) fn(used, nil, nil, value) end)
  for index, start in ipairs(physical and { physical.address } or target.addresses) do
    undo[index] = install({ kind = callbackType[kind], first = start, last = start + target.length - 1, cpu = CPU,
      memory = physical and physical.memType or BUS, fn = hook })
  end
  return function()
    for _, one in ipairs(undo) do one() end
  end
end

function adapter.watch(kind, target, fn)
  if target and kind ~= "exec" then return watch_memory(kind, target, fn) end
  local watcher = { target = target, fn = fn }
  local list = { watcher }
  for _, other in ipairs(exec_watchers) do list[#list + 1] = other.fn and other or nil end
  exec_watchers, idle_frames = list, 0
  remove_catch_all = remove_catch_all or install({ kind = callbackType.exec, first = 0, last = memories.BUS_SIZE - 1,
    cpu = CPU, memory = BUS, fn = on_instruction })
  return function() watcher.fn = nil end
end

-- A hook of its own is gone again by the end of the frame, which the one on every instruction is not.
function adapter.at_next_instruction(fn)
  local undo
  local function try()
    if breath.under_way() then return end
    local before = timeline.at_instruction
    timeline.at_instruction = true
    local _, done = pcall(fn)
    timeline.at_instruction = before
    if done then undo() end
  end
  undo = install({ kind = callbackType.exec, first = 0, last = memories.BUS_SIZE - 1, cpu = CPU, memory = BUS,
    fn = function() in_coroutine(try) end })
end

local function tidy_hooks()
  if remove_catch_all then
    for _, watcher in ipairs(exec_watchers) do idle_frames = watcher.fn and 0 or idle_frames end
    idle_frames = idle_frames + 1
    if idle_frames > IDLE_FRAMES then
      remove_catch_all()
      remove_catch_all = nil
    end
  end
  flush()
end

hooks.in_coroutine, hooks.install, hooks.flush = in_coroutine, install, flush
hooks.serve, hooks.tidy_hooks = serve, tidy_hooks
return hooks
