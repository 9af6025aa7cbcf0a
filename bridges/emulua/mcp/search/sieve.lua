-- Judges one block of a search. A first filter meets up to 33 million candidates, so each filter is a range, which
-- one loop can test with no call.

local import = ...
local types = import("values.types")

---@class Test
---@field least integer
---@field most integer
---@field outside? boolean keep what is not in the range
---@field relative? boolean it is the range of how much a value has grown
---@field wrap? integer that is taken modulo this

---Gives those of a block's candidates that pass: a byte for the offset of each.
---@alias Sieve fun(offsets: string, data: string, old_data: string): string

local byte, char, find, gsub, unpack = string.byte, string.char, string.find, string.gsub, table.unpack

---For a position in a block, its offset as a byte.
local OFFSETS = {}
for at = 1, 256 do OFFSETS[at] = char(at - 1) end
OFFSETS[257] = ""

---For single bytes, a pattern that passes over those that fail and captures the position of the next.
---@param passes fun(byte: string): boolean
---@return string
local function skipping(passes)
  local spans, first = {}, nil
  for code = 0, 256 do
    local fails = code < 256 and not passes(char(code))
    -- The ends of a range cannot be escaped, so those that would need it stand alone.
    local special = fails and find("%]^-", char(code), 1, true)
    if first and (special or not fails) then spans[#spans + 1], first = char(first, 45, code - 1), nil end
    if special then spans[#spans + 1] = "%" .. char(code) elseif fails then first = first or code end
  end
  return spans[1] and ("[%s]*().?"):format(table.concat(spans)) or "()."
end

---Gives the values at those offsets, by `offset // step + 1`; false for what is no BCD.
---@alias Decoder fun(data: string, offsets: integer[]): table<integer, integer|false>

---@param kind NumberType
---@param step integer
---@return Decoder
local function decoder(kind, step)
  local size, format, packed = kind.size, kind.format, kind.size == step and not kind.bcd
  return function(data, offsets)
    if packed and #offsets * size * 8 > #data then
      return format == "<I1" and { byte(data, 1, -1) } or { string.unpack(string.rep(format, #data // size), data) }
    end
    local values = {}
    for _, at in ipairs(offsets) do values[at // step + 1] = types.decode(kind, data, at + 1) or false end
    return values
  end
end

---@param kind NumberType
---@param step integer
---@param test Test
---@return Sieve
return function(kind, step, test)
  local least, most, inside, relative, wrap = test.least, test.most, not test.outside, test.relative, test.wrap
  local decode, kept = decoder(kind, step), {}
  local keeps_same = (least <= 0 and most >= 0) == inside
  local needle = not relative and inside and least == most and least >= kind.least and least <= kind.most
    and types.encode(kind, least)
  local pattern = not relative and kind.size == 1 and skipping(function(one)
    local value = types.decode(kind, one)
    return value ~= nil and (value >= least and value <= most) == inside
  end)
  -- Neighbours often have the same candidates, and blank ones the same bytes too.
  local last_offsets, list, last_data, last_result

  return function(offsets, data, old_data)
    if relative and data == old_data and not kind.bcd then return keeps_same and offsets or "" end
    if needle and not find(data, needle, 1, true) then return "" end
    if offsets == last_offsets and data == last_data and not relative then return last_result end
    if pattern and #offsets == #OFFSETS - 1 then return (gsub(data, pattern, OFFSETS)) end
    if offsets ~= last_offsets then last_offsets, list = offsets, { byte(offsets, 1, -1) } end
    local values, count = decode(data, list), 0
    if relative then
      local olds = decode(old_data, list)
      for index = 1, #list do
        local slot = list[index] // step + 1
        local change = values[slot] and olds[slot] and values[slot] - olds[slot]
        values[slot] = change and wrap and change % wrap or change
      end
    end
    for index = 1, #list do
      local at = list[index]
      local value = values[at // step + 1]
      if value and (value >= least and value <= most) == inside then
        count = count + 1
        kept[count] = at
      end
    end
    last_data, last_result = data, count == #list and offsets or char(unpack(kept, 1, count))
    return last_result
  end
end
