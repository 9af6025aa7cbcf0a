-- The ARM7 of the GBA. It says which memory an instruction is about to touch, so that single-stepping can watch
-- memory. Each opcode is decoded once, into an Accessor that only has to read its registers.

local import = ...
local firmware = import("cpu.arm.firmware")
local flow = import("cpu.arm.flow")

---@type Cpu
local arm = { order = "<", longest = 4, aligns = 4, prefetch = 8, link_register = "lr", links = { 4 }, branch = 0x800,
  modes = { arm = { decoder = "arm" }, thumb = { decoder = "thumb" } }, units = { arm = 4, thumb = 2 },
  decode = flow.decode, far_needles = flow.far_needles, loaders = flow.loaders, stack_of = firmware.stack_of,
  leave_firmware = firmware.leave, firmware_end = firmware.END, vector_pointers = { 0x03007FFC } }

local SP, PC = 13, 15
local WORD = 0xFFFFFFFF

---A number known only when the instruction runs.
---@alias Operand fun(register: Register, pc: integer): integer

---@type table<integer, Operand>
local REGISTERS = { [PC] = function(_, pc) return pc + 8 end } -- the pipeline is two instructions ahead
for number = 0, 14 do
  local name = "r" .. number
  REGISTERS[number] = function(register) return register(name) end
end

-- Accessors ---------------------------------------------------------------------------------------------

local SIGNED_HALFWORD = "signed halfword"

---One load or store at base + offset. The bus ignores the address bits below the size.
---@param base Operand
---@param offset integer|Operand
---@param size integer|"signed halfword"
---@return Accessor
local function single(base, offset, size, reads, writes)
  local varies, signed = type(offset) == "function", size == SIGNED_HALFWORD
  local length = signed and 2 or size --[[@as integer]]
  local mask = WORD & -length
  return function(register, pc)
    local address = base(register, pc) + (varies and offset(register, pc) or offset)
    -- At an odd address, the ARM7's ldrsh loads that one byte.
    if signed and address & 1 == 1 then return address & WORD, 1, reads, writes end
    return address & mask, length, reads, writes
  end
end

---A load or store of the registers in `list`, stepping up or down, before or after each.
---@param base Operand
---@return Accessor
local function block(base, list, up, before, loads)
  local span = 0
  for bit = 0, 15 do span = span + (list >> bit & 1) * 4 end
  local length = span
  -- An empty list transfers r15 alone, from where the first of all sixteen registers would be.
  if list == 0 then span, length = 64, 4 end
  local offset = (up and 0 or -span) + (up == before and 4 or 0)
  return function(register, pc)
    return (base(register, pc) + offset) & (WORD - 3), length, loads, not loads
  end
end

-- ARM ---------------------------------------------------------------------------------------------------

-- For each condition code, bit n says whether it passes when the flags NZCV, read as a number, are n.
local CONDITIONS = {
  [0] = 0xF0F0, 0x0F0F, 0xCCCC, 0x3333, 0xFF00, 0x00FF, 0xAAAA, 0x5555, -- eq ne cs cc mi pl vs vc
  0x0C0C, 0xF3F3, 0xAA55, 0x55AA, 0x0A05, 0xF5FA, -- hi ls ge lt gt le
}
local ALWAYS, NEVER = 14, 15

-- lsl, lsr, asr and ror. An amount of 0 encodes 32 for lsr and asr, and rrx for ror.
local SHIFTS = {
  [0] = function(value, amount) return value << amount end,
  function(value, amount) return amount == 0 and 0 or value >> amount end,
  function(value, amount) return ((value ~ 0x80000000) - 0x80000000) >> (amount == 0 and 32 or amount) end,
  function(value, amount, register)
    if amount == 0 then return (register("cpsr") >> 29 & 1) << 31 | value >> 1 end
    return value >> amount | value << (32 - amount)
  end,
}
local HALFWORD_SIZES = { 2, 1, SIGNED_HALFWORD } -- ldrh and strh, ldrsb, ldrsh

