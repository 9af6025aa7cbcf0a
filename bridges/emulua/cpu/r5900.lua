-- The Emotion Engine of the PS2.

---@type Cpu
return {
  order = "<",
  longest = 4,
  aligns = 4,
  -- Its vector unit's, multimedia and 128-bit instructions are its own.
  modes = { mips = { capstone = { "MIPS", "MIPS64" }, unit = 4, foreign = { 0x12, 0x1C, 0x1E, 0x1F, 0x36, 0x3E } } },
}
