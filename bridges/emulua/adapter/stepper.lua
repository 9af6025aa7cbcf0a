-- Breakpoints and watchpoints for an emulator that offers scripts none, but can run one instruction.
-- Before each step, the instruction is decoded to learn which memory it will touch.

local import = ...
local boot = import("boot")
local host = import("base.host")
local limits = import("base.limits")
local bridge = import("core.bridge")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")

---What the adapter gives, for the game that is loaded.
---@class Steppable
---@field leaked integer bytes that the emulator has lost for good through these functions
---@field where fun(last?: integer, thumb?: boolean): integer, boolean? the next instruction's address, and whether
---it is Thumb code; it is quicker when told those of the last one
---@field opcode fun(pc: integer, thumb?: boolean): integer
---@field register fun(name: string): integer
---@field peek fun(address: integer): integer
---@field step fun()
---@field end_step fun(): function has the step under way return soon, and gives the way back from there
---@field patience? number how long a hold may keep the emulator's own loop waiting
---@field interrupted fun(pc: integer): boolean the last step took an interrupt instead

local stepper = {}

-- A frame has under 300,000 instructions. Past that many with no frame, calls are served all the same.
local LOOK_EVERY, MOST_STEPS_A_FRAME = 2000, 300000

---@type {fn?: Watcher, kind: string, target?: Target, seen?: integer, call: table, lapse: function}[]
local watches = {}
local watching_memory = false

---@param added? table
local function rebuild(added)
  local kept = { added }
  for _, other in ipairs(watches) do kept[#kept + 1] = other.fn and other or nil end
  watches, watching_memory = kept, false
  for _, other in ipairs(kept) do watching_memory = watching_memory or other.kind ~= "exec" end
end

---@param kind string
---@param target? Target
---@param fn Watcher
---@param lapse fun(why: string)
---@return function undo
function stepper.watch(kind, target, fn, lapse)
  local watch = { kind = kind, target = target, fn = fn, lapse = lapse, call = tasks.current.origin.call }
  rebuild(watch)
  return function()
    watch.fn = nil
    rebuild()
  end
end

---Charge each watching call with what has leaked, and give up the watches of those that have had their share.
---@param bytes integer
local function charge(bytes)
  -- It is counted among the globals, which outlast the bridge as the leak does.
  local all, charged = (rawget(boot.shared, "emulua_leaked") or 0) + bytes, {}
  rawset(boot.shared, "emulua_leaked", all)
  local share = all < limits.all_leak_bytes and limits.leak_bytes or limits.last_leak_bytes
  for _, watch in ipairs(watches) do
    local call = watch.call
    call.leaked, charged[call] = (call.leaked or 0) + (charged[call] and 0 or bytes), true
    if call.leaked > share then
      watch.fn = nil
      watch.lapse(("this emulator loses memory for each instruction watched, so a call may use %d MiB%s; one that"
        .. " emulua launches loses none"):format(share >> 20, share < limits.leak_bytes and " until a restart" or ""))
    end
  end
  rebuild()
end

---@type function?
local look_again

---Call when Lua has run at the end of a frame. In the middle of a step, anything may have changed.
---@param leave? boolean have `stepper.run` return, with the machine as it is now
---@return boolean stepping
function stepper.resync(leave)
  if look_again then look_again(true, leave) end
  return look_again ~= nil
end

---@return boolean
function stepper.wanted()
  return watches[1] ~= nil and look_again == nil
end

---@param machine Steppable
---@param halted? boolean
---@return "instruction"|"frame"|nil held
local function step_while_watched(machine, halted)
  local where, register, peek, step = machine.where, machine.register, machine.peek, machine.step
  local accessor_of, dma_anywhere = host.game().console.cpu.accessor, host.game().console.dma_anywhere
  local accessors = {}
  local pc, thumb, previous_pc, address, length, reads, writes, put_back, leaving, stepped_for

  local function decode()
    address = nil
    if not watching_memory then return end
    local opcode = machine.opcode(pc, thumb)
    local key = thumb and ~opcode or opcode
    if accessors[key] == nil then accessors[key] = accessor_of(opcode, thumb) or false end
    if accessors[key] then address, length, reads, writes = accessors[key](register, pc, peek) end
  end

  ---@param in_step? boolean
  ---@param leave? boolean
  function look_again(in_step, leave)
    -- A new watch must see the instruction that this step is about to run, and an old one must not wait for it.
    if in_step and (leave or watches ~= stepped_for) then put_back, leaving = put_back or machine.end_step(), leave end
    pc, thumb = where()
    for _, watch in ipairs(watches) do watch.seen = nil end
    decode()
  end

  ---@param watch table
  local function report(watch)
    local target = watch.target
    local first, period = target.addresses[1], target.period
    local hit = address and (watch.kind == "read" and reads or watch.kind == "write" and writes)
      and ((first - address) % period < length or (address - first) % period < target.length)
      and not machine.interrupted(pc)
    if hit then watch.fn(address, pc, true, nil, { width = length }) end
    if watch.kind == "write" and dma_anywhere and target.region and not target.region.is_io then
      -- That, and an emulated BIOS call, write with no instruction that stores.
      local now = peek(first)
      if not hit and watch.seen and now ~= watch.seen then watch.fn(first, previous_pc or pc, true) end
      watch.seen = now
    end
  end

  local steps, frame = 0, timeline.frames
  while watches[1] or halted do
    previous_pc, pc, thumb = pc, where(pc, thumb)
    local list, halt = watches, halted
    for index = 1, halted and 0 or #list do
      local watch = list[index]
      local target = watch.target
      if watch.kind == "exec" and (not target or (pc - target.addresses[1]) % target.period == 0) and watch.fn(pc) then
        halt = true
      end
    end
    steps = steps + 1
    if steps % LOOK_EVERY == 0 then
      if machine.leaked > 0 then charge(machine.leaked) end
      machine.leaked = 0
      if frame ~= timeline.frames or steps >= MOST_STEPS_A_FRAME then
        halt, steps, frame = halt or frame == timeline.frames, 0, timeline.frames
      end
    end
    if halt then
      if bridge.halt(machine.patience) == "hold" then return "instruction" end
      halted = false
      if not watches[1] then break end
      look_again()
    else
      decode()
    end
    stepped_for = watches
    step()
    if put_back then
      put_back()
      return leaving and "frame" or nil
    end
    list = watching_memory and watches
    for index = 1, list and #list or 0 do
      if list[index].kind ~= "exec" then report(list[index]) end
    end
  end
end

---Run the game one instruction at a time, until nothing is watched any more.
---@param machine Steppable
---@param halted? boolean begin by serving, as the last run ended held at an instruction
---@return "instruction"|"frame"|nil held where the game stands, if a hold has outlasted the machine's patience
function stepper.run(machine, halted)
  local ok, result = pcall(step_while_watched, machine, halted)
  look_again = nil
  charge(machine.leaked)
  if ok then return result end
  watches, watching_memory = {}, false
  bridge.fail(result)
end

return stepper
