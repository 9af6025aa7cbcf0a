-- The audit log: short lines in the emulator's console, and tracebacks in a file.

local import = ...
local files = import("base.files")
local home = import("base.home")
local host = import("base.host")
local text = import("base.text")

local audit = {}

-- Long lines freeze or crash consoles, and so do floods.
local DESCRIPTION_BYTES, LINE_BYTES, CHATTER_PER_SECOND = 80, 160, 20
local LOG_BYTES, BATCH_SECONDS, FLOOD_LINES = 1024 * 1024, 0.25, 25

local second, chatter = 0, 0

---@return boolean
local function has_room()
  if os.time() ~= second then second, chatter = os.time(), 0 end
  chatter = chatter + 1
  return chatter <= CHATTER_PER_SECOND
end

---@param name string of a log
---@param entries string[]
function audit.append(name, entries)
  local path, now = home.logs .. name .. ".log", os.date("%Y-%m-%d %H:%M:%S ")
  local file = io.open(path, "ab")
  if not file then return end
  for _, entry in ipairs(entries) do file:write(now .. text.printable(entry), "\n") end
  local size = file:seek("end") or 0
  file:close()
  if size > LOG_BYTES then
    os.remove(path .. ".1")
    if not os.rename(path, path .. ".1") then files.write(path, "") end
  end
end

-- Each write makes a console redraw, which can cost more than a call, so lines go in batches.
local unshown, quiet = {}, math.huge

---@param line string
function audit.say(line)
  unshown[#unshown + 1] = text.line(line, LINE_BYTES)
end

---@param elapsed number seconds since this was last called; `math.huge` shows the lines now
function audit.flush(elapsed)
  quiet = quiet + elapsed
  local pause = host.adapter.log_seconds or BATCH_SECONDS
  if not unshown[1] or quiet < pause then return end
  local lines = unshown
  -- Nobody can read a flood as it passes, so after one the next write waits up to five times as long.
  unshown, quiet = {}, -pause * math.min(#lines // FLOOD_LINES, 4)
  host.adapter.log(lines)
end

---A line that a snippet wrote to the console itself.
---@param line string
function audit.echo(line)
  if has_room() then audit.say(line) end
end

---@param request table
---@param outcome string
---@param message? string what went wrong
---@param traceback? string
function audit.call(request, outcome, message, traceback)
  local line = ("#%d %s -> %s"):format(request.seq, text.line(request.description, DESCRIPTION_BYTES),
    (outcome:gsub("_", " ")))
  if not message then return audit.say(line) end
  audit.say(("%s: %s"):format(line, message))
  audit.append(host.adapter.kind, { ("%s: %s\n%s"):format(line, message, traceback or "") })
end

---@param subject string
---@param message string
---@param traceback string
function audit.failure(subject, message, traceback)
  if not has_room() then return end
  audit.say(("%s: %s"):format(subject, message))
  audit.append(host.adapter.kind, { ("%s: %s\n%s"):format(subject, message, traceback) })
end

return audit
