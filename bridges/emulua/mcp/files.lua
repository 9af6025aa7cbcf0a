-- `mcp`: files in the work folder.

local import = ...
local files = import("base.files")
local limits = import("base.limits")
local sandbox = import("sandbox.policy")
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

---@param name string
---@return string
function work.read(name)
  local path = sandbox.path(name, "read")
  local file, problem = io.open(path, "rb")
  local size = file and file:seek("end")
  if file then file:close() end
  if size and size > limits.string_bytes then error(("%s is too large to load"):format(check.show(name)), 0) end
  return file and files.read(path) or error(("%s could not be read from the work folder %s (%s)")
    :format(check.show(name), sandbox.work_folder(), files.cause(problem or "it is not a file")), 0)
end

---@param name string
---@return string
function work.load(name)
  return marks.as_binary(work.read(name))
end

return work
