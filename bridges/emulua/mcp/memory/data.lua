-- The bytes that a snippet means by a value.

local import = ...
local interrupts = import("base.interrupts")
local tasks = import("runtime.tasks")
local check = import("values.check")
local marks = import("values.marks")
local types = import("values.types")

interrupts.allow()

local data = {}

---@param digits string
---@return string pairs without separators and prefixes
function data.bare_digits(digits)
  return (digits:gsub("0[xX]", ""):gsub("[%s,$]", ""))
end

local LONGEST_TYPED = 64 * 1024

---Memory may hold such bytes by chance, so unless they have separators it counts only if the snippet spells them out.
---@param value string
---@return boolean
local function looks_like_hex(value)
  if #value > LONGEST_TYPED or marks.binary[value] or value:find("[^%x%s,$xX]") then return false end
  local digits, typed = data.bare_digits(value), tasks.current.origin.call.code
  if #digits % 2 == 1 or not digits:find("^%x+$") then return false end
  return (value:find("%x%x[%s,]+%S*%x%x") or typed:find('"' .. value .. '"', 1, true)
    or typed:find("'" .. value .. "'", 1, true)) ~= nil
end

---@param value any a number, a string or a list of numbers
---@param type_name? any for numbers
---@return string
function data.bytes_of(value, type_name)
  local kind = types.get(type_name)
  if type(value) == "string" then
    if kind.size > 1 then error(("a string is written byte for byte, and cannot be a %s"):format(type_name), 0) end
    if not looks_like_hex(value) then return value end
    error(("%s could be hex digits or text: write mcp.hex(%s) for those bytes, or {(%s):byte(1, -1)} for the text")
      :format(check.show(value), check.show(value), check.show(value)), 0)
  end
  if type(value) ~= "table" then return types.encode(kind, value) end
  local parts = {}
  for index = 1, rawlen(value) do parts[index] = types.encode(kind, value[index]) end
  for key in next, value do
    if not parts[key] then error(("give a plain list of numbers, with no key like %s"):format(check.show(key)), 0) end
  end
  return table.concat(parts)
end

return data
