-- `mcp`: stopping at, stepping through and reading code.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local text = import("base.text")
local access = import("machine.access")
local capabilities = import("machine.capabilities")
local code = import("machine.code")
local places = import("machine.places")
local machine = import("machine.state")
local symbols = import("machine.symbols")
local targets = import("machine.targets")
local coverage = import("mcp.code.coverage")
local who = import("mcp.code.who")
local memory = import("mcp.memory")
local hold = import("runtime.hold")
local output = import("runtime.output")
local timeline = import("runtime.timeline")
local check = import("values.check")
local marks = import("values.marks")

interrupts.allow()

local library = { who_writes = who.who_writes, who_reads = who.who_reads, coverage = coverage.coverage }

local DEFAULT_FRAMES, MOST_LINES, MOST_STEPS = 300, 10000, 10000000

-- A list of instructions, shown as a listing.
local Listing = {}

---@return string
function Listing:__tostring()
  local lines = {}
  for _, row in ipairs(self) do
    if row.label then lines[#lines + 1] = row.label .. ":" end
    local note = row.changed or not row.pc and row.bytes
    local what = row.code or row.bytes
    lines[#lines + 1] = ("%04X  %s"):format(row.address or row.pc,
      note and ("%-24s ; %s"):format(what, note) or what)
  end
  return table.concat(lines, "\n")
end

---Hold the game where it has stopped, and describe the place.
---@return table
local function stop_here()
  hold.take()
  local registers = memory.registers()
  if not registers.pc then return { registers = registers } end
  local hit = code.hit(registers.pc, code.mode(registers))
  code.annotate({ hit }, { [hit] = { bytes = code.bytes_at(hit.pc), mode = code.mode(registers) } })
  hit.registers = registers
  return hit
end

---@param where any
---@return Place
local function instruction_place(where)
  local place, untag = places.of(where, 1), code.cpu().untag
  local tag = untag and places.address(place) - untag(places.address(place)) or 0
  return tag == 0 and place or places.shift(place, -tag)
end

---@param where any
---@param action? integer|function how many frames to try, or what to do meanwhile
---@return table|false stop
---@return string? problem
function library.run_until(where, action)
  capabilities.require("watch")
  capabilities.require("hold")
  local place = instruction_place(where)
  local target, distance = targets.of(place, 1)
  local frames = type(action) == "function" and DEFAULT_FRAMES or check.integer(action or DEFAULT_FRAMES, "frames", 1)
  local reached, lapsed = timeline.run_to(target, function(pc) return distance(pc) == 0 end, frames,
    type(action) == "function" and action or nil)
  if reached then return stop_here() end
  return false, lapsed or ("%s was not reached in %d frames"):format(places.describe(place), frames)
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
function library.step(count)
  capabilities.require("step")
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
function library.trace(count)
  capabilities.require("step")
  count = check.integer(count or 20, "the count", 1, MOST_LINES)
  machine.to_instruction()
  local rows, instructions, hits, before = {}, {}, {}, memory.registers()
  ---@param pc integer
  local function begin(pc)
    local instruction = { bytes = code.bytes_at(pc), mode = code.mode(before) }
    local key = pc .. instruction.bytes
    hits[key] = hits[key] or code.hit(pc, instruction.mode)
    local row = places.attach({ pc = pc, label = hits[key].label }, places.of(hits[key], 1))
    rows[#rows + 1], instructions[row] = row, instruction
  end
  begin(before.pc or error("mcp.trace does not know this system's program counter; mcp.step works", 0))
  run_instructions(count, function(pc)
    local after = host.adapter.registers()
    rows[#rows].changed, before = changes(before, after), after
    if #rows < count then begin(pc) end
  end)
  hold.take()
  code.annotate(rows, instructions)
  return setmetatable(rows, Listing)
end

---@param place Place
---@param address integer
---@param bytes string
---@return string?
local function likely_mode(place, address, bytes)
  local registers = capabilities.has("registers") and memory.registers() or {}
  local guess = registers.pc ~= address and code.cpu().guess_mode
  return place.mode or guess and guess(address, bytes) or code.mode(registers)
end

-- Enough for a guess at the mode.
local FEWEST_BYTES = 32

---@param where? any the next instruction when left out
---@param count? integer
---@param mode? string
---@return table[]
function library.disassemble(where, count, mode)
  local game, cpu = host.game(), code.cpu()
  if not next(cpu.modes) then
    error(("emulua has no disassembler for the %s's CPU; mcp.hexdump and mcp.trace show bytes"):format(game.system), 0)
  end
  local given = where ~= nil
  count, where = check.integer(count or 10, "the count", 1, MOST_LINES), where or memory.registers().pc
  if mode ~= nil then check.choice(mode, "mode", cpu.modes) end
  local place = instruction_place(where)
  local address, doubt = places.address(place), places.doubt(place)
  local bytes = access.read(place, math.min(math.max(count * cpu.longest, FEWEST_BYTES), places.room(place)))
  if doubt and given then output.notice(doubt) end
  -- A tag on the pointer tells the mode, so the guess sees the address as it was given.
  mode = mode and mode:lower() or likely_mode(place, places.address(places.of(where, 1)), bytes)
  local rows, region, offset = {}, places.behind(place)
  for index, found in ipairs(code.disassemble({ code.listing(address, bytes, mode, count) })[1]) do
    local at, size = found[1] - address, found[2]
    local own = places.shift(place, at)
    own.mode = mode
    rows[index] = places.attach({ address = found[1], code = found[3], bytes = text.hex(bytes:sub(at + 1, at + size)),
      label = symbols.label(found[1], region, offset and offset + at) }, own)
  end
  return setmetatable(marks.as_hex(rows), Listing)
end

return library
