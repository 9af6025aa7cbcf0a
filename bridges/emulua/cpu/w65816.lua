-- The 65816 of the SNES.

---By opcode, what it writes: a register, zero, or something else.
---@type table<integer, string>
local SOURCES = {}
for source, opcodes in pairs({
  a = "81 83 85 87 8D 8F 91 92 93 95 97 99 9D 9F", x = "86 8E 96", y = "84 8C 94", zero = "64 74 9C 9E",
  modified = "04 0C 14 1C 06 0E 16 1E 26 2E 36 3E 46 4E 56 5E 66 6E 76 7E C6 CE D6 DE E6 EE F6 FE 44 54",
}) do
  for opcode in opcodes:gmatch("%x%x") do SOURCES[tonumber(opcode, 16)] = source end
end
local ABSOLUTE = { [0x8C] = true, [0x8D] = true, [0x8E] = true, [0x8F] = true, [0x9C] = true }

---@param bytes string
---@param address integer
---@return integer? distance from the address that the instruction names, if it names one outright
local function past_operand(bytes, address)
  return ABSOLUTE[bytes:byte()] and #bytes >= 3 and address - string.unpack("<I2", bytes, 2) & 0xFFFF or nil
end

---@type Cpu
return {
  order = "<",
  longest = 4,
  modes = {
    a8i8 = { decoder = "65816" },
    a16i8 = { decoder = "65816", wide_a = true },
    a8i16 = { decoder = "65816", wide_index = true },
    a16i16 = { decoder = "65816", wide_a = true, wide_index = true },
  },
  mode = function(registers)
    local flags = registers.e ~= 1 and registers.p or 0xFF
    return ("a%di%d"):format(flags & 0x20 == 0 and 16 or 8, flags & 0x10 == 0 and 16 or 8)
  end,
  may_write = function(instruction, address)
    local source = SOURCES[instruction.bytes:byte()]
    -- An interrupt pushes in any instruction's name.
    if math.abs((address & 0xFFFF) - (instruction.registers.sp or 0)) <= 4 then return true end
    return source ~= nil and (past_operand(instruction.bytes, address) or 0) <= 1
  end,
  stored = function(instruction, address)
    local source, place = SOURCES[instruction.bytes:byte()], past_operand(instruction.bytes, address)
    local value = source == "zero" and 0 or instruction.registers[source]
    -- A wide store through an index or a pointer does not show which of its two bytes this is.
    if not value or not place and instruction.mode:find(source == "a" and "a16" or "i16") and value ~= 0 then
      return nil
    end
    return value >> 8 * (place or 0) & 0xFF
  end,
}
