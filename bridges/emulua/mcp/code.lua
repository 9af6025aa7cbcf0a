-- `mcp`: stopping at, stepping through and reading code.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local text = import("base.text")
local address = import("machine.address")
local code = import("machine.code")
local machine = import("machine.state")
local memory = import("mcp.memory")
local hold = import("runtime.hold")
local timeline = import("runtime.timeline")
local workspace = import("runtime.workspace")
local check = import("values.check")
local marks = import("values.marks")

interrupts.allow()

local follow = {}

local DEFAULT_FRAMES, MOST_LINES, MOST_STEPS = 300, 10000, 10000000

-- A list of instructions, shown as a listing.
local Listing = {}

---@return string
function Listing:__tostring()
  local lines = {}
  for _, row in ipairs(self) do
    if row.label then lines[#lines + 1] = row.label .. ":" end
    local note = row.bytes or row.changed
    lines[#lines + 1] = ("%04X  %s"):format(row.address or row.pc,
      note and ("%-24s ; %s"):format(row.code, note) or row.code or "")
  end
  return table.concat(lines, "\n")
end

---Hold the game where it has stopped, and describe the place.
---@return table
local function stop_here()
  hold.take()
  local registers = memory.registers()
  if not registers.pc then return { registers = registers } end
  local place = code.place(registers.pc)
  code.annotate({ place }, { code.listing(place.pc, code.bytes_at(place.pc), registers) })
  place.registers = registers
  return place
end

---@param place integer|string
---@param action? integer|function how many frames to try, or what to do meanwhile
---@return table|false stop
---@return string? problem
function follow.run_until(place, action)
  host.require("watch")
  local system = host.game().system
  local symbol = type(place) == "string" and address.symbol(place) or {}
  local target, offset = address.bus(place), symbol.region == "rom" and symbol.offset or nil
  if system == "GBA" then target = target & ~1 end -- Pointers to Thumb code are odd.
  -- The SNES runs its code from any of several mirrors, and a NES mapper may put a bank anywhere.
  local mask = system == "NES" and offset and 0x1FFF or system == "SNES" and 0x7FFF or nil
  if system == "SNES" then offset = offset or code.rom_offset(target) end
  local frames = type(action) == "function" and DEFAULT_FRAMES or check.integer(action or DEFAULT_FRAMES, "frames", 1)
  local reached, lapsed = timeline.run_to(not mask and target or nil, function(pc)
    if mask and (pc ~ target) & mask ~= 0 then return false end
    if offset then return code.rom_offset(pc) == offset end
    return address.system().canonical(pc) == address.system().canonical(target)
  end, frames, type(action) == "function" and action or nil)
  if not reached then return false, lapsed or ("0x%X was not reached in %d frames"):format(target, frames) end
  return stop_here()
end

---Run some instructions, telling `each` of the address of the next one after each.
---@param count integer
---@param each? fun(pc: integer)
local function run_instructions(count, each)
  local left = count
  local done, lapsed = timeline.run_to(nil, function(pc)
    left = left - 1
    if each then each(pc) end
    return left == 0
  end, DEFAULT_FRAMES + count // 1000)
  if not done then error(lapsed or ("the CPU went to sleep after %d instructions"):format(count - left), 0) end
end

---@param count? integer
---@return table stop
function follow.step(count)
  host.require("step")
  count = check.integer(count or 1, "the count", 1, MOST_STEPS)
  machine.to_instruction()
  run_instructions(count)
  return stop_here()
end

---@param before table<string, integer>
---@param after table<string, integer>
---@return string?
local function changes(before, after)
  local list = {}
  for _, name in ipairs(text.sorted_keys(after)) do
    if name ~= "pc" and after[name] ~= before[name] then list[#list + 1] = ("%s=%02X"):format(name, after[name]) end
  end
  return list[1] and table.concat(list, " ")
end

---@param count? integer
---@return table[]
function follow.trace(count)
  host.require("step")
  count = check.integer(count or 20, "the count", 1, MOST_LINES)
  machine.to_instruction()
  local rows, listings, labels, before = {}, {}, {}, memory.registers()
  ---@param pc integer
  local function begin(pc)
    local bytes = code.bytes_at(pc)
    local key = pc .. bytes
    if labels[key] == nil then labels[key] = next(workspace.labels) and code.place(pc).label or false end
    rows[#rows + 1], listings[#rows + 1] = { pc = pc, label = labels[key] or nil }, code.listing(pc, bytes, before)
  end
  begin(before.pc or error("mcp.trace does not know this system's program counter; mcp.step works", 0))
  run_instructions(count, function(pc)
    local after = host.adapter.registers()
    rows[#rows].changed, before = changes(before, after), after
    if #rows < count then begin(pc) end
  end)
  hold.take()
  code.annotate(rows, listings)
  return setmetatable(rows, Listing)
end

local MODES = { arm = { cpu = "arm" }, thumb = { cpu = "thumb" }, a8i8 = { wide_a = false, wide_index = false },
  a16i8 = { wide_a = true, wide_index = false }, a8i16 = { wide_a = false, wide_index = true },
  a16i16 = { wide_a = true, wide_index = true } }

---@param place? integer|string the next instruction when left out
---@param count? integer
---@param mode? string the CPU's present mode when left out
---@return table[]
function follow.disassemble(place, count, mode)
  count = check.integer(count or 10, "the count", 1, MOST_LINES)
  local registers = host.game().lacks.registers and {} or memory.registers()
  place = place or memory.registers().pc
  local pc = address.bus(place)
  if host.game().system == "GBA" and pc & 3 ~= 0 then mode = mode or "thumb" end
  local odd = host.game().system == "GBA" and pc & 1 or 0
  local region, offset = address.locate(place, 1)
  pc, offset = pc - odd, offset - odd
  local bytes = address.read(region, offset, math.min(count * code.LONGEST, region.size - offset))
  local listing = code.listing(pc, bytes, registers)
  for key, value in pairs(mode and check.choice(mode, "mode", MODES) or {}) do listing[key] = value end
  listing.count = count
  local rows, rom_offset = {}, region.name == "rom" and offset or next(workspace.labels) and code.rom_offset(pc)
  for index, found in ipairs(code.disassemble({ listing })[1]) do
    local at, size = found[1] - pc, found[2]
    rows[index] = { address = found[1], code = found[3], label = code.label(found[1], rom_offset and rom_offset + at),
      bytes = ("%02X"):rep(size, " "):format(bytes:byte(at + 1, at + size)) }
  end
  return setmetatable(marks.as_hex(rows), Listing)
end

return follow
