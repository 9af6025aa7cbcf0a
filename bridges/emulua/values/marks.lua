-- What the bridge knows about a value beyond its Lua type, for rendering and encoding it.

local import = ...
local text = import("base.text")

local marks = {
  ---Tables whose integers are addresses.
  ---@type table<table, true>
  hex = setmetatable({}, { __mode = "k" }),
  ---Tables that stand for an emulator's objects, with their names.
  ---@type table<table, string>
  opaque = setmetatable({}, { __mode = "k" }),
  ---Tables that are shown as what their function gives just then.
  ---@type table<table, fun(value: table): table>
  views = setmetatable({}, { __mode = "k" }),
  ---Tables whose text is that of a shorter one, though their value is whole.
  ---@type table<table, fun(value: table): table>
  briefs = setmetatable({}, { __mode = "k" }),
  ---Strings read from memory in this call that happen to look like text.
  ---@type table<string, true>
  binary = {},
}

local MOST_MARKED = 1024 * 1024
local marked = 0

---@param data string
---@return string data
function marks.as_binary(data)
  if marked < MOST_MARKED and not marks.binary[data] and text.is_text(data) then
    marks.binary[data], marked = true, marked + #data + 16
  end
  return data
end

---@generic T: table
---@param list T
---@return T
function marks.as_hex(list)
  marks.hex[list] = true
  return list
end

function marks.forget_strings()
  if marked > 0 then marks.binary, marked = {}, 0 end
end

---@param s string
---@return boolean
function marks.is_binary(s)
  return marks.binary[s] or not text.is_text(s)
end

---A stable name for a value that has no literal: no addresses, so that replays compare equal.
---@param value any
---@return string
function marks.name_of(value)
  local kind = type(value)
  if kind == "userdata" and io.type(value) then return "<" .. io.type(value) .. ">" end
  return "<" .. (marks.opaque[value] or kind) .. ">"
end

return marks
