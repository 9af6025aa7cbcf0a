-- The number types of `mcp.read`, `mcp.write` and `mcp.search`.

local import = ...
local host = import("base.host")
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

---For each byte order, the types by name. One that names no order has the console's.
---@type table<string, table<string, NumberType>>
local ALL = { ["<"] = {}, [">"] = {} }
for own, named in pairs(ALL) do
  for size = 1, 4 do
    local bits = size * 8
    for suffix, order in pairs(size == 1 and { [""] = "<" } or { [""] = own, be = ">", le = "<" }) do
      local unsigned = order .. "I" .. size
      named["u" .. bits .. suffix] = { size = size, format = unsigned, least = 0, most = (1 << bits) - 1 }
      named["s" .. bits .. suffix] = { size = size, format = order .. "i" .. size, least = -(1 << bits - 1),
        most = (1 << bits - 1) - 1 }
      named["bcd" .. bits .. suffix] = { size = size, format = unsigned, bcd = true, least = 0,
        most = math.tointeger(100 ^ size) - 1 }
    end
  end
end

local BYTE = ALL["<"].u8

---@param name any
---@return NumberType?
function types.find(name)
  local named = ALL[host.game().console.cpu.order]
  return named[name] or type(name) == "string" and named[name:lower():gsub("_([lb]e)$", "%1"):gsub("8le$", "8")] or nil
end

---@param name? any
---@return NumberType
function types.get(name)
  return name == nil and BYTE or types.find(name) or error(("unknown type %s; valid: u8, s8, u16, s16, u24, s24, u32,"
    .. ' s32, bcd8 to bcd32, and the wider ones with "be" or "le" after them'):format(check.show(name)), 0)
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

return types
