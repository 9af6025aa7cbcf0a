-- Compiles a snippet. A bare expression, alone or on the last line, gives its value.

local import = ...
local errors = import("runtime.errors")

-- With a variable to close, `return f()` is no tail call, so a traceback still has the snippet's line.
local PROLOGUE = "local _emulua <close> = nil; "

---@param code string
---@param seq integer
---@param env table
---@param file? string the script that it was read from
---@return function? chunk
---@return string? problem
return function(code, seq, env, file)
  local name = errors.chunk_name(seq, code, file)
  ---@param source string
  local function try(source) return load(PROLOGUE .. source, name, "t", env) end
  local chunk, problem = try("return " .. code)
  if not chunk then chunk, problem = try(code) end
  if chunk then return chunk end
  local backwards = code:reverse()
  local cut = #code + 1 - (backwards:find("[\n;]", (backwards:find("%S"))) or #code + 1)
  return (try(code:sub(1, cut) .. " return " .. code:sub(cut + 1))), problem
end
