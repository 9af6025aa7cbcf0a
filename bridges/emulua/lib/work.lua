-- `mcp`: files in the work folder.

local import = ...
local check = import("lib.check")
local files = import("files")
local limits = import("limits")
local marks = import("marks")
local sandbox = import("sandbox")

local work = {}

---@param name string
---@param data string
---@return string path
function work.save(name, data)
  local saved, problem = files.replace(sandbox.path(name), check.type(data, "the data", "string"))
  if not saved then error(("%s could not be saved: %s"):format(check.show(name), problem), 0) end
  return sandbox.path(name, true)
end

---@param name string
---@return string
function work.read(name)
  local file, problem = io.open(sandbox.path(name), "rb")
  local size = file and file:seek("end")
  if file then file:close() end
  if size and size > limits.string_bytes then error(("%s is too large to load"):format(check.show(name)), 0) end
  return file and files.read(sandbox.path(name)) or error(("%s could not be read from the work folder %s (%s)")
    :format(check.show(name), sandbox.work_folder(), (problem or "it is not a file"):match("[^:]*$"):match("%S.*")), 0)
end

---@param name string
---@return string
function work.load(name)
  return marks.as_binary(work.read(name))
end

return work
