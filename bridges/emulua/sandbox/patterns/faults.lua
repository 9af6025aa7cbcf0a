-- Raises errors as the C functions do: in this Lua's own words, at the line that made the call.

local import = ...
local limits = import("base.limits")

local format, gsub, match, getinfo = string.format, string.gsub, string.match, debug.getinfo
local FOLDER = match(getinfo(1, "S").source, ".*/")

local faults = {}

---@param message string
local function raise(message)
  local level, frame = 1, getinfo(1, "Sf")
  while frame and (frame.func == gsub or string.sub(frame.source, 1, #FOLDER) == FOLDER) do
    level = level + 1
    frame = getinfo(level, "Sf")
  end
  error(message, level)
end

---Raise what a C function does on a small example of the same mistake.
---@param fn function
function faults.like(fn, ...)
  raise(select(2, pcall(fn, ...)))
end

---Raise what a C function says of its arguments. C counts and names them as the call was written.
---@param call table the wrapper's `debug.getinfo`
---@param fn function
function faults.arguments(call, fn, ...)
  local _, message = pcall(fn, ...)
  if call.name then
    local number, why = match(message, "#(%d) to '.-' (.*)")
    number = tonumber(number) - (call.namewhat == "method" and 1 or 0)
    message = number == 0 and format("calling '%s' on bad self %s", call.name, why)
      or format("bad argument #%d to '%s' %s", number, call.name, why)
  end
  raise(message)
end

---@param size integer of gsub's result
function faults.check_size(size)
  if size > limits.string_bytes then
    error(format("string.gsub would pass the limit of %d MiB for one string", limits.string_bytes >> 20), 0)
  end
end

---@param value any what a gsub function or table gave, if not false or nil
---@return string
function faults.check_replacement(value)
  if type(value) ~= "string" and type(value) ~= "number" then faults.like(gsub, "", "", { [""] = value }) end
  return value .. ""
end

return faults
