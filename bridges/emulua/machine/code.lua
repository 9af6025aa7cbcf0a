-- Where an instruction lies, and what it says.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local text = import("base.text")
local access = import("machine.access")
local map = import("machine.map")
local places = import("machine.places")
local raw = import("machine.raw")
local symbols = import("machine.symbols")
local output = import("runtime.output")
local services = import("runtime.services")
local tasks = import("runtime.tasks")
local msgpack = import("values.msgpack")

interrupts.allow()

local code = {}

---@return Cpu
function code.cpu()
  return host.game().console.cpu
end

---@param registers table<string, integer>
---@return string? mode nil if nothing can disassemble this CPU
function code.mode(registers)
  local cpu = code.cpu()
  return cpu.mode and cpu.mode(registers) or next(cpu.modes)
end

---@param pc integer
---@return string the bytes of the instruction there, and perhaps more
function code.bytes_at(pc)
  local bus = host.game().bus
  if not bus then return "" end
  local length = math.min(code.cpu().longest, bus.size - pc)
  return bus.partial and access.read({ address = pc }, length) or raw.read(bus, pc, length)
end

---A hit for the instruction that the bus shows at `pc`.
---@param pc integer
---@param mode? string
---@return {pc: integer, rom_offset?: integer, bank?: integer, label?: string, registers?: table}
function code.hit(pc, mode)
  local region, offset, _, area = map.behind(pc)
  local hit = { pc = pc, label = symbols.label(pc, region, offset) }
  if not (region and offset) or region.is_io then return places.attach(hit, { address = pc, mode = mode }) end
  local unit = region.is_rom and host.game().console.rom_bank
    or area.bank and region.size > area.size and area.bank
  hit.rom_offset, hit.bank = region.name == "rom" and offset or nil, unit and offset // unit or nil
  return places.attach(hit, { address = pc, region = region, offset = offset, mode = mode })
end

---Call when code has been changed, which the CPU may be about to run from its pipeline.
---@param region Region
---@param offset integer
---@param length integer
function code.changed(region, offset, length)
  local prefetch, adapter = code.cpu().prefetch, host.adapter
  if not (prefetch and adapter.registers) then return end
  local running, at = map.behind(tasks.on_host(adapter.registers).pc)
  if not (running and running.name == region.name and offset < at + prefetch and offset + length > at) then return end
  if adapter.refetch then return tasks.on_host(adapter.refetch) end
  output.notice("the CPU has fetched the old code there already, and runs it once more")
end

---@param address integer
---@param bytes string
---@param mode? string
---@param count? integer
---@return table listing what the disassembler needs to know
function code.listing(address, bytes, mode, count)
  local listing = { address = address, count = count or 1, code = msgpack.bytes(bytes) }
  for key, value in pairs(code.cpu().modes[mode] or {}) do listing[key] = value end
  return listing
end

---@return boolean
function code.can_disassemble()
  return services.available() and next(code.cpu().modes) ~= nil
end

---@param listings table[]
---@return any[][][] for each listing, its instructions as {address, size, text}
function code.disassemble(listings)
  return listings[1] and services.ask("disassemble", { listings = listings }) or {}
end

---Give each row its instruction, or where nothing can read that, its bytes.
---@param rows table[]
---@param instructions table<table, Instruction> by row
function code.annotate(rows, instructions)
  local listings, listed, readable = {}, {}, code.can_disassemble()
  for _, row in ipairs(rows) do
    local instruction = instructions[row]
    if instruction and readable then
      listings[#listings + 1], listed[#listed + 1] = code.listing(row.pc, instruction.bytes, instruction.mode), row
    elseif instruction then
      local size = code.cpu().size
      row.bytes = text.hex(instruction.bytes:sub(1, size and size(instruction.bytes) or -1))
    end
  end
  for index, found in ipairs(code.disassemble(listings)) do listed[index].code = found[1] and found[1][3] end
end

return code
