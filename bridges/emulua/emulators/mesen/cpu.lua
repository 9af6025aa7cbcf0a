-- The registers of Mesen's main CPU.

local import = ...
local adapter = import("emulators.mesen.adapter")
local memories = import("emulators.mesen.memories")

local REGISTER_NAMES = { ps = "p", flags = "f", dbr = "db", emulationMode = "e", r13 = "sp", r14 = "lr" }
local CPSR_BITS = { negative = 31, zero = 30, carry = 29, overflow = 28, irqDisable = 7, fiqDisable = 6, thumb = 5 }

---@return table
local function cpu_state()
  if emu.getCpuState then return emu.getCpuState() end
  local state = {}
  for key, value in pairs(emu.getState()) do state[key:match("^cpu%.(.*)") or ""] = value end
  return state
end

function adapter.registers()
  local state, registers = cpu_state(), {}
  for key, value in pairs(state) do
    local name = REGISTER_NAMES[key] or key
    if name:find("^%l%w?%d?$") then registers[name] = value == true and 1 or value or 0 end
  end
  if state.ixh then registers.ix, registers.iy = state.ixh << 8 | state.ixl, state.iyh << 8 | state.iyl end
  if memories.console_type == "Snes" then registers.pc, registers.k = state.k << 16 | state.pc, nil end
  if memories.console_type == "Gba" then
    registers.pc, registers.r15, registers.cpsr = state["pipeline.execute.address"], nil, state["cpsr.mode"] or 0
    for flag, bit in pairs(CPSR_BITS) do
      registers.cpsr = registers.cpsr | (state["cpsr." .. flag] and 1 << bit or 0)
    end
  end
  return registers
end

-- Lua runs in the middle of an instruction, or with the next one fetched, so a new counter would tear it.
function adapter.set_register(name, value)
  for key, old in pairs(name ~= "pc" and cpu_state() or {}) do
    if (REGISTER_NAMES[key] or key) == name and type(old) == "number" then emu.setState({ ["cpu." .. key] = value }) end
  end
end

function adapter.cycles()
  return emu.getMasterClock and emu.getMasterClock() or emu.getState().masterClock
end

function adapter.banked_registers()
  local state = cpu_state()
  return { sp_user = state.userRegs5, lr_user = state.userRegs6, sp_irq = state.irqRegs0, lr_irq = state.irqRegs1,
    lr_svc = state.supervisorRegs1, lr_undefined = state.undefinedRegs1 }
end

local ARM_NOP, THUMB_NOP = 0xE1A00000, 0x46C0

-- The instruction that is about to run does nothing, and the pipeline is then filled from the new counter.
function adapter.jump(registers)
  local thumb = registers.cpsr >> CPSR_BITS.thumb & 1 == 1
  local state = { ["cpu.r15"] = registers.pc, ["cpu.pipeline.execute.opCode"] = thumb and THUMB_NOP or ARM_NOP,
    ["cpu.pipeline.reloadRequested"] = true }
  for flag, bit in pairs(CPSR_BITS) do state["cpu.cpsr." .. flag] = registers.cpsr >> bit & 1 == 1 end
  for number = 0, 14 do
    local name = "r" .. number
    state["cpu." .. name] = registers[REGISTER_NAMES[name] or name]
  end
  emu.setState(state)
end

return true
