-- `mcp`: which parts of the ROM have run as code, or been read as data.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local capabilities = import("machine.capabilities")
local places = import("machine.places")
local actions = import("mcp.code.actions")
local tasks = import("runtime.tasks")
local workspace = import("runtime.workspace")
local check = import("values.check")
local marks = import("values.marks")

interrupts.allow()

local coverage = {}

host.on_game_change(function() workspace.coverage_mark = nil end)

local PIECE, MOST_RANGES = 4096, 2000

---@param log string
---@param before string
---@return string
local function subtract(log, before)
  local pieces = {}
  for start = 1, #log, PIECE do
    local new, old = log:sub(start, start + PIECE - 1), before:sub(start, start + PIECE - 1)
    if new == old then
      pieces[#pieces + 1] = ("\0"):rep(#new)
    else
      local flags = { new:byte(1, -1) }
      for index = 1, #flags do flags[index] = flags[index] & ~old:byte(index) end
      pieces[#pieces + 1] = string.char(table.unpack(flags))
    end
  end
  return table.concat(pieces)
end

---@param log string
---@param pattern string
---@return integer[][] ranges
---@return integer bytes
local function ranges(log, pattern)
  local list, bytes = {}, 0
  for first, after in log:gmatch(pattern) do
    bytes = bytes + after - first
    if #list < MOST_RANGES then
      list[#list + 1] =
        places.attach(marks.as_hex({ first - 1, after - 2 }), { region = places.region("rom"), offset = first - 1 })
    end
  end
  return list, bytes
end

---@param what? "mark"|"new"|function|integer
---@return table?
function coverage.coverage(what)
  capabilities.require("coverage")
  local size = places.region("rom").size
  if type(what) == "function" or type(what) == "number" then
    local action = actions.of(what)
    coverage.coverage("mark")
    action()
    what = "new"
  end
  what = what ~= nil and check.choice(what, "argument", { mark = "mark", new = "new" })
  local log = tasks.on_host(tasks.unhooked, host.adapter.code_log)
  if what == "mark" then
    workspace.coverage_mark = log
    return
  end
  if what then
    log = tasks.unhooked(subtract, log, workspace.coverage_mark or error('call mcp.coverage("mark") first', 0))
  end
  local result = { rom_bytes = size }
  result.code, result.code_bytes = ranges(log, "()[\1\3]+()")
  result.data, result.data_bytes = ranges(log, "()[\2\3]+()")
  result.note = (#result.code == MOST_RANGES or #result.data == MOST_RANGES)
    and ("only the first %d ranges are listed"):format(MOST_RANGES) or nil
  return result
end

return coverage
