-- Takes the CPU to a routine, on a machine that will be thrown away. Few emulators let a script set the counter, so
-- the code that the CPU is about to run is overwritten for a moment.

local import = ...
local host = import("base.host")
local code = import("machine.code")
local map = import("machine.map")
local places = import("machine.places")
local raw = import("machine.raw")
local machine = import("machine.state")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")

local detour = {}

local MOST_TRIES = 2000

---What one run has changed in the ROM, and how to put it back.
---@class Loan
---@field undo {[1]: integer, [2]: string}[]
---@field window? {address: integer, offset: integer, content: string} another bank's code, in place of the present one

---@param loan Loan
---@param offset integer
---@param data string
local function overwrite(loan, offset, data)
  local rom = places.region("rom")
  table.insert(loan.undo, 1, { offset, raw.read(rom, offset, #data) })
  raw.write_changes(rom, offset, data)
end

---@param loan Loan
function detour.give_back(loan)
  local rom = host.loaded and host.loaded.regions.rom
  for _, entry in ipairs(rom and loan.undo or {}) do raw.write_changes(rom, entry[1], entry[2]) end
  loan.undo = {}
end

---Each board switches banks in its own way, so a bank that is not there is copied over the one that is.
---@param loan Loan
---@param place Place
---@param entry integer
local function borrow_bank(loan, place, entry)
  local region, shown, _, area = map.behind(entry)
  if not place.region or region == place.region and shown == place.offset then return end
  if not (region and shown and area and region == place.region and region.is_rom) then
    error(("%s is not switched in; stop where it is, with mcp.run_until"):format(places.describe(place)), 0)
  end
  local size = area.bank or area.size
  -- The two halves of a window may be switched apart.
  if entry % size ~= place.offset % size or select(2, map.behind(entry ~ area.size)) ~= shown ~ area.size then
    size = math.min(size, area.size)
  end
  local inner = entry % size
  loan.window = { address = entry - inner, offset = shown - inner,
    content = raw.read(region, place.offset - inner, size) }
  overwrite(loan, loan.window.offset, loan.window.content)
end

---Have the CPU run code that sets its registers and calls the routine, and stop at the routine.
---@param loan Loan
---@param place Place
---@param entry integer
---@param prelude string
function detour.by_prelude(loan, place, entry, prelude)
  local rom, start, offset = places.region("rom"), 0, 0
  local tries, at_start = 0, false
  -- The opcode at the counter may have been fetched, so the prelude follows an instruction that goes nowhere else.
  local found = timeline.run_to(nil, function(pc)
    local bytes, region, at, room = code.bytes_at(pc), map.behind(pc)
    local step = code.cpu().decode(bytes, pc, code.mode(host.adapter.registers()))
    tries, start, offset = tries + 1, pc, at or 0
    at_start = region == rom and not step.kind and step.use ~= "write" and room >= step.size + #prelude
      and (entry < pc or entry >= pc + step.size + #prelude) and bytes:sub(1, step.size) or false
    return at_start and true or tries >= MOST_TRIES
  end, 10)
  if not (found and at_start) then error("the CPU is stuck, or runs no code from the ROM just now", 0) end
  borrow_bank(loan, place, entry)
  local covered = raw.read(rom, offset, #at_start + #prelude)
  overwrite(loan, offset, at_start .. prelude)
  local called = false
  if not timeline.run_to(nil, function(pc)
    if called and pc == entry then return true end
    called = called or pc > start + #at_start + #prelude - 5 and pc < start + #at_start + #prelude
  end, 10) then error("the CPU did not come to the routine", 0) end
  overwrite(loan, offset, covered)
end

local SYSTEM_MODE, NO_INTERRUPTS, THUMB, MODE_BITS = 0x1F, 0xC0, 0x20, 0xFF

---@param entry integer
---@param mode? string
---@param registers table<string, integer>
---@return integer resumes
function detour.by_jump(entry, mode, registers)
  local resumes = places.address({ region = places.region("rom"), offset = 4 }) -- No code is in the header.
  registers.pc, registers.lr = entry, resumes | (mode == "thumb" and 1 or 0)
  registers.cpsr = registers.cpsr & ~MODE_BITS | SYSTEM_MODE | NO_INTERRUPTS | (mode == "thumb" and THUMB or 0)
  machine.to_instruction()
  tasks.on_host(host.adapter.jump, registers)
  if tasks.on_host(host.adapter.registers).pc ~= entry then timeline.next_instruction() end
  return resumes
end

return detour
