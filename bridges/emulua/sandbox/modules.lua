-- `load`, `require` and the like, as snippets see them. They work as Lua's own do, on the files that the sandbox lets
-- them read. Each run of a script has a `package` of its own, so that it finds its files as they are now.

local import = ...
local interrupts = import("base.interrupts")
local errors = import("runtime.errors")
local tasks = import("runtime.tasks")
local file_io = import("sandbox.io")
local sandbox = import("sandbox.policy")

interrupts.allow()

local modules = {}

local LIBRARIES = "_G coroutine debug io math os package string table utf8"

---@param text string
---@param wanted string
---@param instead string
---@return string
local function replace(text, wanted, instead)
  return (string.gsub(text, string.gsub(wanted, "%W", "%%%0"), (string.gsub(instead, "%%", "%%%%"))))
end

---@param name string
---@param path string
---@param separator? string
---@param instead? string
---@return string? file
---@return string? tried
local function searchpath(name, path, separator, instead)
  local tried = {}
  name = separator == "" and name or replace(name, separator or ".", instead or "/")
  for template in string.gmatch(path, "[^;]+") do
    local candidate = replace(template, "?", name)
    local allowed, file = pcall(file_io.open, candidate)
    if allowed and file then
      file:close()
      return candidate
    end
    tried[#tried + 1] = (allowed and "no file '%s'" or "no access to '%s'"):format(candidate)
  end
  return nil, table.concat(tried, "\n\t")
end

---@param globals table
---@return table
local function new_package(globals)
  local made = { config = package.config, path = "./?.lua;./?/init.lua", cpath = "", loaded = {}, preload = {},
    searchpath = searchpath, loadlib = sandbox.guard("package.loadlib", package.loadlib) }
  for name in LIBRARIES:gmatch("%S+") do made.loaded[name] = globals[name] end
  made.searchers = {
    function(name) return made.preload[name] or ("no field package.preload['%s']"):format(name), ":preload:" end,
    function(name)
      local file, tried = searchpath(name, made.path)
      if not file then return tried end
      local chunk, problem = globals.loadfile(file)
      return chunk or error(("error loading module '%s' from file '%s':\n\t%s"):format(name, file, problem), 0), file
    end,
  }
  return made
end

---@param name string
---@param cpath string
---@return any
local function require_of_emulator(name, cpath)
  local own = package.cpath
  local _ <close> = tasks.defer(function() package.cpath = own end)
  package.cpath = cpath .. ";" .. own
  return (require(name))
end

---@param globals table
local function add_require(globals)
  ---@type table<table, table>
  local packages = setmetatable({}, { __mode = "k" })
  local function current()
    local call = tasks.current.origin.call
    local owner = call.script and call or globals
    packages[owner] = packages[owner] or new_package(globals)
    return packages[owner]
  end
  globals.package = setmetatable({}, {
    __index = function(_, key) return current()[key] end,
    __newindex = function(_, key, value) current()[key] = value end,
    __pairs = function() return next, current() end,
    __metatable = false,
  })

  local loading = {}
  function globals.require(name)
    if type(name) ~= "string" then error(("require takes a module's name, not %s"):format(type(name)), 0) end
    local own, tried = current(), { ("module '%s' not found:"):format(name) }
    if own.loaded[name] then return own.loaded[name] end
    if loading[name] then error(("module '%s' requires itself, perhaps through another"):format(name), 0) end
    for _, searcher in ipairs(own.searchers) do
      local loader, extra = searcher(name)
      if type(loader) == "function" then
        loading[name] = true
        local _ <close> = tasks.defer(function() loading[name] = nil end)
        local module = loader(name, extra)
        if module ~= nil or own.loaded[name] == nil then own.loaded[name] = module == nil or module end
        return own.loaded[name]
      end
      tried[#tried + 1] = type(loader) == "string" and loader or nil
    end
    if type(globals[name]) == "table" then return globals[name] end
    if sandbox.lifted() then return require_of_emulator(name, own.cpath) end
    local refusal = sandbox.refusal("to look further, for a native module or in other folders")
    error(table.concat(tried, "\n\t") .. "\n" .. refusal, 0)
  end
end

---@param globals table
---@param env table where loaded code finds its globals
function modules.add(globals, env)
  ---Users' chunks never get a name that the time limit would take for the bridge's own.
  ---@param chunk string|function
  ---@param name string
  ---@param mode? string
  ---@return function? chunk
  ---@return string? problem
  local function compile(chunk, name, mode, ...)
    if type(chunk) == "string" and chunk:byte() == 27 then sandbox.check("loading bytecode") end
    return load(chunk, name, sandbox.lifted() and mode or "t", select("#", ...) == 0 and env or ...)
  end

  function globals.load(chunk, name, ...)
    local code = type(chunk) == "string" and chunk or name or ""
    return compile(chunk, errors.chunk_name(tasks.current.origin.call.seq, code), ...)
  end

  function globals.loadfile(name, ...)
    local file <close>, problem = file_io.open(name, "rb")
    local code = file and file:read("a")
    if not code then return nil, "cannot open " .. (problem or name) end
    code = string.gsub(string.gsub(code, "^\xEF\xBB\xBF", ""), "^#[^\r\n]*", "")
    return compile(code, errors.chunk_name(tasks.current.origin.call.seq, code, sandbox.shown_path(name), true), ...)
  end

  function globals.dofile(name) return assert(globals.loadfile(name))() end

  add_require(globals)
end

return modules
