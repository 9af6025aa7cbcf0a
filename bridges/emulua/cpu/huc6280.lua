-- The HuC6280 of the PC Engine. capstone's 65C02 would misread its block moves and bank switches.

-- The size of each instruction, sixteen opcodes to a word.
local SIZES = ([[
  2212222212113333 2222222213113333 3212222212113333 2221222213113333
  1212222212113333 2222122213111333 1211222212113333 2227222213113333
  2213222212113333 2224222213113333 2223222212113333 2224222213113333
  2217222212113333 2227122213111333 2217222212113333 2227122213111333]]):gsub("%s", "")

---@type Cpu
return {
  order = "<",
  longest = 7,
  modes = {},
  size = function(bytes) return SIZES:byte(bytes:byte() + 1) - ("0"):byte() end,
}
