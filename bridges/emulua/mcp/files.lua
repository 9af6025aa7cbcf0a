-- `mcp`: files in the work folder.

local import = ...
local files = import("base.files")
local limits = import("base.limits")
local text = import("base.text")
local output = import("runtime.output")
local services = import("runtime.services")
local sandbox = import("sandbox.policy")
local scratch = import("sandbox.scratch")
local check = import("values.check")
local marks = import("values.marks")

local work = {}

---@param name string
---@param data string
---@return string path
function work.save(name, data)
  check.type(data, "the data", "string")
  local saved, problem = files.replace(sandbox.path(name, "write"), data)
  if not saved then error(("%s could not be saved: %s"):format(check.show(name), files.cause(problem)), 0) end
  return sandbox.shown_path(name)
end

---@param path string
---@return integer? size
---@return string? problem
local function size_of(path)
  local file, problem = io.open(path, "rb")
  local size = file and file:seek("end")
  if file then file:close() end
  return size, problem
end

---@param name string
---@return string
function work.read(name)
  local path = sandbox.path(name, "read")
  local size, problem = size_of(path)
  if size and size > limits.string_bytes then error(("%s is too large to load"):format(check.show(name)), 0) end
  return not problem and files.read(path) or error(("%s could not be read from the work folder %s (%s)")
    :format(check.show(name), sandbox.work_folder(), files.cause(problem or "it is not a file")), 0)
end

---@param name string
---@return string
function work.load(name)
  return marks.as_binary(work.read(name))
end

---@return {name: string, bytes: integer}[]
function work.files()
  local listing, folder, rows = services.ask("files", {}), sandbox.work_folder(), {}
  for _, name in ipairs(scratch.work_files()) do listing.sizes[name] = size_of(sandbox.path(folder .. name, "read")) end
  for _, name in ipairs(text.sorted_keys(listing.sizes)) do
    -- A snippet is told of no file that it could not open.
    local allowed = pcall(sandbox.path, folder .. name, "read")
    if allowed then rows[#rows + 1] = { name = name, bytes = listing.sizes[name] } end
  end
  if listing.cut then output.notice("the work folder has too many files to list them all") end
  return rows
end

return work
