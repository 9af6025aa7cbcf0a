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

---@param value string
---@return boolean the running call spells it out, so it did not come from memory
function data.is_typed(value)
  local code = tasks.current.origin.call.code
  return (code:find('"' .. value .. '"', 1, true) or code:find("'" .. value .. "'", 1, true)) ~= nil
end

---Memory may hold such bytes by chance, so they count only if they are typed, or have separators.
---@param value string
---@return boolean
local function looks_like_digits(value)
  if #value > LONGEST_TYPED or value:find("[^%x%s,$xX]") or not data.bare_digits(value):find("^%x+$") then
    return false
  end
  return data.is_typed(value) or not marks.binary[value] and value:find("%x%x[%s,]+%S*%x%x") ~= nil
end

---@param value any a number, a string or a list of numbers
---@param type_name? any for numbers
---@return string
function data.bytes_of(value, type_name)
  local kind = types.get(type_name)
  if type(value) == "string" then
    if kind.size > 1 then error(("a string is written byte for byte, and cannot be a %s"):format(type_name), 0) end
    if not looks_like_digits(value) then return value end
    local shown = check.show(value)
    error(("%s could be digits or text: write a number with no quotes, mcp.hex(%s) for those bytes, or"
      .. " {(%s):byte(1, -1)} for the text"):format(shown, shown, shown), 0)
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
