-- mGBA's CPU: its registers, and watching it.

local import = ...
local events = import("adapter.events")
local stepper = import("adapter.stepper")
local limits = import("base.limits")
local adapter = import("emulators.mgba.adapter")
local memories = import("emulators.mgba.memories")
local states = import("emulators.mgba.states")
local tasks = import("runtime.tasks")

local registry = debug.getregistry()

-- The window waits for the emulation thread to do what its menus say, so a hold lets that have a breath this often.
local PATIENCE = not adapter.windowless and 0.5 or nil

-- On 0.10, each `readRegister` loses this much outside Lua's heap. The embedded host has one that does not.
local NATIVE_LEAK_BYTES = system and 0 or 33
local LEAK_BYTES = emulua_register and 0 or NATIVE_LEAK_BYTES

---The Game Boy core fills only the low bytes of a register's value.
---@param name string
---@return integer
local function game_boy_mask(name)
  return #name == 1 and 0xFF or 0xFFFF
end

---@return Steppable
local function steppable()
  local core, context, is_gba, restore_context = emu, registry.mCtx, memories.is_gba, adapter.restore_context
  local read_register, read8, read16, read32, step = core.readRegister, core.read8, core.read16, core.read32, core.step
  local own_reader = emulua_register
  local machine = { leaked = 0, end_step = states.end_step, patience = PATIENCE }
  function machine.register(name)
    machine.leaked = machine.leaked + LEAK_BYTES
    local value = own_reader and own_reader(name) or read_register(core, name)
    return value & (is_gba and 0xFFFFFFFF or game_boy_mask(name))
  end
  function machine.where(last, thumb)
    local pc = machine.register("pc")
    if not is_gba then return pc end
    if not last or pc ~= last + (thumb and 4 or 8) then thumb = machine.register("cpsr") & 0x20 ~= 0 end
    return pc - (thumb and 2 or 4) & 0xFFFFFFFF, thumb
  end
  function machine.opcode(pc, thumb) return (not is_gba and read8 or thumb and read16 or read32)(core, pc) end
  function machine.peek(address) return restore_context(context, read8(core, address)) end
  function machine.step() restore_context(context, step(core)) end
  function machine.interrupted(pc)
    local now = machine.where()
    if is_gba then return now < 0x4000 and pc >= 0x4000 end
    return now >= 0x40 and now <= 0x60 and now % 8 == 0 and (pc < now - 3 or pc > now)
  end
  return machine
end

local lost_to_registers = 0

local GB_NAMES = { "a", "f", "b", "c", "d", "e", "h", "l", "sp", "pc" }
local GBA_NAMES = { "r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "r12", "sp", "lr", "pc",
  "cpsr" }

---@return string[]
local function register_names()
  return memories.is_gba and GBA_NAMES or GB_NAMES
end

adapter.register, adapter.banked_registers = emulua_register, states.banked_registers
adapter.cycles, adapter.steps_to_watch = emulua_cycles or states.cycles, not emulua_watch

function adapter.registers()
  local machine, names, registers = steppable(), register_names(), {}
  -- A state has them too, and loses nothing, but takes ten times as long.
  if lost_to_registers >= limits.leak_bytes then machine.register = states.register_reader(names) end
  for _, name in ipairs(names) do registers[name] = machine.register(name) end
  registers.pc = machine.where()
  lost_to_registers = lost_to_registers + machine.leaked
  return registers
end

---Answers a snippet's `emu:readRegister`, once that has lost its share of memory.
---@param name any
---@return integer? value nil while the native call will do
local function spare_register(name)
  lost_to_registers = lost_to_registers + NATIVE_LEAK_BYTES
  return lost_to_registers >= limits.leak_bytes and type(name) == "string"
    and tasks.on_host(states.register_reader, register_names())(name:lower()) or nil
end

---@param name string
---@param value integer
local function write_register(name, value)
  emu:writeRegister(name, value > 0x7FFFFFFF and value - (1 << 32) or value)
end

function adapter.set_register(name, value)
  write_register(name, value)
  states.settle()
end

function adapter.jump(registers)
  -- The status picks the bank of registers, and the width of what setting the counter fetches.
  for index = #GBA_NAMES, 1, -1 do write_register(GBA_NAMES[index], registers[GBA_NAMES[index]]) end
  states.settle()
end

-- Setting the counter of the ARM fills its pipeline from there.
function adapter.refetch()
  adapter.set_register("pc", adapter.registers().pc)
end

-- Of up to 512 mirrors, those that code uses.
local MOST_WATCHPOINTS = 4

---0.11 has watchpoints, if a debugger is attached. On the GBA they also tell the instruction's address.
---@param kind "read"|"write"
---@param target Target
---@param fn Watcher
---@return function? undo
local function watch_natively(kind, target, fn)
  local ids, machine = {}, steppable()
  local on_access = events.guarded(function(access)
    local next_pc, thumb = machine.where()
    fn(access.address, next_pc - (thumb and 2 or 4), false, kind == "write" and access.newValue or nil)
  end)
  for index, mirror in ipairs(table.move(target.addresses, 1, MOST_WATCHPOINTS, 1, {})) do
    ids[index] = emu:setRangeWatchpoint(on_access, mirror, mirror + target.length, C.WATCHPOINT_TYPE[kind:upper()])
    if ids[index] < 0 then return nil end
  end
  return function()
    for _, id in ipairs(emu and ids or {}) do emu:clearBreakpoint(id) end
  end
end

function adapter.watch(kind, target, fn, lapse)
  -- With a watchpoint set, mGBA's own loop steps, and would never get out of a sleep that nothing can end.
  local native = kind ~= "exec" and memories.is_gba and emu.setRangeWatchpoint and not target.stops
    and not states.asleep_for_good()
  local undo = native and watch_natively(kind, target, fn)
  if undo then return undo, true end
  return stepper.watch(kind, target, fn, lapse)
end

return { PATIENCE = PATIENCE, steppable = steppable, spare_register = spare_register, game_boy_mask = game_boy_mask }
