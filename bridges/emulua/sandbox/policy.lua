-- What a snippet may reach. Each check asks about the code that is running now, so a sandboxed
-- server and an `--unsafe` one can share an emulator.

local import = ...
local home = import("base.home")
local text = import("base.text")
local tasks = import("runtime.tasks")
local workspace = import("runtime.workspace")
local scratch = import("sandbox.scratch")

local sandbox = {}

---@return boolean
function sandbox.lifted()
  return tasks.current.origin.unsafe == true
end

---@param what string
function sandbox.check(what)
  if not sandbox.lifted() then
    error(("the sandbox refuses %s; only the person can lift it, by starting emulua with --unsafe")
      :format(what), 0)
  end
end

---A function that works only when the sandbox is lifted.
---@param name string
---@param fn function
---@return function
function sandbox.guard(name, fn)
  return function(...)
    sandbox.check(name)
    return fn(...)
  end
end

---A library that can be looked into only when the sandbox is lifted.
---@param name string
---@param library table
---@return table
function sandbox.guard_library(name, library)
  return setmetatable({}, {
    __index = sandbox.guard(name, function(_, key) return library[key] end),
    __newindex = sandbox.guard(name, function(_, key, value) library[key] = value end),
    __metatable = false,
  }) --[[@as table]]
end

-- On Windows these name devices in every folder, with any extension.
local DEVICES = { con = true, prn = true, aux = true, nul = true, ["conin$"] = true, ["conout$"] = true }

---Windows' rules hold everywhere, so that a snippet means the same on every machine.
---@param relative string
---@return boolean
local function stays_inside(relative)
  if relative == "" or relative:find('^/') or relative:find('[%c:*?"<>|]') then return false end
  for part in relative:gmatch("[^/]+") do
    local stem = part:lower():match("^[^. ]*")
    local is_port = (stem:find("^com") or stem:find("^lpt")) and stem:find("^...[%d\194][\178\179\185]?$")
    if part ~= "." and (part:find("[. ]$") or DEVICES[stem] or is_port) then return false end
  end
  return true
end

---@return string
local function utf8_root()
  return (home.utf8_root:gsub("\\", "/"))
end

---@return string
function sandbox.work_folder()
  return workspace.recorded and workspace.recorded.work_folder or utf8_root() .. "/work/"
end

---@param name any
---@return string name from the work folder, or else as it was given
---@return boolean inside
local function resolve(name)
  if type(name) ~= "string" then error(("a file name must be a string, not %s"):format(type(name)), 0) end
  local work, relative = sandbox.work_folder(), name:gsub("\\", "/")
  if relative:sub(1, #work) == work then relative = relative:sub(#work + 1) end
  if not stays_inside(relative) then
    sandbox.check(("%s, which is not a plain name inside the work folder %s")
      :format(text.quote(text.head(name, 200)), work))
    if relative:find("^/") or relative:find("^%a:") then return name, false end
  end
  return relative, true
end

---Where a snippet's file name leads. Relative names start in the work folder.
---@param name any
---@param use Use
---@param for_emulator? boolean spell it for the emulator's API rather than for `io`
---@return string
function sandbox.path(name, use, for_emulator)
  local relative, inside = resolve(name)
  return inside and (for_emulator and utf8_root() or home.root) .. scratch.locate("work", relative, use) or relative
end

---A file's whole path, as a snippet is told it.
---@param name string
---@return string
function sandbox.shown_path(name)
  local relative, inside = resolve(name)
  return inside and sandbox.work_folder() .. relative or relative
end

return sandbox
