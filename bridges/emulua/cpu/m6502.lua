-- The 6502 of the NES and the Atari 2600.

local import = ...
local mos = import("cpu.mos")

-- Besides these, each opcode that ends in binary 11 is undocumented. The illegal ones jam the CPU.
local OTHERS = mos.by_opcode({ illegal = "02 12 22 32 42 52 62 72 92 B2 D2 F2",
  plain = "04 0C 14 1A 1C 34 3A 3C 44 54 5A 5C 64 74 7A 7C 80 82 89 9C 9E C2 D4 DA DC E2 F4 FA FC" })

---@param opcode integer
---@return string? register that it stores
local function source_of(opcode)
  local group, addressing = opcode & 3, opcode >> 2 & 7
  if opcode >> 5 ~= 4 then return nil end
  if group == 1 then return addressing ~= 2 and "a" or nil end
  return (addressing == 1 or addressing == 3 or addressing == 5) and (group == 2 and "x" or group == 0 and "y") or nil
end

local SIZES = { [0] = 2, 2, 2, 3, 2, 2, 3, 3 } -- by the way of addressing
local STACK_PAGE = 1

---@type Cpu
return {
  order = "<",
  longest = 3,
  modes = { ["6502"] = { decoder = "6502" } },
  links = { 2 },
  split_pointers = import("cpu.mos.halves"),
  branch = 0x82,
  telling = "a x y",
  vector_pointers = { 0xFFFA, 0xFFFE },
  decode = function(bytes, pc)
    local opcode = bytes:byte()
    if OTHERS[opcode] == "illegal" then return { size = 1, kind = "illegal" } end
    if not OTHERS[opcode] and opcode & 3 ~= 3 then return mos.decode(bytes, pc, {}) end
    return { size = opcode & 0x0F == 0x0A and 1 or SIZES[opcode >> 2 & 7] }
  end,
  top_of_stack = function(sp) return STACK_PAGE << 8 | sp + 1 & 0xFF, 0xFF - sp end,
  returned = function(value) return value + 1 end,
  interrupted = function(stack) return string.unpack("<xI2", stack), 3 end,
  prelude = function(r, entry, stores)
    local code = "\x78" -- sei
    for _, store in ipairs(stores) do code = code .. string.pack("<BBBI2", 0xA9, store[2], 0x8D, store[1]) end
    -- ldx, txs; lda, pha; lda, ldx, ldy; plp; jsr
    return code .. string.char(0xA2, r.sp, 0x9A, 0xA9, r.p | 4, 0x48, 0xA9, r.a, 0xA2, r.x, 0xA0, r.y, 0x28)
      .. string.pack("<BI2", 0x20, entry)
  end,
  may_write = function(instruction, address)
    local opcode = instruction.bytes:byte()
    if address >> 8 == STACK_PAGE then return true end -- An interrupt pushes in any instruction's name.
    -- Shifts, increments and their undocumented kin all have bit 1 set.
    local modifies = opcode & 2 ~= 0 and opcode >> 5 ~= 5 and (opcode & 4 ~= 0 or opcode & 1 ~= 0)
    return modifies or source_of(opcode) ~= nil
  end,
  stored = function(instruction)
    return instruction.registers[source_of(instruction.bytes:byte())]
  end,
}
