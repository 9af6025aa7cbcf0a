-- The 68000 of the Genesis.

---@type Cpu
return {
  order = ">",
  longest = 10,
  aligns = 2,
  modes = { ["68000"] = { capstone = { "M68K", "M68K_000", "BIG_ENDIAN" }, unit = 2 } },
}
