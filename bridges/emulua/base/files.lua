-- Whole-file reads and writes.

local files = { NO_SUCH_FILE = 2 }

---@param path string
---@param length? integer how many bytes at most; all when left out
---@return string? data
---@return string? problem
function files.read(path, length)
  local file, problem = io.open(path, "rb")
  if not file then return nil, problem end
  local data, failure = file:read(length or "a")
  file:close()
  if failure then return nil, failure end
  return data or ""
end

---@param path string
---@param data string
---@param mode? string as for `io.open`
---@return boolean? written
---@return string? problem
function files.write(path, data, mode)
  local file, problem = io.open(path, mode or "wb")
  if not file then return nil, problem end
  local written, failure = file:write(data)
  local closed, late_failure = file:close() -- A full disk may show only here.
  return written and closed, failure or late_failure
end

---Have one file take another's place, so that a failure keeps the old content.
---@param new string it is gone afterwards
---@param path string
---@return boolean? moved
---@return string? problem
function files.move_over(new, path)
  if os.rename(new, path) then return true end
  -- On Windows, rename refuses an existing target.
  local old = path .. ".old"
  os.remove(old)
  local moved = os.rename(path, old)
  local done, problem = os.rename(new, path)
  if done then os.remove(old) else os.rename(old, path) end
  -- Nor does it move a file that is open, which can still be written over.
  local data = not (done or moved) and files.read(new)
  if data then done, problem = files.write(path, data) end
  os.remove(new)
  return done, problem
end

---Write a file so that a failure keeps its old content.
---@param path string
---@param data string
---@return boolean? written
---@return string? problem
function files.replace(path, data)
  local new = path .. ".new"
  local done, problem = files.write(new, data)
  if done then return files.move_over(new, path) end
  os.remove(new)
  return done, problem
end

---@param problem string as `io` and `os` give it
---@return string cause without the path before it
function files.cause(problem)
  return problem:match("[^:]*$"):match("%S.*")
end

return files
