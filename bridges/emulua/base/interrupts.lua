-- Which code a time limit may interrupt: all of users' code, and of the bridge's only the modules that allow it.

local interrupts = {}

---What the bridge's chunks have said of themselves, by name.
---@type table<string, boolean>
local allowed = {}

---Let a limit stop the calling module at any instruction. It is for code that loops over users' data, and
---makes each lasting change through `tasks.atomic` or another module.
function interrupts.allow()
  allowed[debug.getinfo(2, "S").source] = true
end

---@param source string the name of a chunk of the bridge's that the emulator itself has loaded
function interrupts.forbid(source)
  allowed[source] = false
end

---@param source string a chunk's name
---@return boolean
function interrupts.allowed(source)
  if allowed[source] == nil then return string.sub(source, 1, 8) ~= "=emulua/" end
  return allowed[source]
end

return interrupts
