-- MessagePack for Lua values. Text is `str`, other strings are `bin`, and what has no form of its
-- own (functions, userdata, cycles, tables as keys) is extension type 1, holding a name.

local import = ...
local limits = import("limits")
local marks = import("marks")

local pack, unpack, char, math_type = string.pack, string.unpack, string.char, math.type

local msgpack = {}

---@param value any
---@param budget? number raise rather than give more bytes than this
---@return string
function msgpack.encode(value, budget)
  local parts, count, left, open = {}, 0, budget or math.huge, {}

  ---@param part string
  local function put(part)
    count, left = count + 1, left - #part
    if left < 0 then error(("it is larger than %d bytes"):format(budget), 0) end
    parts[count] = part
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
      put(pack(">BI4", marks.is_binary(item) and 0xC6 or 0xDB, #item))
      put(item)
    elseif kind == "float" then
      put(pack(">Bd", 0xCB, item))
    elseif kind == "boolean" or kind == "nil" then
      put(item == nil and "\xC0" or item and "\xC3" or "\xC2")
    elseif kind ~= "table" or marks.opaque[item] then
      put_name(marks.name_of(item))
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
          if type(key) == "table" then put_name(marks.name_of(key)) else put_value(key, depth) end
          put_value(field, depth + 1)
        end
      end
      open[item] = nil
    end
  end

  put_value(value, 1)
  return table.concat(parts)
end

---A list that may hold nils, as `table.pack` gives it.
---@param values table
---@param budget number
---@return string
function msgpack.encode_packed(values, budget)
  local parts = { pack(">BI4", 0xDD, values.n) }
  for index = 1, values.n do
    parts[index + 1] = msgpack.encode(values[index], budget)
    budget = budget - #parts[index + 1]
  end
  return table.concat(parts)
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
