-- Turns a failed task into a message and a traceback that speak of the snippet alone.

local import = ...
local limits = import("base.limits")
local text = import("base.text")
local tasks = import("runtime.tasks")
local render = import("values.render")

local errors = {}

local MESSAGE_BYTES, SHOWN_LEVELS = 1500, 8

---A chunk name that carries the call's number and code to its tracebacks. Lua itself shows only
---its first line, so messages that a snippet catches are the same in every replay.
---@param seq integer
---@param code string
---@return string
function errors.chunk_name(seq, code)
  return ("%s%d\n%s"):format(tasks.SNIPPET, seq, text.head(code, 64 * 1024))
end

---@param message string
---@return string
function errors.tidy(message)
  message = text.head(message, MESSAGE_BYTES):gsub("\nstack traceback:.*", "")
  return text.printable((message:gsub('%[string "snippet%.%.%."%]', "snippet"):gsub("^emulua/[%w/_]+:%d+: ", "")))
end

---@param level table
---@return integer? seq
---@return string code the line that it is at
local function locate(level)
  local lines = level.source:gmatch("[^\n]*")
  lines()
  local seq, line = tonumber(lines()), ""
  for _ = 1, level.currentline do line = lines() or "" end
  return seq, line
end

---@param task Task
---@return string
local function message_of(task)
  local value = task.stop or task.failure.value
  if type(value) == "string" then return errors.tidy(value) end
  local shown = tasks.run({ origin = task.origin, name = "__tostring", seconds = limits.callback_seconds },
    render.value, value, MESSAGE_BYTES)
  return errors.tidy(shown.results and shown.results[1] or "an error value whose __tostring fails")
end

---@param task Task
---@return integer? line where its code stood when it ended
function errors.line(task)
  local level = task.failure and task.failure.stack[1]
  return level and level.currentline
end

---@param task Task one that failed or was stopped
---@return string message
---@return string traceback
---@return string line the code that failed
function errors.describe(task)
  local message, stack = message_of(task), task.failure and task.failure.stack or {}
  if stack[1] and not message:find("^snippet:%d+:") then
    message = ("snippet:%d: %s"):format(errors.line(task), message)
  end
  local rows, failing = {}, ""
  for index, level in ipairs(stack) do
    if index > SHOWN_LEVELS then
      rows[index] = "  ..."
      break
    end
    local seq, line = locate(level)
    failing = index == 1 and text.head(line, MESSAGE_BYTES) or failing
    rows[index] = ("  line %d%s%s: %s"):format(level.currentline,
      seq ~= task.origin.call.seq and " of call #" .. tostring(seq) or "",
      level.what ~= "main" and level.name and ", in " .. text.line(level.name, 40) or "",
      text.line(line:match("%S.*") or "", 100))
  end
  return message, table.concat(rows, "\n"), failing
end

return errors
