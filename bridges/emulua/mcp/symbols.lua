-- `mcp`: giving names to places, from an assembler's or a debugger's symbol file.

local import = ...
local host = import("base.host")
local text = import("base.text")
local symbols = import("machine.symbols")
local work = import("mcp.files")
local output = import("runtime.output")
local services = import("runtime.services")
local tasks = import("runtime.tasks")
local msgpack = import("values.msgpack")

local library = {}

---@param file? string in the work folder; without one, the names loaded so far are listed
---@return integer|string[]
function library.symbols(file)
  host.game()
  if file == nil then return text.sorted_keys(symbols.table().places) end
  local parsed = services.ask("symbols", { data = msgpack.bytes(work.read(file)) })
  local strays = tasks.atomic(symbols.add, file, parsed.symbols)
  if strays[1] then
    output.notice(("%s: %d name(s) were skipped, as this game lacks their bank or memory, such as %s")
      :format(text.line(file, 60), #strays, text.line(strays[1], 60)))
  end
  if parsed.skipped_count > 0 then
    output.notice(("%s: %d line(s) were skipped: %s")
      :format(text.line(file, 60), parsed.skipped_count, table.concat(parsed.skipped, "; ")))
  end
  return #parsed.symbols - #strays
end

return library
