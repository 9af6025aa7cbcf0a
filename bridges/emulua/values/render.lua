-- Values as compact Lua, in a stable order, with work bounded by the size asked for.

local import = ...
local interrupts = import("base.interrupts")
local limits = import("base.limits")
local text = import("base.text")
local marks = import("values.marks")

interrupts.allow()

local render = {}

local ADDRESS_KEYS = { address = true, addr = true, pc = true, offset = true, rom_offset = true,
  file_offset = true, base = true, source = true, routine = true, first = true, last = true }
local KEYWORDS = {}
for word in ([[and break do else elseif end false for function goto if in local nil not or repeat return
  then true until while]]):gmatch("%a+") do
  KEYWORDS[word] = true
end

local FULL = {}

---@param number number
---@param hex? boolean
---@return string
local function number_text(number, hex)
  if math.type(number) == "integer" then
    if hex and number >= 0 then return (number < 0x100 and "0x%02X" or "0x%04X"):format(number) end
    return ("%d"):format(number)
  end
  if number ~= number then return "0/0" end
  if math.abs(number) == math.huge then return number > 0 and "math.huge" or "-math.huge" end
  local shown
  for digits = 15, 17 do
    shown = ("%." .. digits .. "g"):format(number):gsub(",", ".") -- The host may have set a locale.
    if tonumber(shown) == number then break end
  end
  return shown:find("[.e]") and shown or shown .. ".0"
end

---The keys after the list part: numbers, strings, booleans, then the rest.
---@param value table
---@param length integer
---@return any[]
local function other_keys(value, length)
  local keys, strings, rest = {}, {}, {}
  for key in next, value do
    local kind = math.type(key) or type(key)
    if kind == "string" then
      strings[#strings + 1] = key
    elseif kind == "float" or kind == "integer" then
      if kind == "float" or key < 1 or key > length then keys[#keys + 1] = key end
    elseif kind ~= "boolean" then
      rest[#rest + 1] = key
    end
  end
  table.sort(keys)
  table.sort(strings)
  table.move(strings, 1, #strings, #keys + 1, keys)
  if rawget(value, false) ~= nil then keys[#keys + 1] = false end
  if rawget(value, true) ~= nil then keys[#keys + 1] = true end
  return table.move(rest, 1, #rest, #keys + 1, keys)
end

---What a table's `__tostring` gives. It is called from Lua, not by `tostring`, so it may use the API.
---@param value table
---@return string?
local function own_text(value)
  local meta = debug.getmetatable(value)
  local method = meta and rawget(meta, "__tostring")
  if not method then return nil end
  local shown = method(value)
  if type(shown) ~= "string" then error("'__tostring' must return a string", 0) end
  return text.printable(shown)
end

---@param value any
---@param size integer stop soon after this many bytes
---@return string text longer than `size` if it was cut short
function render.value(value, size)
  if type(value) == "string" then
    local start = text.head(value, size + 4)
    if not (marks.binary[value] or marks.is_binary(start)) then return start end
  end
  local parts, left, open = {}, size, {}

  ---@param part string
  local function put(part)
    parts[#parts + 1], left = part, left - #part
    if left < 0 then error(FULL) end
  end

  ---@param item any
  ---@param depth integer
  ---@param hex? boolean
  local function put_value(item, depth, hex)
    local kind = type(item)
    if kind == "number" then return put(number_text(item, hex)) end
    if kind == "string" then return put(text.quote(text.head(item, left + 4), marks.binary[item])) end
    if kind == "nil" or kind == "boolean" then return put(tostring(item)) end
    if kind ~= "table" or marks.opaque[item] then return put(marks.name_of(item)) end
    if marks.views[item] then item = marks.views[item](item) end
    if marks.briefs[item] then item = marks.briefs[item](item) end
    if open[item] then return put("<cycle>") end
    if depth > limits.nesting then return put("<nested too deeply>") end
    local own = own_text(item)
    if own then return put(own) end
    open[item] = true
    put("{")
    local length, all_hex = 0, marks.hex[item]
    while rawget(item, length + 1) ~= nil do
      length = length + 1
      if length > 1 then put(", ") end
      put_value(rawget(item, length), depth + 1, all_hex)
    end
    for index, key in ipairs(other_keys(item, length)) do
      if index + length > 1 then put(", ") end
      if type(key) == "string" and key:find("^[A-Za-z_][A-Za-z0-9_]*$") and not KEYWORDS[key] then
        put(key .. " = ")
      else
        put("[")
        put_value(key, depth + 1)
        put("] = ")
      end
      put_value(rawget(item, key), depth + 1, all_hex or ADDRESS_KEYS[key])
    end
    put("}")
    open[item] = nil
  end

  local ok, problem = pcall(put_value, value, 1)
  if not ok and problem ~= FULL then error(problem, 0) end
  return table.concat(parts)
end

---@param values table as `table.pack` gives them
---@param separator string
---@param size integer
---@return string text longer than `size` if it was cut short
function render.values(values, separator, size)
  local parts = {}
  for index = 1, values.n do
    parts[index] = render.value(values[index], math.max(size, 0))
    size = size - #parts[index] - #separator
    if size < -#separator then break end
  end
  return table.concat(parts, separator)
end

return render
