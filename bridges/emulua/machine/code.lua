-- Where an instruction lies, and what it says.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local text = import("base.text")
local access = import("machine.access")
local areas = import("machine.areas")
local Walker = import("machine.flow.walker")
local map = import("machine.map")
local operands = import("machine.operands")
local places = import("machine.places")
local raw = import("machine.raw")
local symbols = import("machine.symbols")
local changes = import("runtime.changes")
local output = import("runtime.output")
local services = import("runtime.services")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local workspace = import("runtime.workspace")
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

function code.require_flow()
  if code.cpu().decode then return end
  error(("emulua cannot follow the %s's code; it can on the NES, SNES, Game Boy and GBA"):format(host.game().system), 0)
end

---@return boolean the program counter is surely at the start of an instruction
function code.is_between_instructions()
  return timeline.at_instruction or host.adapter.whole_instructions or code.cpu().aligns ~= nil
end

---The instruction that a place means, without any tag that a pointer to it has.
---@param where any
---@return Place
function code.place(where)
  local place, untag = places.of(where, 1), code.cpu().untag
  local tag = untag and places.address(place) - untag(places.address(place)) or 0
  return tag == 0 and place or places.shift(place, -tag)
end

---@param pc integer
---@return string the bytes of the instruction there, and perhaps more
function code.bytes_at(pc)
  local bus = host.game().bus
  if not bus then return "" end
  local length = math.min(code.cpu().longest, bus.size - pc)
  return bus.partial and access.read({ address = pc }, length) or raw.read(bus, pc, length)
end

---@type Walker?, integer?, Game?
local walker, walker_edits, walker_game

---People label few routines, so the nearest label may be another's. It counts only if its code leads here.
---@param pc integer
---@param mode? string
---@param region? Region
---@param offset? integer
---@return string? name as in "draw+0x26"
function code.name_at(pc, mode, region, offset)
  local name, distance, is_label = symbols.near(pc, region, offset)
  if not (is_label and distance > 0 and code.cpu().decode and region and offset) then return name end
  if walker_edits ~= timeline.edits or walker_game ~= host.game() or not region.is_rom then
    walker, walker_edits, walker_game = Walker.new(), timeline.edits, host.game()
  end
  walker:look_again()
  local start = { pc = pc - distance, region = region, offset = offset - distance,
    mode = mode or code.mode({}) }
  return walker:walk(start, true).seen[Walker.key({ pc = pc, region = region, offset = offset })] and name or nil
end

---A hit for an instruction: the one at that offset, or else the one that the bus shows at `pc`.
---@param pc integer
---@param mode? string
---@param region? Region
---@param offset? integer
---@return table
function code.hit(pc, mode, region, offset)
  if not region then region, offset = map.behind(pc) end
  local area = areas.at(pc) or {}
  local hit = { pc = pc, label = symbols.label(pc, region, offset), at = code.name_at(pc, mode, region, offset),
    line = symbols.line(pc, region, offset) }
  if not (region and offset) or region.is_io then return places.attach(hit, { address = pc, mode = mode }) end
  local unit = region.is_rom and host.game().console.rom_bank
    or area.bank and region.size > area.size and area.bank
  hit.rom_offset, hit.bank = region.name == "rom" and offset or nil, unit and offset // unit or nil
  return places.attach(hit, { address = pc, region = region, offset = offset, mode = mode })
end

---The instruction that the CPU is at. Its operand is named now, while the banks are those that it meets.
---@param pc integer
---@param registers table<string, integer>
---@return Instruction
function code.running(pc, registers)
  local instruction = { bytes = code.bytes_at(pc), mode = code.mode(registers), registers = registers }
  local region, offset = map.behind(pc)
  if region and region.is_rom and offset then
    workspace.has_run = workspace.has_run or {}
    workspace.has_run[offset] = instruction.mode or ""
  end
  instruction.operand = operands.name(instruction, { address = pc, region = offset and region, offset = offset })
  return instruction
end

host.on_game_change(function() workspace.has_run = nil end)

---@param offset integer in the ROM
---@return string? mode in which a hit, a stop or a trace has shown that instruction running
function code.seen_in(offset)
  return workspace.has_run and workspace.has_run[offset]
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
  if adapter.refetch then return changes.edit(function() tasks.on_host(adapter.refetch) end) end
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
  for index, found in ipairs(code.disassemble(listings)) do
    local row, said = listed[index], found[1] and found[1][3]
    row.code = said and instructions[row].operand and operands.put(said, instructions[row].operand) or said
  end
end

return code