---@return Operand
local function shifted(sign, number, kind, amount)
  local index, shift = REGISTERS[number], SHIFTS[kind]
  return function(register, pc) return sign * shift(index(register, pc), amount, register) end
end

---@return Accessor?
local function decode_unconditional(opcode)
  local class, base = opcode >> 25 & 7, REGISTERS[opcode >> 16 & 15]
  local before, up = opcode >> 24 & 1 == 1, opcode >> 23 & 1 == 1
  local bit22, loads = opcode >> 22 & 1 == 1, opcode >> 20 & 1 == 1
  local sign, size = up and 1 or -1, bit22 and 1 or 4
  local offset
  if class == 4 then -- ldm, stm
    return block(base, opcode & 0xFFFF, up, before, loads)
  elseif opcode & 0x0FB00FF0 == 0x01000090 then -- swp
    return single(base, 0, size, true, true)
  elseif class == 2 then -- ldr, str with an immediate
    offset = sign * (opcode & 0xFFF)
  elseif class == 3 and opcode & 0x10 == 0 then -- ldr, str with a shifted register
    offset = shifted(sign, opcode & 15, opcode >> 5 & 3, opcode >> 7 & 31)
  elseif class == 0 and opcode & 0x90 == 0x90 then -- halfword and signed forms, among the multiplies
    size = HALFWORD_SIZES[opcode >> 5 & 3]
    if not size or not (loads or size == 2) then return nil end
    offset = bit22 and sign * (opcode >> 4 & 0xF0 | opcode & 15) or shifted(sign, opcode & 15, 0, 0)
  else
    return nil
  end
  return single(base, before and offset or 0, size, loads, not loads)
end

---@return Accessor?
local function decode_arm(opcode)
  local condition = opcode >> 28
  local accessor = condition ~= NEVER and decode_unconditional(opcode) or nil
  if not accessor or condition == ALWAYS then return accessor end
  local passes = CONDITIONS[condition]
  return function(register, pc, peek)
    if passes >> (register("cpsr") >> 28) & 1 == 1 then return accessor(register, pc, peek) end
  end
end

-- Thumb -------------------------------------------------------------------------------------------------

local INDEXED_SIZES = { [0] = 4, 2, 1, 1, 4, 2, 1, SIGNED_HALFWORD } -- three stores, then five loads
local IMMEDIATE_SIZES = { [6] = 4, [7] = 1, [8] = 2 } -- by the opcode's top four bits

local function thumb_pc(_, pc) return pc + 4 end

