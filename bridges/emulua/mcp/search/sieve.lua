-- Judges one block of a search. A filter meets up to 33 million candidates, so each filter is a range, and all the
-- values in eight bytes are tested at once, as lanes of one integer.

local import = ...
local bits = import("mcp.search.bits")
local types = import("values.types")

---@class Test
---@field least integer
---@field most integer
---@field outside? boolean keep what is not in the range
---@field relative? boolean it is the range of how much a value has grown
---@field wrap? integer that is taken modulo this

---Gives those of a block's candidates that pass.
---@alias Sieve fun(set: string, data: string, old_data: string): string

local pack, unpack = string.pack, string.unpack

---For numbers that fill no lane: BCD, and three bytes.
---@param kind NumberType
---@param test Test
---@return Sieve
local function one_by_one(kind, test)
  return function(set, data, old_data)
    local kept = {}
    for _, at in ipairs(bits.list(set)) do
      local value = types.decode(kind, data, at + 1)
      local old = not test.relative and 0 or types.decode(kind, old_data, at + 1)
      value = value and old and (test.wrap and (value - old) % test.wrap or value - old)
      if value and (value >= test.least and value <= test.most) ~= (test.outside == true) then kept[#kept + 1] = at end
    end
    return bits.of(kept)
  end
end

---Gives a function that tests each lane of a word, and says so in the lane's top bit; its other bits mean nothing.
---@param kind NumberType
---@param test Test
---@param each integer has the lowest bit of each lane
---@return fun(new: integer, old: integer): integer
local function lane_test(kind, test, each)
  local top = each << kind.size * 8 - 1
  local rest, sign, flip = ~top, kind.least < 0 and top or 0, test.outside and -1 or 0
  -- Where the top bits of a and b agree, a >= b if (a | top) - (b & rest) has not borrowed that bit.
  if not test.relative then
    local least, most = math.max(test.least, kind.least) - kind.least, math.min(test.most, kind.most) - kind.least
    if least > most then return function() return flip end end
    local low, high = least * each, most * each
    local low_rest, high_top = low & rest, high | top
    return function(new)
      new = new ~ sign
      return (new & ~low | ~(new ~ low) & (new | top) - low_rest)
        & (high & ~new | ~(high ~ new) & high_top - (new & rest)) ~ flip
    end
  elseif test.least == test.most then
    local change = test.least * each
    return function(new, old)
      local off = (new | top) - (old & rest) ~ (new ~ ~old) & top ~ change
      return ~(off | (off & rest) + rest) ~ flip
    end
  end
  local grown = test.least > 0
  return function(new, old)
    if grown then new, old = old, new end
    return ~((new ~ sign) & ~(old ~ sign) | ~(new ~ old) & (new | top) - (old & rest))
  end
end

---@param kind NumberType
---@param step integer
---@param test Test
---@return Sieve
local function in_lanes(kind, step, test)
  local size, order, each = kind.size, string.sub(kind.format, 1, 1), 0
  for lane = 0, 63, size * 8 do each = each | 1 << lane end
  local passes, top, relative = lane_test(kind, test, each), each << size * 8 - 1, test.relative
  local eight, four, filler = order .. string.rep("i8", 8), order .. "i8i8i8i8", string.rep("\0", bits.BLOCK + size)

  ---@param data string
  ---@param old_data string
  ---@param at integer
  ---@return integer passed for the 64 bytes from there, at the first byte of each value
  local function group(data, old_data, at)
    local a, b, c, d, e, f, g, h = unpack(eight, data, at)
    local s, t, u, v, w, x, y, z = 0, 0, 0, 0, 0, 0, 0, 0
    if relative then s, t, u, v, w, x, y, z = unpack(eight, old_data, at) end
    local passed = (passes(a, s) & top) >> 7 | (passes(b, t) & top) >> 6 | (passes(c, u) & top) >> 5
      | (passes(d, v) & top) >> 4 | (passes(e, w) & top) >> 3 | (passes(f, x) & top) >> 2 | (passes(g, y) & top) >> 1
      | passes(h, z) & top
    return order == "<" and passed >> size * 8 - 8 or passed
  end

  ---@param left integer 64 candidates
  ---@param data string
  ---@param old_data string
  ---@param at integer
  ---@return integer
  local function narrow(left, data, old_data, at)
    local passed = 0
    for skew = 0, left == 0 and -1 or size - 1, step do
      passed = passed | group(data, old_data, at + skew) << (order == "<" and skew * 8 or -skew * 8)
    end
    return left & passed
  end

  return function(set, data, old_data)
    if #data < #filler - 1 then data, old_data = data .. filler, old_data .. filler end
    local a, b, c, d = unpack(four, set)
    return pack(four, narrow(a, data, old_data, 1), narrow(b, data, old_data, 65), narrow(c, data, old_data, 129),
      narrow(d, data, old_data, 193))
  end
end

---@param kind NumberType
---@param step integer
---@param test Test
---@return Sieve
return function(kind, step, test)
  local sift = (kind.bcd or kind.size == 3) and one_by_one(kind, test) or in_lanes(kind, step, test)
  local least, most, inside, relative = test.least, test.most, not test.outside, test.relative
  local keeps_same = (least <= 0 and most >= 0) == inside
  local needle = not relative and inside and least == most and least >= kind.least and least <= kind.most
    and types.encode(kind, least)
  -- Blank neighbours have the same candidates and the same bytes.
  local last_set, last_data, last_result

  return function(set, data, old_data)
    if relative and data == old_data and not kind.bcd then return keeps_same and set or bits.NONE end
    if needle and not string.find(data, needle, 1, true) then return bits.NONE end
    if relative or set ~= last_set or data ~= last_data then
      last_set, last_data, last_result = set, data, sift(set, data, old_data)
    end
    return last_result
  end
end
