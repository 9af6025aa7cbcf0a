-- The 65816 of the SNES.

local import = ...
local mos = import("cpu.mos")

local SOURCES, REP, SEP = mos.SOURCES, 0xC2, 0xE2
local ABSOLUTE = { [0x8C] = true, [0x8D] = true, [0x8E] = true, [0x8F] = true, [0x9C] = true }

---@param bytes string
---@param address integer
---@return integer? distance from the address that the instruction names, if it names one outright
local function past_operand(bytes, address)
  return ABSOLUTE[bytes:byte()] and #bytes >= 3 and address - string.unpack("<I2", bytes, 2) & 0xFFFF or nil
end

---@param flags integer
---@return string
local function mode_of(flags)
  return ("a%di%d"):format(flags & 0x20 == 0 and 16 or 8, flags & 0x10 == 0 and 16 or 8)
end

---@param bytes string
---@param pc integer
---@param mode string
---@return Step
local function decode(bytes, pc, mode)
  local wide, opcode, bits = { m = mode:find("a16") ~= nil, x = mode:find("i16") ~= nil }, bytes:byte(1, 2)
  local step, flags = mos.decode(bytes, pc, wide), (wide.m and 0 or 0x20) | (wide.x and 0 or 0x10)
  step.mode = bits and (opcode == REP and mode_of(flags & ~bits) or opcode == SEP and mode_of(flags | bits)) or nil
  return step
end

---@param r table<string, integer>
---@param entry integer
---@param stores integer[][]
---@return string
local function prelude(r, entry, stores)
  local code = "\x78\x18\xFB\xE2\x20" -- sei; native mode; a narrow A
  for _, store in ipairs(stores) do code = code .. string.pack("<BBBI3", 0xA9, store[2], 0x8F, store[1]) end
  return code .. string.pack("<c3I2BBI2B", "\xC2\x30\xA9", r.sp, 0x1B, 0xA9, r.d, 0x5B) -- wide; tcs; tcd
    .. string.char(SEP, 0x20) .. (r.db and string.char(0xA9, r.db, 0x48, 0xAB) or "") -- plb, if the core shows db
    .. string.char(0xA9, r.p | 4, 0x48, REP, 0x20) -- pha
    .. string.pack("<BI2BI2BI2", 0xA9, r.a, 0xA2, r.x, 0xA0, r.y) .. (r.e == 1 and "\x38\xFB" or "")
    .. string.pack("<BBI3", 0x28, 0x22, entry) -- plp; jsl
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
  mode = function(registers) return mode_of(registers.e ~= 1 and registers.p or 0xFF) end,
  links = { 3, 2 },
  vector_pointers = { 0xFFEA, 0xFFEE },
  split_pointers = import("cpu.mos.halves"),
  word_loads = "\xA9\xA2\xA0\xF4",
  branch = 0x82,
  telling = "a x y db",
  decode = decode,
  prelude = prelude,
  top_of_stack = function(sp) return sp + 1 end,
  returned = function(value, link, pc) return (link == 2 and pc or value) & 0xFF0000 | value + 1 & 0xFFFF end,
  interrupted = function(stack, registers)
    local flags, pc = string.unpack("<BI3", stack)
    if registers.e == 1 then return pc & 0xFFFF, 3, mode_of(0xFF) end
    return pc, 4, mode_of(flags)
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
