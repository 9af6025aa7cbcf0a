-- The MIPS R3000 of the PlayStation.

---@type Cpu
return {
  order = "<",
  longest = 4,
  aligns = 4,
  -- The geometry unit's instructions are its own.
  modes = { mips = { capstone = { "MIPS", "MIPS32" }, unit = 4, foreign = { 0x12 } } },
}
