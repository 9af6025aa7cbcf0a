-- Where code lies in the ROM, and what it says.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local address = import("machine.address")
local services = import("runtime.services")
local tasks = import("runtime.tasks")
local workspace = import("runtime.workspace")
local msgpack = import("values.msgpack")

interrupts.allow()

local code = { LONGEST = 4 }

local PROBE = 32

---Emulators do not say which bank is mapped, so it is recognised by its content.
---@param pc integer
---@param size integer of a bank
---@return integer?
local function match_bank(pc, size)
  local bus, rom = host.game().bus, host.game().regions.rom
  local inner, found = pc % size, {}
  local length = math.min(PROBE, size - inner)
  local probe = address.read(bus, pc, length)
  for base = 0, rom.size - inner - length, size do
    if address.read(rom, base + inner, length) == probe then found[#found + 1] = base end
  end
  local bank = found[2] and address.read(bus, pc - inner, size)
  for _, base in ipairs(found) do
    if not bank or base + size <= rom.size and address.read(rom, base, size) == bank then return base + inner end
  end
end

---The ROM offset that a bus address shows right now.
---@param pc integer
---@return integer?
function code.rom_offset(pc)
  if host.adapter.rom_offset then return tasks.on_host(host.adapter.rom_offset, pc) end
  local system, game = address.system(), host.game()
  if not (system.is_rom(pc) and game.bus and game.regions.rom) then return nil end
  if system.bank_size then return match_bank(pc, system.bank_size) end
  return pc & 0x1FFFFFF < game.regions.rom.size and pc & 0x1FFFFFF or nil
end

---The bus address of a ROM offset: where it is mapped now, or else where it usually is.
---@param offset integer
---@return integer?
function code.bus_address(offset)
  local candidates = address.system().rom_addresses(offset)
  for _, candidate in ipairs(candidates[2] and candidates or {}) do
    if code.rom_offset(candidate) == offset then return candidate end
  end
  return candidates[1]
end

---@param pc integer
---@param offset? integer
---@return string?
function code.label(pc, offset)
  return offset and workspace.labels["rom:" .. offset] or workspace.labels[pc]
end

---@param pc integer
---@return {pc: integer, rom_offset?: integer, bank?: integer, label?: string}
function code.place(pc)
  local offset, unit = code.rom_offset(pc), address.system().bank_unit
  return { pc = pc, rom_offset = offset, bank = offset and unit and offset // unit, label = code.label(pc, offset) }
end

---@param pc integer
---@return string the bytes of the instruction there, and perhaps more
function code.bytes_at(pc)
  local bus = host.game().bus
  return address.read(bus, pc, math.min(code.LONGEST, bus.size - pc))
end

---How many bytes an ARM instruction that is running moves at a time.
---@param pc integer
---@return integer
function code.access_width(pc)
  local cpsr = host.adapter.registers().cpsr
  local thumb = cpsr & 0x20 ~= 0
  local accessor = import("cpu.arm").accessor(string.unpack(thumb and "<I2" or "<I4", code.bytes_at(pc)), thumb)
  local length = accessor and select(2, accessor(function(name) return name == "cpsr" and cpsr or 0 end, pc))
  return math.min(length or 4, 4)
end

---What the disassembler needs to know, by the CPU's present mode.
---@param pc integer
---@param bytes string
---@param registers table<string, integer>
---@return table
function code.listing(pc, bytes, registers)
  local cpu, flags = address.system().cpu, registers.p or 0xFF
  local native = cpu == "65816" and registers.e ~= 1
  return { cpu = cpu == "arm" and (registers.cpsr or 0) & 0x20 ~= 0 and "thumb" or cpu, address = pc, count = 1,
    code = msgpack.bytes(bytes), wide_a = native and flags & 0x20 == 0, wide_index = native and flags & 0x10 == 0 }
end

---The client disassembles, so this works in a call, and not in a callback or spawned work.
---@return boolean
function code.can_disassemble()
  return services.available() and address.system().cpu ~= nil
end

---@param listings table[]
---@return any[][][] for each listing, its instructions as {address, size, text}
function code.disassemble(listings)
  if not code.can_disassemble() then
    error("disassembly is for the NES, SNES, Game Boy and GBA, in a call rather than in background work", 0)
  end
  return listings[1] and services.ask("disassemble", { listings = listings }) or {}
end

---Give each row its instruction, where that is possible.
---@param rows table[]
---@param listings table[] one for each row
function code.annotate(rows, listings)
  for index, found in ipairs(code.can_disassemble() and code.disassemble(listings) or {}) do
    rows[index].code = found[1] and found[1][3]
  end
end

return code
