-- Metatables and `debug`, as snippets see them. Nothing here leads to what the bridge or other scripts use.

local import = ...
local interrupts = import("base.interrupts")
local background = import("runtime.background")
local errors = import("runtime.errors")
local sandbox = import("sandbox.policy")

interrupts.allow()

local reflection = {}

---The metatable for the snippets' globals, when they have set `own`. What they are given stays behind them.
---@param given table
---@param own? table
---@return table
local function behind_globals(given, own)
  if not own then return { __index = given } end
  return {
    __index = function(env, name)
      local index = given[name] == nil and rawget(own, "__index")
      if not index then return given[name] end
      if type(index) == "function" then return index(env, name) end
      return index[name]
    end,
    __newindex = function(env, name, value)
      local assign = given[name] == nil and rawget(own, "__newindex") or rawset
      if type(assign) == "function" then return assign(env, name, value) end
      assign[name] = value
    end,
  }
end

---@param info table as `debug.getinfo` gives it
---@return table
local function screened(info)
  if info.source and info.what ~= "C" then
    local file = errors.file_of(info.source)
    info.source, info.short_src = file and "@" .. file or "=snippet", file or "snippet"
  end
  info.func = sandbox.lifted() and info.func or nil
  return info
end

---@return table?
local function getinfo(...)
  local thread, what, fields = coroutine.running(), ...
  if type(what) == "thread" then thread, what, fields = ... end
  -- This function is a level too.
  local info = debug.getinfo(thread, type(what) == "number" and thread == coroutine.running() and what + 1 or what,
    fields or "flnSrtu")
  return info and screened(info)
end

---@param globals table
---@param env table
---@return table debug its functions that work inside the sandbox
function reflection.add(globals, env)
  ---@type table?
  local own_meta

  function globals.getmetatable(value)
    if rawequal(value, env) then return own_meta end
    if type(value) == "table" or sandbox.lifted() then return getmetatable(value) end
    -- Strings, files and the emulator's objects share their metatables with the bridge.
    return type(value) == "string" and { __index = globals.string } or nil
  end

  function globals.setmetatable(object, meta)
    if rawequal(object, env) and (meta == nil or type(meta) == "table") then
      own_meta = meta
      return setmetatable(env, behind_globals(globals, meta))
    end
    local finalizer = type(meta) == "table" and rawget(meta, "__gc")
    if not finalizer then return setmetatable(object, meta) end
    rawset(meta, "__gc", nil)
    local ok, problem = pcall(setmetatable, object, meta)
    rawset(meta, "__gc", finalizer)
    if not ok then error(problem, 2) end
    background.finalize_later(object)
    return object
  end

  ---Lua's own `debug` serves once the sandbox is lifted, but never for the snippets' globals.
  ---@param value any
  ---@return table
  local function library_for(value)
    return sandbox.lifted() and not rawequal(value, env) and debug or globals
  end

  return {
    traceback = debug.traceback,
    getinfo = getinfo,
    getmetatable = function(value) return library_for(value).getmetatable(value) end,
    setmetatable = function(value, meta)
      if type(value) ~= "table" then sandbox.check("debug.setmetatable, but for a table") end
      return library_for(value).setmetatable(value, meta)
    end,
  }
end

return reflection
