-- Turns a failed task into a message and a traceback that speak of the snippet alone.

local import = ...
local limits = import("base.limits")
local text = import("base.text")
local tasks = import("runtime.tasks")
local render = import("values.render")

local errors = {}

local MESSAGE_BYTES, SHOWN_LEVELS = 1500, 8
-- Lua cuts a longer first line of a chunk's name.
local NAME_BYTES = 36

---A chunk name that carries the call's number and code to its tracebacks. Lua itself shows only
---its first line, so messages that a snippet catches are the same in every replay.
---@param seq integer
---@param code string
---@param file? string the path that it was read from
---@param apart? boolean it is not the call's own code, so messages name its file
---@return string
function errors.chunk_name(seq, code, file, apart)
  local name = apart and file and (string.match(file, "[^/]*/init%.lua$") or string.match(file, "[^/\\]*$"))
  local short = name and " " .. text.line(name, NAME_BYTES) or ""
  return ("%s%s\n%d %s\n%s"):format(tasks.SNIPPET, short, seq, file and string.match(file, "[^\n]*") or "",
    text.head(code, 64 * 1024))
end

---@param source string a chunk's name
---@return string? path
function errors.file_of(source)
  return string.match(source, "^" .. tasks.SNIPPET .. "[^\n]*\n%d+ ([^\n]+)")
end

---@param level table
---@return string? name of its file, unless it is a call's own code
local function module_of(level)
  return string.match(level.source, "^" .. tasks.SNIPPET .. " ([^\n]+)")
end

---@param message string
---@return string
function errors.tidy(message)
  message = text.head(message, MESSAGE_BYTES):gsub("\nstack traceback:.*", "")
  message = message:gsub('%[string "snippet%.%.%."%]', "snippet"):gsub('%[string "snippet ([^\n]-)%.%.%."%]', "%1")
  return text.printable((message:gsub("^emulua/[%w/_]+:%d+: ", "")))
end

---@param level table
---@return integer? seq
---@return string code the line that it is at
local function locate(level)
  local lines = level.source:gmatch("[^\n]*")
  lines()
  local seq, line = tonumber(lines():match("%d+")), ""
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
---@return integer? line where its code stood when it ended, outside any file that it has loaded
function errors.line(task)
  for _, level in ipairs(task.failure and task.failure.stack or {}) do
    if not module_of(level) then return level.currentline end
  end
end

---@param task Task one that failed or was stopped
---@return string message
---@return string traceback
---@return string line the code that failed
function errors.describe(task)
  local message, stack = message_of(task), task.failure and task.failure.stack or {}
  if stack[1] and not (message:find("^snippet:%d+:") or message:find("^[^\n:]*%.%w+:%d+:")) then
    message = ("%s:%d: %s"):format(module_of(stack[1]) or "snippet", stack[1].currentline, message)
  end
  local rows, failing = {}, ""
  for index, level in ipairs(stack) do
    if index > SHOWN_LEVELS then
      rows[index] = "  ..."
      break
    end
    local seq, line = locate(level)
    local module = module_of(level)
    failing = index == 1 and text.head(line, MESSAGE_BYTES) or failing
    rows[index] = ("  line %d%s%s: %s"):format(level.currentline,
      module and " of " .. module or seq ~= task.origin.call.seq and " of call #" .. tostring(seq) or "",
      level.what ~= "main" and level.name and ", in " .. text.line(level.name, 40) or "",
      text.line(line:match("%S.*") or "", 100))
  end
  return message, table.concat(rows, "\n"), failing
end

return errors
