-- Lua's standard library as snippets see it: copies, so that changing them cannot hurt the bridge,
-- with the sandbox's rules and the size limits applied.

local import = ...
local interrupts = import("base.interrupts")
local limits = import("base.limits")
local tasks = import("runtime.tasks")
local workspace = import("runtime.workspace")
local file_io = import("sandbox.io")
local modules = import("sandbox.modules")
local sandbox = import("sandbox.policy")
local random = import("sandbox.random")
local reflection = import("sandbox.reflection")

interrupts.allow()

local stdlib = {}

---@param library table
---@param changes? table
---@return table
local function copy(library, changes)
  local result = {}
  for name, value in pairs(library) do result[name] = value end
  for name, value in pairs(changes or {}) do result[name] = value end
  return result
end

---A copy in which only the given functions work inside the sandbox.
---@param name string
---@param allowed table
---@return table
local function guarded(name, allowed)
  for key, value in pairs(_G[name]) do
    if allowed[key] == nil and type(value) == "function" then
      allowed[key] = sandbox.guard(name .. "." .. key, value)
    end
  end
  return allowed
end

---@param size number
---@param name string
local function check_size(size, name)
  if size > limits.string_bytes then
    error(("%s would pass the limit of %d MiB for one string"):format(name, limits.string_bytes >> 20), 0)
  end
end

-- These C functions can loop or allocate without end, and no hook reaches into them.
local bounded_string, bounded_table = copy(import("sandbox.patterns.guarded")), {}

---@param s string
---@param count integer
---@param separator? string
---@return string
function bounded_string.rep(s, count, separator)
  check_size(math.max(#tostring(s) + #tostring(separator or ""), 1) * ((tonumber(count) or 0) + 0.0), "string.rep")
  return string.rep(s, count, separator)
end

---@param list table
---@param separator? string
---@param first? integer
---@param last? integer
---@return string
function bounded_table.concat(list, separator, first, last)
  if type(list) == "table" then
    local size, gap = 0, #tostring(separator or "")
    for index = first or 1, last or #list do
      local item = rawget(list, index)
      if item == nil then break end
      size = size + gap + (type(item) == "string" and #item or 1)
    end
    check_size(size, "table.concat")
  end
  return table.concat(list, separator, first, last)
end

---@param from table
---@param first integer
---@param last integer
---@return table
function bounded_table.move(from, first, last, ...)
  if (tonumber(last) or 0) + 0.0 - (tonumber(first) or 0) > limits.lua_memory // 32 then
    error("table.move would pass the limit on Lua memory", 0)
  end
  return table.move(from, first, last, ...)
end

-- A handler called for the hook's own error would run with the hook off.
---@param fn function
---@param handler function
---@return any ...
local function bounded_xpcall(fn, handler, ...)
  return xpcall(fn, function(raised)
    if tasks.current.stop then return raised end
    return handler(raised)
  end, ...)
end

---@param option? string
---@return any ...
local function guarded_collect(option, ...)
  if option ~= nil and option ~= "collect" and option ~= "count" and option ~= "step" then
    sandbox.check("changing how the garbage collector runs")
  end
  return collectgarbage(option or "collect" --[[@as any]], ...)
end

---Add the standard library to a table of globals.
---@param globals table
---@param env table where loaded code finds its globals
---@param write fun(text: string) takes what `io.write` writes
function stdlib.expose(globals, env, write)
  for name in ([[_VERSION assert error ipairs next pairs pcall rawequal rawget rawlen rawset select tonumber
    tostring type]]):gmatch("%S+") do
    globals[name] = _G[name]
  end
  globals.coroutine = copy(import("sandbox.coroutines"))
  globals.math, globals.utf8 = copy(math, random), copy(utf8)
  globals.string, globals.table = copy(string, bounded_string), copy(table, bounded_table)
  -- Methods that a snippet adds to `string` work, but it cannot replace those that the bridge calls.
  workspace.string_methods = setmetatable(copy(string, bounded_string), { __index = globals.string })
  workspace.file_methods = file_io.methods
  globals.io = guarded("io", file_io.new(write))
  globals.os = guarded("os", { clock = os.clock, date = os.date, difftime = os.difftime, time = os.time,
    remove = file_io.remove, rename = file_io.rename })
  globals.debug = guarded("debug", reflection.add(globals, env))
  globals.xpcall, globals.collectgarbage = bounded_xpcall, guarded_collect
  modules.add(globals, env)
end

return stdlib
