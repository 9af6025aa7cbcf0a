-- Proxies for an emulator's objects, for an API that works only on the main thread. Each access
-- is handed to that thread, and what comes back gets a proxy too.

local import = ...
local tasks = import("runtime.tasks")
local marks = import("values.marks")

local proxy = {}

---For each proxy, a function that gives the real object.
---@type table<table, fun(): any>
local targets = setmetatable({}, { __mode = "k" })

---What changes a member: it gets its key and the plain wrapper.
---@alias Rules fun(key: any, member: any): any

---@param object any
---@param key any
---@return any
local function index(object, key)
  return object[key]
end

---@param object any
---@return table
local function contents(object)
  local copy = {}
  for key, value in pairs(object) do copy[key] = value end
  return copy
end

---Arguments that the API would crash on are refused.
---@param value any
---@return any
local function to_host(value)
  local kind = type(value)
  if kind == "table" and targets[value] then return targets[value]() end
  if kind == "table" then
    for _, field in next, value do
      if type(field) == "table" or type(field) == "function" then error("the API takes only flat tables", 0) end
    end
  elseif kind == "thread" or kind == "userdata" or kind == "function" then
    error(("the API cannot take a %s here"):format(kind), 0)
  end
  return value
end

---@param fn function
---@return any
local function call(fn, ...)
  local arguments = table.pack(...)
  for at = 1, arguments.n do arguments[at] = to_host(arguments[at]) end
  return fn(table.unpack(arguments, 1, arguments.n))
end

---@param value any
---@param name string
---@param rules? Rules
---@return any
local function from_host(value, name, rules)
  if type(value) == "userdata" then return proxy.new(function() return value end, name, rules) end
  if type(value) ~= "function" then return value end
  return function(...) return from_host(tasks.on_host(call, value, ...), name .. "()", rules) end
end

---@param target fun(): any gives the real object, which may be another one each time
---@param name string
---@param rules? Rules for members of any object reached through this one
---@return table
function proxy.new(target, name, rules)
  local made, methods = {}, {}
  targets[made], marks.opaque[made] = target, name
  return setmetatable(made, {
    __index = function(_, key)
      if methods[key] then return methods[key] end
      local member = from_host(tasks.on_host(index, target(), key), name .. "." .. tostring(key), rules)
      if member ~= nil and rules then member = rules(key, member) end
      if type(member) == "function" then methods[key] = member end
      return member
    end,
    __newindex = function(_, key, value)
      tasks.on_host(call, function(object, new) object[key] = new end, made, value)
    end,
    __pairs = function()
      local members = tasks.on_host(contents, target())
      for key in next, members do members[key] = made[key] end
      return next, members
    end,
    __len = function() return tasks.on_host(function() return #target() end) end,
    __metatable = false,
  })
end

return proxy
