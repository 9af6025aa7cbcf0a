-- Puts the sandbox, the battery rule and the history before an emulator's own functions, as a table says.

local import = ...
local battery = import("machine.battery")
local machine = import("machine.state")
local changes = import("runtime.changes")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local sandbox = import("sandbox.policy")

---Each field lists names or patterns, with spaces between; `paths` has them as its keys.
---@class GuardTable
---@field refused? string they need the sandbox lifted
---@field allowed? table<string, string> by library; if it is given, all others need that too
---@field paths? table<string, {at: integer, use: Use}> which argument names a file
---@field loads? string they load a state
---@field plays? string they set buttons, which may lead the game to save
---@field edits? string they change the machine, in the same way each time
---@field resets? string they change it in another way

local guards = {}

---@param patterns? string
---@param name string
---@return boolean
local function lists(patterns, name)
  for pattern in string.gmatch(patterns or "", "%S+") do
    if string.find(name, "^" .. pattern .. "$") then return true end
  end
  return false
end

---@param fn function
---@param path {at: integer, use: Use}
---@return function
local function with_path(fn, path)
  return function(...)
    local arguments = table.pack(...)
    arguments[path.at] = sandbox.path(arguments[path.at], path.use, true)
    return fn(table.unpack(arguments, 1, math.max(arguments.n, path.at)))
  end
end

local function before_edit()
  changes.before(true)
  battery.protect()
  timeline.edited()
end

---@param done? function
---@return any ...
local function after(done, ...)
  if done then done() end
  return ...
end

---@param rules GuardTable
---@param name string
---@param fn function
---@return function
function guards.apply(rules, name, fn)
  local guarded = fn
  if lists(rules.loads, name) then guarded = function(...) return machine.load_natively(fn, ...) end end
  if lists(rules.plays, name) then
    guarded = function(...)
      changes.before()
      battery.protect()
      return tasks.atomic(function(...) return after(changes.buttons(), fn(...)) end, ...)
    end
  elseif lists(rules.edits, name) then
    guarded = function(...)
      before_edit()
      local arguments = changes.arguments(...)
      return changes.edit(function() return fn(table.unpack(arguments, 1, arguments.n)) end, {}, arguments.bytes)
    end
  elseif lists(rules.resets, name) then
    guarded = function(...)
      before_edit()
      changes.jumped("reset")
      return fn(...)
    end
  end
  for patterns, path in pairs(rules.paths or {}) do
    if lists(patterns, name) then guarded = with_path(guarded, path) end
  end
  local library, member = string.match(name, "^(.-)%.(.*)")
  local refused = lists(rules.refused, name) or rules.allowed and not lists(rules.allowed[library], member)
  return refused and sandbox.guard(name, guarded) or guarded
end

return guards
