-- The candidates of one block of a search, a bit each. They lie in the order in which the sieve makes them: for each 64
-- offsets, a byte for each place in a word of eight, with a bit for each of the eight words.

local bits = { BLOCK = 256, NONE = string.rep("\0", 32) }

---@param offsets integer[]
---@return string set
function bits.of(offsets)
  local words = { 0, 0, 0, 0 }
  for _, at in ipairs(offsets) do words[(at >> 6) + 1] = words[(at >> 6) + 1] | 1 << (at & 7) * 8 + (at >> 3 & 7) end
  return string.pack("<i8i8i8i8", table.unpack(words))
end

---@param set string
---@return integer[] offsets in order
function bits.list(set)
  local offsets = {}
  for first = 0, bits.BLOCK - 1, 64 do
    local word = string.unpack("<i8", set, first // 8 + 1)
    for at = 0, word == 0 and -1 or 63 do
      if word >> (at & 7) * 8 + (at >> 3) & 1 == 1 then offsets[#offsets + 1] = first + at end
    end
  end
  return offsets
end

---@param word integer
---@return integer
local function ones(word)
  word = word - (word >> 1 & 0x5555555555555555)
  word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333)
  return (word + (word >> 4) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56
end

---@param set string
---@return integer
function bits.count(set)
  local a, b, c, d = string.unpack("<i8i8i8i8", set)
  return ones(a) + ones(b) + ones(c) + ones(d)
end

return bits