---@return Accessor?
local function decode_thumb(opcode)
  local class, loads, base = opcode >> 12, opcode >> 11 & 1 == 1, REGISTERS[opcode >> 3 & 7]
  if opcode >> 11 == 9 then -- ldr from the literal pool
    return single(thumb_pc, (opcode & 0xFF) * 4, 4, true, false)
  elseif class == 5 then -- [rb, ro]
    local form = opcode >> 9 & 7
    return single(base, REGISTERS[opcode >> 6 & 7], INDEXED_SIZES[form], form >= 3, form < 3)
  elseif IMMEDIATE_SIZES[class] then -- [rb, #n]
    local size = IMMEDIATE_SIZES[class]
    return single(base, (opcode >> 6 & 31) * size, size, loads, not loads)
  elseif class == 9 then -- [sp, #n]
    return single(REGISTERS[SP], (opcode & 0xFF) * 4, 4, loads, not loads)
  elseif opcode & 0xF600 == 0xB400 then -- push is stmdb, and pop is ldmia
    return block(REGISTERS[SP], opcode & 0x1FF, loads, not loads, loads)
  elseif class == 12 then -- ldmia, stmia
    return block(REGISTERS[opcode >> 8 & 7], opcode & 0xFF, true, false, loads)
  end
end

-- Interface ---------------------------------------------------------------------------------------------

---These tables grow only with the distinct opcodes that a game runs.
local function memoize(decode)
  return setmetatable({}, {
    __index = function(known, opcode)
      known[opcode] = decode(opcode) or false
      return known[opcode]
    end,
  })
end

local arm_accessors, thumb_accessors = memoize(decode_arm), memoize(decode_thumb)

function arm.accessor(opcode, thumb)
  return (thumb and thumb_accessors or arm_accessors)[opcode] or nil
end

function arm.mode(registers)
  return (registers.cpsr or 0) & 0x20 ~= 0 and "thumb" or "arm"
end

function arm.untag(address)
  return address & ~1 -- Pointers to Thumb code are odd.
end

function arm.returned(value)
  return value & ~1, value & 1 == 1 and "thumb" or "arm"
end

local GUESS_WORDS = 8

-- Most ARM instructions have the condition "always" in their top four bits, where Thumb code seldom has it.
function arm.guess_mode(address, bytes)
  local words, always = 0, 0
  for at = 1, address & 3 == 0 and math.min(#bytes - 3, GUESS_WORDS * 4) or 0, 4 do
    local word = string.unpack("<I4", bytes, at)
    words, always = words + 1, always + (word >> 28 == ALWAYS and 1 or 0)
    if word >> 24 == 0xEA or word >> 4 == 0xE12FFF1 then break end -- Data may follow a jump.
  end
  return always > 0 and always * 2 >= words and "arm" or "thumb"
end

---@param instruction Instruction
---@return integer opcode
---@return boolean thumb
local function opcode_of(instruction)
  local thumb = instruction.mode == "thumb"
  return string.unpack(thumb and "<I2" or "<I4", instruction.bytes .. "\0\0\0"), thumb
end

local NAMES = { r13 = "sp", r14 = "lr" }

function arm.touches(instruction, register)
  local opcode, thumb = opcode_of(instruction)
  local accessor = arm.accessor(thumb and opcode or opcode & 0x0FFFFFFF | ALWAYS << 28, thumb)
  if not accessor then return nil, nil end
  return accessor(register, instruction.registers and instruction.registers.pc or 0, register --[[@as Peek]])
end

---@param instruction Instruction
---@return integer? address
---@return integer? length
---@return boolean? reads
---@return boolean? writes
local function access_of(instruction)
  return arm.touches(instruction, function(name) return instruction.registers[NAMES[name] or name] or 0 end)
end

function arm.width(instruction)
  return math.min(select(2, access_of(instruction)) or 4, 4)
end

-- An instruction may have moved its base on already, by its offset or by its list of registers.
local FARTHEST = 0x1010

---@param writing boolean
---@return fun(instruction: Instruction, address: integer): boolean
local function may_access(writing)
  return function(instruction, address)
    local opcode, thumb = opcode_of(instruction)
    -- An emulator's own BIOS does a call's work in no time, and in the caller's name.
    if thumb and opcode >> 8 == 0xDF or not thumb and opcode >> 24 & 15 == 15 then return true end
    local at, length, reads, writes = access_of(instruction)
    if not (writing and writes or not writing and reads) then return false end
    local moves_far = not thumb and opcode >> 25 & 7 == 3 and (opcode >> 24 & 1 == 0 or opcode >> 21 & 1 == 1)
    -- A list of registers that is loaded may have the base among them.
    return moves_far or not writing and length > 4 or math.abs(at - address) <= FARTHEST
  end
end

arm.may_write, arm.may_read = may_access(true), may_access(false)

function arm.stored(instruction, address)
  local opcode, thumb = opcode_of(instruction)
  if thumb and opcode >> 11 == 0x18 or not thumb and opcode >> 25 & 7 == 4 then
    local nth = (address - (access_of(instruction) or address)) // 4
    for number = 0, thumb and 7 or 14 do
      nth = nth - (opcode >> number & 1)
      local name = "r" .. number
      if nth == -1 then return instruction.registers[NAMES[name] or name] end
    end
  end
  local single_store = thumb and opcode >> 12 >= 5 and opcode >> 12 <= 8 or not thumb and opcode >> 25 & 7 <= 3
  local name = "r" .. (thumb and opcode & 7 or opcode >> 12 & 15)
  return single_store and instruction.registers[NAMES[name] or name] or nil
end

return arm
