-- The number types of `mcp.read`, `mcp.write` and `mcp.search`.

local import = ...
local interrupts = import("base.interrupts")
local check = import("values.check")

interrupts.allow()

---@class NumberType
---@field size integer
---@field format string for `string.pack`
---@field bcd? boolean
---@field least integer
---@field most integer

local types = {}

---@type table<string, NumberType>
local ALL = {}
for size = 1, 4 do
  local bits = size * 8
  for suffix, order in pairs(size == 1 and { [""] = "<" } or { [""] = "<", be = ">" }) do
    local unsigned = order .. "I" .. size
    ALL["u" .. bits .. suffix] = { size = size, format = unsigned, least = 0, most = (1 << bits) - 1 }
    ALL["s" .. bits .. suffix] = { size = size, format = order .. "i" .. size, least = -(1 << bits - 1),
      most = (1 << bits - 1) - 1 }
    ALL["bcd" .. bits .. suffix] = { size = size, format = unsigned, bcd = true, least = 0,
      most = math.tointeger(100 ^ size) - 1 }
  end
end

---@param name? any
---@return NumberType
function types.get(name)
  return ALL[name or "u8"] or check.choice(type(name) == "string" and name:gsub("_?le$", ""):gsub("_be$", "be")
    or name, "type", ALL)
end

---@param raw integer
---@return integer? number nil if a digit is not decimal
function types.from_bcd(raw)
  local number, place = 0, 1
  while raw > 0 do
    if raw & 15 > 9 then return nil end
    number, place, raw = number + (raw & 15) * place, place * 10, raw >> 4
  end
  return number
end

---@param kind NumberType
---@param data string
---@param at? integer
---@return integer?
function types.decode(kind, data, at)
  local raw = string.unpack(kind.format, data, at)
  if kind.bcd then return types.from_bcd(raw) end
  return raw
end

---@param kind NumberType
---@param value any
---@return string
function types.encode(kind, value)
  value = check.integer(value, "the value", kind.least, kind.most)
  return string.pack(kind.format, kind.bcd and tonumber(("%d"):format(value), 16) or value)
end

---The bytes that a snippet means by a number, a string or a list of bytes.
---@param value any
---@param name? any a type, for numbers
---@return string
function types.bytes_of(value, name)
  local kind = types.get(name)
  if type(value) == "string" then return value end
  if type(value) ~= "table" then return types.encode(kind, value) end
  local parts = {}
  for index = 1, rawlen(value) do parts[index] = types.encode(kind, value[index]) end
  return table.concat(parts)
end

return types
