-- The registers of the core's main CPU.

local import = ...
local adapter = import("emulators.bizhawk.adapter")
local core = import("emulators.bizhawk.core")

local cpu = {
  ---The instruction that the hook in progress is for; the PC register may already be past it.
  ---@type integer?
  hooked_pc = nil,
}

local REGISTER_NAMES = { s = "sp", r13 = "sp", r14 = "lr" }
local FLAG_BITS = { c = 0, z = 1, i = 2, d = 3, b = 4, t = 5, v = 6, n = 7 }

---@param ahead integer how many instructions R15 is ahead: 1 between two, and 2 during one
---@return integer
local function arm_pc(ahead)
  local thumb = emu.getregister("CPSR") & 0x20 ~= 0
  return emu.getregister("R15") - (thumb and 2 or 4) * ahead & 0xFFFFFFFF
end

---@param name string the core's
---@return string name ours; it has a space if it is not one of the main CPU's registers
local function register_name(name)
  name = name:lower()
  if name:sub(1, #core.cpu_prefix) == core.cpu_prefix then name = name:sub(#core.cpu_prefix + 1) end
  return REGISTER_NAMES[name] or name
end

function adapter.registers()
  local registers, flags = {}, nil
  for cores_name, value in pairs(emu.getregisters()) do
    local name = register_name(cores_name)
    local bit = FLAG_BITS[name:match("^flag (.)$")]
    if bit then flags = (flags or 0) | (value ~= 0 and 1 << bit or 0) end
    if not name:find(" ") then registers[name] = value & 0xFFFFFFFF end
  end
  if core.system == "NES" then registers.p = registers.p or flags end
  if core.system == "SNES" then registers.db, registers.b, registers.h, registers.v = registers.b, nil, nil, nil end
  if core.system == "GBA" then registers.pc, registers.r15 = arm_pc(1), nil end
  registers.pc = cpu.hooked_pc or registers.pc
  return registers
end

-- Some cores throw at this, and the registers are read back in any case.
function adapter.set_register(wanted, value)
  for name in pairs(wanted ~= "pc" and emu.getregisters() or {}) do
    local signed = value > 0x7FFFFFFF and value - (1 << 32) or value
    if register_name(name) == wanted then adapter.invoke(emu.setregister, name, signed) end
  end
end

-- A core that does not count says 0.
function adapter.cycles()
  local cycles = emu.totalexecutedcycles()
  return cycles ~= 0 and cycles or nil
end

cpu.arm_pc = arm_pc
return cpu
