-- Breakpoints and watchpoints for an emulator that offers scripts none, but can run one instruction.
-- Before each step, the instruction is decoded to learn which memory it will touch.

local import = ...
local bridge = import("bridge")
local control = import("control")
local limits = import("limits")
local systems = import("systems")
local tasks = import("tasks")

local DECODERS = { GB = import("cpu.sm83"), GBA = import("cpu.arm") }

---What the adapter gives, for the game that is loaded.
---@class Steppable
---@field system string
---@field leaked integer bytes that the emulator has lost for good through these functions
---@field where fun(last?: integer, thumb?: boolean): integer, boolean? the next instruction's address, and whether
---it is Thumb code; it is quicker when told those of the last one
---@field opcode fun(pc: integer, thumb?: boolean): integer
---@field register fun(name: string): integer
---@field peek fun(address: integer): integer
---@field step fun()
---@field wake fun(): function? ends a step that the CPU sleeps in, and gives the undoing of that
---@field interrupted fun(pc: integer): boolean the last step took an interrupt instead

local stepper = {}

-- A frame has under 300,000 instructions. Past that many with no frame, calls are served all the same.
local LOOK_EVERY, MOST_STEPS_A_FRAME = 2000, 300000

---@type {fn?: Watcher, kind: string, first?: integer, length?: integer, seen?: integer, call: table, lapse: function}[]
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
---@param address? integer
---@param length? integer
---@param fn Watcher
---@param lapse fun(why: string)
---@return function undo
function stepper.watch(kind, address, length, fn, lapse)
  local watch = { kind = kind, first = address, length = length, fn = fn, lapse = lapse,
    call = tasks.current.origin.call }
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
  local all, charged = (rawget(_G, "emulua_leaked") or 0) + bytes, {}
  rawset(_G, "emulua_leaked", all)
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

---Call when Lua has run in the middle of a step, at the end of a frame: anything may have changed.
function stepper.resync()
  if look_again then look_again(true) end
end

---@return boolean
function stepper.wanted()
  return watches[1] ~= nil and look_again == nil
end

---@param machine Steppable
local function step_while_watched(machine)
  local where, register, peek, step = machine.where, machine.register, machine.peek, machine.step
  local canonical, accessor_of = systems[machine.system].canonical, DECODERS[machine.system].accessor
  local accessors = {}
  local pc, thumb, previous_pc, address, length, reads, writes, put_back

  local function decode()
    address = nil
    if not watching_memory then return end
    local opcode = machine.opcode(pc, thumb)
    local key = thumb and ~opcode or opcode
    if accessors[key] == nil then accessors[key] = accessor_of(opcode, thumb) or false end
    if accessors[key] then address, length, reads, writes = accessors[key](register, pc, peek) end
  end

  ---@param in_step? boolean
  function look_again(in_step)
    if in_step and not watches[1] then put_back = put_back or machine.wake() end
    pc, thumb = where()
    for _, watch in ipairs(watches) do watch.seen = nil end
    decode()
  end

  ---@param watch table
  local function report(watch)
    local first = address and (watch.kind == "read" and reads or watch.kind == "write" and writes)
      and canonical(address)
    local hit = first and first < watch.first + watch.length and first + length > watch.first
      and not machine.interrupted(pc)
    if hit then watch.fn(address, pc, true) end
    if watch.kind == "write" and machine.system == "GBA" then
      -- DMA and emulated BIOS calls write without a store instruction.
      local now = peek(watch.first)
      if not hit and watch.seen and now ~= watch.seen then watch.fn(watch.first, previous_pc or pc, true) end
      watch.seen = now
    end
  end

  local steps, frame = 0, control.frames
  while watches[1] do
    previous_pc, pc, thumb = pc, where(pc, thumb)
    local list, halt = watches, false
    for index = 1, #list do
      local watch = list[index]
      if watch.kind == "exec" and (not watch.first or watch.first == pc) and watch.fn(pc) then halt = true end
    end
    steps = steps + 1
    if steps % LOOK_EVERY == 0 then
      if machine.leaked > 0 then charge(machine.leaked) end
      machine.leaked = 0
      if frame ~= control.frames or steps >= MOST_STEPS_A_FRAME then
        halt, steps, frame = halt or frame == control.frames, 0, control.frames
      end
    end
    if halt then
      bridge.halt()
      if not watches[1] then break end
      look_again()
    else
      decode()
    end
    step()
    if put_back then return put_back() end
    list = watching_memory and watches
    for index = 1, list and #list or 0 do
      if list[index].kind ~= "exec" then report(list[index]) end
    end
  end
end

---Run the game one instruction at a time, until nothing is watched any more.
---@param machine Steppable
function stepper.run(machine)
  local ok, problem = pcall(step_while_watched, machine)
  look_again = nil
  charge(machine.leaked)
  if ok then return end
  watches, watching_memory = {}, false
  bridge.fail(problem)
end

return stepper
