-- What the functions for graphics share.

local import = ...
local host = import("base.host")
local image = import("machine.image")
local raw = import("machine.raw")
local output = import("runtime.output")
local services = import("runtime.services")
local tasks = import("runtime.tasks")
local msgpack = import("values.msgpack")

local answers = {}

---@param region_name string where some tiles lie
---@return table? rom to look for them in, unless they lie in the cartridge as it is
function answers.rom(region_name)
  local rom = host.game().regions.rom
  return rom and not image.start_of(region_name) and msgpack.bytes(raw.read(rom, 0, rom.size)) or nil
end

---Ask a service, and add its picture to the reply.
---@param name string
---@param arguments table
---@return table value
---@return string? note
---@return table answer
function answers.ask(name, arguments)
  local answer = services.ask(name, arguments)
  if answer.picture then output.picture(answer.picture, tasks.current.origin.call.roomy) end
  return answer.value, answer.note, answer
end

---@param value table
---@param note? string
---@return table value
---@return string? note
function answers.give(value, note)
  if note then return value, note end
  return value
end

return answers
