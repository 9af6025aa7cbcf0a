-- Lua's standard library as snippets see it: copies, so that changing them cannot hurt the bridge,
-- with the sandbox's rules and the size limits applied.

local import = ...
local files = import("base.files")
local interrupts = import("base.interrupts")
local limits = import("base.limits")
local background = import("runtime.background")
local errors = import("runtime.errors")
local tasks = import("runtime.tasks")
local workspace = import("runtime.workspace")
local sandbox = import("sandbox.policy")
local random = import("sandbox.random")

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

---@param write_line fun(line: string)
---@return table
local function make_io(write_line)
  local console = { flush = function(self) return self end }
  function console:write(...)
    write_line((table.concat({ ... }):gsub("\n$", "")))
    return self
  end
  local library = { type = io.type, stdout = console, stderr = console }
  local defaults = { output = console }

  function library.open(name, mode)
    local use = type(mode) ~= "string" and "read" or mode:find("^w") and "write" or mode:find("[a+]") and "update"
    return io.open(sandbox.path(name, use or "read"), mode)
  end
  function library.lines(name, ...) return io.lines(sandbox.path(name, "read"), ...) end
  for which, mode in pairs({ input = "r", output = "w" }) do
    library[which] = function(file)
      if type(file) == "string" then file = assert(library.open(file, mode)) end
      defaults[which] = file or defaults[which]
      return defaults[which]
    end
  end
  function library.read(...) return assert(defaults.input, "a snippet has no standard input"):read(...) end
  function library.write(...) return defaults.output:write(...) end
  function library.flush() return defaults.output:flush() end
  function library.close(file)
    if not file then file, defaults.output = defaults.output, console end
    return file == console or file:close()
  end
  return guarded("io", library)
end

---@param globals table
---@param env table
local function add_loaders(globals, env)
  function globals.load(chunk, name, mode, ...)
    if type(chunk) == "string" and chunk:byte() == 27 then sandbox.check("loading bytecode") end
    -- Users' chunks never get a name that the time limit would take for the bridge's own.
    name = errors.chunk_name(tasks.current.origin.call.seq, type(chunk) == "string" and chunk or name or "")
    return load(chunk, name, sandbox.lifted() and mode or "t", select("#", ...) == 0 and env or ...)
  end

  function globals.loadfile(name, ...)
    local code, problem = files.read(sandbox.path(name, "read"))
    if not code then return nil, problem end
    return globals.load(code:gsub("^\xEF\xBB\xBF", ""):gsub("^#[^\n]*", ""), name, ...)
  end

  function globals.dofile(name) return assert(globals.loadfile(name))() end

  local loaded = {}
  function globals.require(name)
    if loaded[name] ~= nil then return loaded[name] end
    if type(globals[name]) == "table" then return globals[name] end
    local file = tostring(name):gsub("%.", "/") .. ".lua"
    if not files.read(sandbox.path(file, "read"), 0) then
      sandbox.check(("require(%q), as %s is not in the work folder"):format(name, file))
      return require(name)
    end
    loaded[name] = assert(globals.loadfile(file))(name) or true
    return loaded[name]
  end

  globals.package = sandbox.guard_library("package", package)
  rawset(globals.package, "config", package.config)
  rawset(globals.package, "loaded", loaded)
end

---@param globals table
local function add_metaprogramming(globals)
  function globals.getmetatable(value)
    if type(value) == "table" or sandbox.lifted() then return getmetatable(value) end
    -- Strings, files and the emulator's objects share their metatables with the bridge.
    return type(value) == "string" and { __index = globals.string } or nil
  end

  function globals.setmetatable(object, meta)
    local finalizer = type(meta) == "table" and rawget(meta, "__gc")
    if not finalizer then return setmetatable(object, meta) end
    rawset(meta, "__gc", nil)
    local ok, problem = pcall(setmetatable, object, meta)
    rawset(meta, "__gc", finalizer)
    if not ok then error(problem, 2) end
    background.finalize_later(object)
    return object
  end

  -- A handler called for the hook's own error would run with the hook off.
  function globals.xpcall(fn, handler, ...)
    return xpcall(fn, function(raised)
      if tasks.current.stop then return raised end
      return handler(raised)
    end, ...)
  end

  function globals.collectgarbage(option, ...)
    if option ~= nil and option ~= "collect" and option ~= "count" and option ~= "step" then
      sandbox.check("changing how the garbage collector runs")
    end
    return collectgarbage(option or "collect", ...)
  end

  globals.debug = guarded("debug", { traceback = debug.traceback })
end

---Add the standard library to a table of globals.
---@param globals table
---@param env table where loaded code finds its globals
---@param write_line fun(line: string)
function stdlib.expose(globals, env, write_line)
  for name in ([[_VERSION assert error ipairs next pairs pcall rawequal rawget rawlen rawset select tonumber
    tostring type]]):gmatch("%S+") do
    globals[name] = _G[name]
  end
  globals.coroutine = copy(import("sandbox.coroutines"))
  globals.math, globals.utf8 = copy(math, random), copy(utf8)
  globals.string, globals.table = copy(string, bounded_string), copy(table, bounded_table)
  -- Methods that a snippet adds to `string` work, but it cannot replace those that the bridge calls.
  workspace.string_methods = setmetatable(copy(string, bounded_string), { __index = globals.string })
  globals.io = make_io(write_line)
  globals.os = guarded("os", {
    clock = os.clock, date = os.date, difftime = os.difftime, time = os.time,
    remove = function(name) return os.remove(sandbox.path(name, "update")) end,
    rename = function(old, new) return os.rename(sandbox.path(old, "update"), sandbox.path(new, "update")) end,
  })
  add_loaders(globals, env)
  add_metaprogramming(globals)
end

return stdlib
