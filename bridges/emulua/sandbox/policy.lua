-- What a snippet may reach. Each check asks about the code that is running now, so a sandboxed
-- server and an `--unsafe` one can share an emulator.

local import = ...
local files = import("base.files")
local home = import("base.home")
local names = import("base.names")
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
---@return string
function sandbox.refusal(what)
  return ("the sandbox refuses %s; only the person can lift it, by starting emulua with --unsafe"):format(what)
end

---@param what string
function sandbox.check(what)
  if not sandbox.lifted() then error(sandbox.refusal(what), 0) end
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

---A library that can be used only when the sandbox is lifted. Looking for a member is no use, as feature tests do that.
---@param name string
---@param library table
---@return table
function sandbox.guard_library(name, library)
  return setmetatable({}, {
    __index = function(_, key)
      local member, path = library[key], name .. "." .. tostring(key)
      local kind = type(member)
      if sandbox.lifted() or kind ~= "table" and kind ~= "function" and kind ~= "userdata" then return member end
      return kind == "table" and sandbox.guard_library(path, member) or sandbox.guard(path, member)
    end,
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
  if relative == "" or relative:find('^/') or relative:find('[\0-\31\127:*?"<>|]') then return false end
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

---@param name string
---@param folder string
---@return string? rest
local function within(name, folder)
  return name:sub(1, #folder) == folder and name:sub(#folder + 1) or nil
end

---A script reads the files beside it, but for hidden ones, which on Windows also have a short name such as "SSH~1".
---@param relative string
---@param use Use
---@return string? path in UTF-8
---@return string? spelt likewise, with a folder that the code page has the letters for
local function beside_script(relative, use)
  local call = tasks.current.origin.call
  local folder = call.script and call.script:gsub("\\", "/"):match("^.*/")
  if not folder or folder == sandbox.work_folder() then return nil end
  local inner = within(relative, folder)
  local name = inner or relative
  while name:find("^%./") or inner and name:find("^/") do name = name:match("/(.*)") end
  if not stays_inside(name) or ("/" .. name):find("/%.") or name:find("~%d") then return nil end
  local spelt = (call.script_folder or folder) .. name
  if not (inner or files.read(names.for_io(spelt), 0)) then return nil end
  if use == "read" then return folder .. name, spelt end
  if inner then return nil end
  -- In the work folder, it would be hidden from the next read.
  error(("%s lies beside the script, where files are only read; write another name, or mcp.info().work_folder .. name")
    :format(text.quote(name)), 0)
end

---@param name any
---@param use Use
---@return string name from the work folder, or else its whole path
---@return string? outside that path as it is opened, unless it is in the work folder
local function resolve(name, use)
  if type(name) ~= "string" then error(("a file name must be a string, not %s"):format(type(name)), 0) end
  local work, relative = sandbox.work_folder(), name:gsub("\\", "/")
  local inner = within(relative, work)
  if not inner then
    local beside, spelt = beside_script(relative, use)
    if beside then return beside, spelt end
  end
  relative = inner or relative
  if not stays_inside(relative) then
    sandbox.check(("%s, which is not a plain name inside the work folder %s")
      :format(text.quote(text.head(name, 200)), work))
    if relative:find("^/") or relative:find("^%a:") then return name, name end
  end
  return relative
end

---Where a snippet's file name leads. Relative names start in the work folder, or beside a script.
---@param name any
---@param use Use
---@param for_emulator? boolean spell it for the emulator's API rather than for `io`
---@return string
function sandbox.path(name, use, for_emulator)
  local relative, outside = resolve(name, use)
  local path = outside or scratch.locate("work", relative, use)
  if for_emulator then return (outside and "" or utf8_root()) .. path end
  return (outside and "" or home.root) .. names.for_io(path)
end

---A file's whole path, as a snippet is told it.
---@param name string
---@return string
function sandbox.shown_path(name)
  local relative, outside = resolve(name, "read")
  return outside and relative or sandbox.work_folder() .. relative
end

return sandbox
