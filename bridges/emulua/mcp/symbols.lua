-- `mcp`: giving names to places, from an assembler's or a debugger's symbol file.

local import = ...
local host = import("base.host")
local text = import("base.text")
local loaded = import("machine.symbols.files")
local work = import("mcp.files")
local output = import("runtime.output")
local services = import("runtime.services")
local msgpack = import("values.msgpack")

local library = {}

---@param file? string in the work folder; without one, the names loaded so far are listed
---@return integer|string[]
function library.symbols(file)
  host.game()
  if file == nil then return text.sorted_keys(loaded.table().names.places) end
  local parsed = services.ask("symbols", { data = msgpack.bytes(work.read(file)) })
  local count = loaded.add(file, parsed)
  if parsed.skipped_count > 0 then
    output.notice(("%s: %d line(s) were skipped: %s")
      :format(text.line(file, 60), parsed.skipped_count, table.concat(parsed.skipped, "; ")))
  end
  return count
end

return library
