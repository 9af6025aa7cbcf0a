-- Which code a time limit may interrupt: all of users' code, and of the bridge's only the modules that allow it.

local interrupts = {}

---@type table<string, true> by the chunk's name
local allowed = {}

---Let a limit stop the calling module at any instruction. It is for code that loops over users' data, and
---makes each lasting change through `tasks.atomic` or another module.
function interrupts.allow()
  allowed[debug.getinfo(2, "S").source] = true
end

---@param source string a chunk's name
---@return boolean
function interrupts.allowed(source)
  return allowed[source] or string.sub(source, 1, 8) ~= "=emulua/"
end

return interrupts
