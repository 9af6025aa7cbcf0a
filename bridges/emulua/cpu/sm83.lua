-- The SM83 of the Game Boy. It says which memory an instruction is about to touch, so that single-stepping can watch
-- memory. The stack writes of an interrupt belong to no instruction, and are not seen here.

local import = ...
local flow = import("cpu.sm83.flow")

---@type Cpu
local sm83 = { order = "<", longest = 3, modes = { sm83 = { decoder = "sm83" } }, decode = flow.decode,
  prelude = flow.prelude, links = { 2 }, branch = 0x82, vectors = { 0x40, 0x48, 0x50, 0x58, 0x60 },
  telling = "a bc de hl" }

function sm83.interrupted(stack)
  return string.unpack("<I2", stack), 2
end

local function bc(register) return register("bc") end
local function de(register) return register("de") end
local function hl(register) return register("hl") end
local function top_of_stack(register) return register("sp") end
local function below_stack(register) return (register("sp") - 2) & 0xFFFF end
local function high_c(register) return 0xFF00 | register("c") end
local function high_operand(_, pc, peek) return 0xFF00 | peek((pc + 1) & 0xFFFF) end
local function operand(_, pc, peek) return peek((pc + 1) & 0xFFFF) | peek((pc + 2) & 0xFFFF) << 8 end

-- Where, how many bytes, read or written, and the opcodes that do so.
local FORMS = {
  { bc, 1, "r", { 0x0A } },
  { bc, 1, "w", { 0x02 } },
  { de, 1, "r", { 0x1A } },
  { de, 1, "w", { 0x12 } },
  { hl, 1, "r", { 0x2A, 0x3A, 0x46, 0x4E, 0x56, 0x5E, 0x66, 0x6E, 0x7E } }, -- ld
  { hl, 1, "r", { 0x86, 0x8E, 0x96, 0x9E, 0xA6, 0xAE, 0xB6, 0xBE } }, -- add to cp
  { hl, 1, "w", { 0x22, 0x32, 0x36, 0x70, 0x71, 0x72, 0x73, 0x74, 0x75, 0x77 } },
  { hl, 1, "rw", { 0x34, 0x35 } }, -- inc, dec
  { high_c, 1, "r", { 0xF2 } },
  { high_c, 1, "w", { 0xE2 } },
  { high_operand, 1, "r", { 0xF0 } },
  { high_operand, 1, "w", { 0xE0 } },
  { operand, 1, "r", { 0xFA } },
  { operand, 1, "w", { 0xEA } },
  { operand, 2, "w", { 0x08 } }, -- ld [nn], sp
  { top_of_stack, 2, "r", { 0xC1, 0xD1, 0xE1, 0xF1, 0xC9, 0xD9 } }, -- pop, ret, reti
  { below_stack, 2, "w", { 0xC5, 0xD5, 0xE5, 0xF5, 0xCD } }, -- push, call
  { below_stack, 2, "w", { 0xC7, 0xCF, 0xD7, 0xDF, 0xE7, 0xEF, 0xF7, 0xFF } }, -- rst
}

---@type table<integer, Accessor>
local accessors = {}

for _, form in ipairs(FORMS) do
  local locate, length, reads, writes = form[1], form[2], form[3] ~= "w", form[3] ~= "r"
  ---@cast locate fun(register: Register, pc: integer, peek: Peek): integer
  local function accessor(register, pc, peek) return locate(register, pc, peek), length, reads, writes end
  for _, opcode in ipairs(form[4]) do accessors[opcode] = accessor end
end

-- ret and call on nz, z, nc and c: opcode bit 4 picks the flag, and bit 3 the value that it must have.
for opcode = 0xC0, 0xDC, 4 do
  local taken = accessors[opcode & 4 == 0 and 0xC9 or 0xCD]
  local flag, when_set = opcode & 0x10 == 0 and 0x80 or 0x10, opcode & 8 ~= 0
  accessors[opcode] = function(register, pc, peek)
    if (register("f") & flag ~= 0) == when_set then return taken(register, pc, peek) end
  end
end

-- Every prefixed operation on [hl] writes its result back, except bit ($40-$7F).
accessors[0xCB] = function(register, pc, peek)
  local operation = peek((pc + 1) & 0xFFFF)
  if operation & 7 == 6 then return register("hl"), 1, true, operation >> 6 ~= 1 end
end

function sm83.accessor(opcode)
  return accessors[opcode]
end

function sm83.may_write(instruction, address)
  -- An interrupt pushes in any instruction's name.
  if math.abs(address - (instruction.registers.sp or 0)) <= 2 then return true end
  local accessor, registers = accessors[instruction.bytes:byte()], instruction.registers
  if not accessor then return false end
  local at, _, _, writes = accessor(function(name)
    return registers[name] or registers[name:sub(1, 1)] << 8 | registers[name:sub(2)]
  end, 0, function(index) return instruction.bytes:byte(index + 1) or 0 end)
  -- The instruction may have moved its pointer on already, and may use a mirror.
  return writes == true and (address - at + 2) % 0x2000 <= 4
end

local STORES_A = { [0x02] = true, [0x12] = true, [0x22] = true, [0x32] = true, [0xE0] = true, [0xE2] = true,
  [0xEA] = true }

function sm83.stored(instruction)
  local opcode, immediate = instruction.bytes:byte(1, 2)
  if opcode == 0x36 then return immediate end
  local index = STORES_A[opcode] and 8 or opcode & 0xF8 == 0x70 and (opcode & 7) + 1
  return index and instruction.registers[("bcdehl?a"):sub(index, index)] or nil
end

return sm83
