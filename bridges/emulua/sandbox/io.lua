-- `io`, `os.remove` and `os.rename`, as snippets see them.

local import = ...
local files = import("base.files")
local interrupts = import("base.interrupts")
local sandbox = import("sandbox.policy")

interrupts.allow()

local file_io = {}

---A failure names the file as the snippet knows it, and not as `io` spells it.
---@param name string
---@return any ...
local function told(name, ...)
  local done, problem, code = ...
  if done then return ... end
  return nil, ("%s: %s"):format(sandbox.shown_path(name), files.cause(problem)), code
end

-- Windows' C runtime ends the process for a mode or a buffer that Lua lets through.
local LEAST_BUFFER, MOST_BUFFER = 2, 1 << 24

---@param name any
---@param mode? any
---@return file*? file
---@return string? problem
function file_io.open(name, mode)
  mode = mode or "r"
  if type(mode) ~= "string" or not mode:find("^[rwa]%+?b?$") then
    error("bad argument #2 to 'open' (invalid mode)", 0)
  end
  local use = mode:find("w") and "write" or mode:find("[a+]") and "update" or "read"
  return told(name, io.open(sandbox.path(name, use), mode))
end

local own_methods = debug.getmetatable(io.stdout).__index

---What `file:method()` finds while users' code runs.
file_io.methods = setmetatable({
  setvbuf = function(file, mode, size)
    local bytes = mode ~= "no" and tonumber(size)
    if bytes and (bytes < LEAST_BUFFER or bytes > MOST_BUFFER) then
      error(("setvbuf takes a size from %d to %d"):format(LEAST_BUFFER, MOST_BUFFER), 0)
    end
    return own_methods.setvbuf(file, mode, size)
  end,
}, { __index = own_methods })

---Windows refuses while a file is open, as one is that a snippet has dropped but Lua has not yet collected.
---@param change fun(...: string): boolean?, string?, integer?
---@return any ...
local function after_collecting(change, ...)
  local done, problem, code = change(...)
  if done then return done end
  if code == files.NO_SUCH_FILE then return nil, problem, code end
  collectgarbage()
  return change(...)
end

---@param name any
---@return any ...
function file_io.remove(name)
  return told(name, after_collecting(os.remove, sandbox.path(name, "update")))
end

---@param old any
---@param new any
---@return any ...
function file_io.rename(old, new)
  return told(old, after_collecting(os.rename, sandbox.path(old, "update"), sandbox.path(new, "update")))
end

---@param write fun(text: string)
---@return table library its functions that work inside the sandbox
function file_io.new(write)
  local console = { flush = function(self) return self end, setvbuf = function() return true end }
  function console:write(...)
    write(table.concat({ ... }))
    return self
  end
  local library = { open = file_io.open, stdout = console, stderr = console }
  local defaults = { output = console }

  function library.type(file) return file == console and "file" or io.type(file) end
  function library.lines(name, ...)
    local file, problem = file_io.open(name)
    if not file then error(problem, 0) end
    file:close()
    return io.lines(sandbox.path(name, "read"), ...)
  end
  for which, mode in pairs({ input = "r", output = "w" }) do
    library[which] = function(file)
      if type(file) == "string" then file = assert(file_io.open(file, mode)) end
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
  return library
end

return file_io
