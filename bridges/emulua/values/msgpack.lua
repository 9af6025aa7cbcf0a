-- MessagePack for Lua values. What it gives depends on its arguments alone.
--
-- In the bridge's own messages a string is `str`, whatever it holds, and `bin` only if it is wrapped by
-- `msgpack.bytes`. A snippet's values go through `msgpack.encode_values`.

local import = ...
local limits = import("base.limits")

local pack, unpack, char, math_type = string.pack, string.unpack, string.char, math.type

---What is known of a snippet's values beyond their Lua types.
---@class Describer
---@field is_binary fun(s: string): boolean
---@field opaque table<table, string> tables that stand for something else
---@field views table<table, fun(value: table): table> tables that are encoded as what their function gives
---@field name_of fun(value: any): string for what has no form of its own, which becomes extension type 1

local msgpack = {}

local Bytes = {}
local PARTS_PER_BREAK = 0x4000

---@type Describer
local PLAIN = { is_binary = function() return false end, opaque = {}, views = {}, name_of = type }

---@param data? string
---@return table?
function msgpack.bytes(data)
  return data and setmetatable({ data }, Bytes)
end

---@param values table as `table.pack` gives them
---@param head string what comes before them
---@param describer Describer
---@param budget number
---@param take_break? function
---@return string
local function encode(values, head, describer, budget, take_break)
  local parts, count, left, open = { head }, 1, budget, {}
  local is_binary, opaque = describer.is_binary, describer.opaque

  ---@param part string
  local function put(part)
    count, left = count + 1, left - #part
    if left < 0 then error(("it is larger than %d bytes"):format(budget), 0) end
    parts[count] = part
    if take_break and (count % PARTS_PER_BREAK == 0 or #part > PARTS_PER_BREAK) then take_break() end
  end

  ---@param name string
  local function put_name(name)
    put(pack(">BI4B", 0xC9, #name, 1) .. name)
  end

  ---@param item any
  ---@param depth integer
  local function put_value(item, depth)
    local kind = math_type(item) or type(item)
    if kind == "integer" then
      put(item >= 0 and item < 128 and char(item) or pack(">Bi8", 0xD3, item))
    elseif kind == "string" then
      put(pack(">BI4", is_binary(item) and 0xC6 or 0xDB, #item))
      put(item)
    elseif kind == "float" then
      put(pack(">Bd", 0xCB, item))
    elseif kind == "boolean" or kind == "nil" then
      put(item == nil and "\xC0" or item and "\xC3" or "\xC2")
    elseif kind ~= "table" or opaque[item] then
      put_name(describer.name_of(item))
    elseif describer.views[item] then
      put_value(describer.views[item](item), depth)
    elseif rawequal(getmetatable(item), Bytes) then
      put(pack(">BI4", 0xC6, #item[1]))
      put(item[1])
    elseif open[item] then
      put_name("<cycle>")
    elseif depth > limits.nesting then
      error(("it nests deeper than %d tables"):format(limits.nesting), 0)
    else
      open[item] = true
      local size, length, is_list = 0, rawlen(item), true
      for key in next, item do
        size = size + 1
        is_list = is_list and math_type(key) == "integer" and key >= 1 and key <= length
      end
      if is_list and size == length then
        put(pack(">BI4", 0xDD, size))
        for index = 1, size do put_value(rawget(item, index), depth + 1) end
      else
        put(pack(">BI4", 0xDF, size))
        for key, field in next, item do
          if type(key) == "table" then put_name(describer.name_of(key)) else put_value(key, depth) end
          put_value(field, depth + 1)
        end
      end
      open[item] = nil
    end
  end

  for index = 1, values.n do put_value(values[index], 1) end
  return table.concat(parts)
end

---@param value any
---@return string
function msgpack.encode(value)
  return encode({ value, n = 1 }, "", PLAIN, math.huge)
end

---A snippet's values, as one list.
---@param values table as `table.pack` gives them
---@param describer Describer
---@param budget number raise rather than give more bytes than this
---@param take_break? function called now and then, and may raise
---@return string
function msgpack.encode_values(values, describer, budget, take_break)
  return encode(values, pack(">BI4", 0xDD, values.n), describer, budget, take_break)
end

local SCALARS = {
  [0xC4] = ">s1", [0xC5] = ">s2", [0xC6] = ">s4", [0xD9] = ">s1", [0xDA] = ">s2", [0xDB] = ">s4",
  [0xCA] = ">f", [0xCB] = ">d", [0xCC] = ">I1", [0xCD] = ">I2", [0xCE] = ">I4", [0xCF] = ">I8",
  [0xD0] = ">i1", [0xD1] = ">i2", [0xD2] = ">i4", [0xD3] = ">i8",
}
local SIZES = { [0xDC] = ">I2", [0xDD] = ">I4", [0xDE] = ">I2", [0xDF] = ">I4" }

---@param data string
---@param at integer
---@param depth integer
---@return any value
---@return integer next
local function take(data, at, depth)
  local tag = assert(data:byte(at), "the data ends early")
  at = at + 1
  if tag < 0x80 then return tag, at end
  if tag >= 0xE0 then return tag - 256, at end
  if tag >= 0xA0 and tag < 0xC0 then return unpack("c" .. tag - 0xA0, data, at) end
  if SCALARS[tag] then return unpack(SCALARS[tag], data, at) end
  if tag == 0xC0 then return nil, at end
  if tag == 0xC2 or tag == 0xC3 then return tag == 0xC3, at end
  assert(depth <= limits.nesting, "the data nests too deeply")
  local size = tag & 0x0F
  if tag >= 0xA0 then size, at = unpack(assert(SIZES[tag], "the data has an unknown type"), data, at) end
  local result, is_map = {}, tag < 0x90 or tag >= 0xDE
  for index = 1, size do
    local key = index
    if is_map then key, at = take(data, at, depth + 1) end
    result[key], at = take(data, at, depth + 1)
  end
  return result, at
end

---Raises if the data is not exactly one value.
---@param data string
---@return any
function msgpack.decode(data)
  local value, at = take(data, 1, 1)
  assert(at == #data + 1, "the data goes on after its value")
  return value
end

return msgpack
