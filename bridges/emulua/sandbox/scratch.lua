-- Where a file of the work or states folder really is. A replay reads the user's files, but what it writes
-- goes to a folder of its client's, and from then on it reads that file there.

local import = ...
local files = import("base.files")
local home = import("base.home")
local names = import("base.names")
local tasks = import("runtime.tasks")

---"update" is any change that needs the old content.
---@alias Use "read"|"write"|"update"

local scratch = {}

---For the latest replay, the files that it has taken over: by its own path, the one that it stands for.
---@type string?, table<string, string>
local replay, taken = nil, {}

---@param folder "work"|"states"
---@param name string
---@param use Use
---@return string path from emulua's home
function scratch.locate(folder, name, use)
  local real, current = ("/%s/%s"):format(folder, name), tasks.current.origin.call.scratch
  if not current then return real end
  if current ~= replay then replay, taken = current, {} end
  -- Lua cannot make folders, so the scratch one is flat.
  local plain = real:gsub("/[./]*/", "/")
  local flat = plain:gsub("%%", "%%25"):sub(2):gsub("/", "%%2F")
  local own = ("/scratch/%s/%s"):format(current, flat)
  if not taken[own] then
    if use == "read" then return real end
    local content = use == "update" and files.read(home.root .. names.for_io(real))
    if content then assert(files.write(home.root .. names.for_io(own), content)) end
    taken[own] = plain
  end
  return own
end

---@return string[] names of the work files that this replay has written or removed
function scratch.work_files()
  local found = {}
  for _, real in pairs(replay == tasks.current.origin.call.scratch and taken or {}) do
    found[#found + 1] = real:match("^/work/(.*)")
  end
  return found
end

return scratch
