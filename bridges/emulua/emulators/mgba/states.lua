-- mGBA's states, through which alone a script reaches save memory, the cartridge's clock and a sleeping CPU.
-- A state is the machine, and then a table of optional records (src/core/serialize.c).

local states = {}

local GB, GBA = C.PLATFORM.GB, C.PLATFORM.GBA
local SAVEDATA, RTC = C.SAVESTATE.SAVEDATA, C.SAVESTATE.RTC
local SAVE_RECORD, CLOCK_RECORD, RECORD_HEADER = 2, 4, "<I4I4I8"
local CLOCK, WALL_CLOCK, BY_FRAMES, WALL_CLOCK_PLUS = "<i4xxxxi8", 0, 2, 3
---Where each machine has the CPU's next event, its count of frames, and the bit that says that the CPU has halted.
local FIELDS = {
  [GB] = { next_event = 0x30, frames = 0xC8, flags = 0x44, halted = 0x10 },
  [GBA] = { next_event = 0x6C, frames = 0x1FC, flags = 0x31C, halted = 0x01 },
}
local GBA_INTERRUPTS_ENABLED = 0x200

local machine_sizes = {}

---@param state string
---@return string machine
---@return table<integer, string> records
local function split(state)
  local platform, records = emu:platform(), {}
  machine_sizes[platform] = machine_sizes[platform] or #emu:saveStateBuffer(0)
  for at = machine_sizes[platform] + 1, #state - 15, 16 do
    local tag, size, offset = RECORD_HEADER:unpack(state, at)
    if tag == 0 then break end
    records[tag] = state:sub(offset + 1, offset + size)
  end
  return state:sub(1, machine_sizes[platform]), records
end

---@param bytes string
---@param at integer from 0
---@param data string
---@return string
local function overwritten(bytes, at, data)
  return bytes:sub(1, at) .. data .. bytes:sub(at + #data + 1)
end

---@param machine string
---@param at integer
---@param layout string
---@param value integer
---@return string
local function with(machine, at, layout, value)
  return overwritten(machine, at, layout:pack(value))
end

---Lua runs inside mGBA's event loop, which tells the CPU when its next event is due only after Lua has returned.
---Stepped before that, the CPU would run on through a halt, or for minutes with no event and so no frame. So each
---machine is loaded with an event due at once.
---@param machine string
---@param save? string
---@param clock? string
---@return boolean loaded
local function load(machine, save, clock)
  local at = FIELDS[emu:platform()].next_event
  if #machine < at + 4 then return false end
  local parts, offset = { with(machine, at, "<i4", 0) }, #machine + 3 * 16
  for tag, record in pairs({ [SAVE_RECORD] = save, [CLOCK_RECORD] = clock }) do
    parts[#parts + 1] = RECORD_HEADER:pack(tag, #record, tag == CLOCK_RECORD and offset or offset + #(clock or ""))
  end
  parts[#parts + 1] = ("\0"):rep((4 - #parts) * 16) .. (clock or "") .. (save or "")
  return emu:loadStateBuffer(table.concat(parts), SAVEDATA | RTC)
end

---Make the machine fit to be stepped; and after it has moved under the event loop, make that start over.
function states.settle()
  load(emu:saveStateBuffer(0))
end

---@param at integer in a state
---@param data string
function states.write_into(at, data)
  load(overwritten(emu:saveStateBuffer(0), at, data))
end

---The game may have save memory switched off, and on the GBA a read from the bus would make mGBA guess its type.
---@return string memory
---@return string footer a cartridge's clock follows it in the file
function states.save_memory()
  local save = select(2, split(emu:saveStateBuffer(SAVEDATA)))[SAVE_RECORD] or ""
  local size = #save > 0x100 and #save & ~0xFF or #save
  return save:sub(1, size), save:sub(size + 1)
end

---@param offset integer
---@param data string
---@param may_grow? boolean a GBA game that has not shown which kind it has gets this much
function states.write_save_memory(offset, data, may_grow)
  local machine, records = split(emu:saveStateBuffer(SAVEDATA))
  local save = records[SAVE_RECORD] or ""
  if offset + #data > #save and not may_grow then error("the game has not used its save memory yet", 0) end
  if #save > 0 then data = data:sub(1, #save - offset) end
  load(machine, overwritten(save, offset, data))
end

---The person's setting for the cartridge's clock, while a hold has it count frames instead.
---@type string?
local free_clock

local function tie_clock()
  if free_clock then return end
  local machine, records = split(emu:saveStateBuffer(RTC))
  free_clock = records[CLOCK_RECORD]
  local kind, value = CLOCK:unpack(free_clock)
  if kind ~= WALL_CLOCK and kind ~= WALL_CLOCK_PLUS then return end
  local elapsed = emu:currentFrame() * emu:frameCycles() * 1000 // emu:frequency()
  load(machine, nil, CLOCK:pack(BY_FRAMES, os.time() * 1000 + (kind == WALL_CLOCK and 0 or value) - elapsed))
end

function states.free_clock()
  if free_clock and emu then load(emu:saveStateBuffer(0), nil, free_clock) end
  free_clock = nil
end

---@param held boolean the clock then stands still with the game, so that a replay reads the same times
---@return string
function states.save(held)
  if held then tie_clock() end
  return emu:saveStateBuffer(SAVEDATA | (held and RTC or 0))
end

---@param state string
---@param held boolean
---@param keep_battery? boolean leave save memory and its file alone
---@return boolean
function states.load(state, held, keep_battery)
  local machine, records = split(state)
  local save = not keep_battery and (records[SAVE_RECORD] or "") or nil
  -- A GBA state from before the game first used its save memory has none.
  if save and #save == 0 then save = ("\xFF"):rep(#states.save_memory()) end
  if held then tie_clock() end
  return load(machine, save ~= "" and save or nil, held and records[CLOCK_RECORD] or nil)
end

---@param machine string
---@return string? awake the same machine with its CPU woken; nil if that is not asleep
local function woken(machine)
  local fields = FIELDS[emu:platform()]
  local flags = machine:byte(fields.flags + 1)
  return flags & fields.halted ~= 0 and with(machine, fields.flags, "B", flags & ~fields.halted) or nil
end

---@return boolean for the GBA
function states.asleep_for_good()
  return emu.memory.io:read16(GBA_INTERRUPTS_ENABLED) == 0 and woken(emu:saveStateBuffer(0)) ~= nil
end

local GB_BANKS, GB_MEMORY_FLAGS, CLOCK_SELECTED, FIRST_CLOCK_BANK = 0x168, 0x194, 2, 8
local GBA_SAVE_FLAGS, SECOND_FLASH_BANK = 0x2E2, 0x10

---@param region string
---@return integer?
function states.bank(region)
  local state = emu:saveStateBuffer(0)
  if emu:platform() == GBA then return state:byte(GBA_SAVE_FLAGS + 1) & SECOND_FLASH_BANK ~= 0 and 1 or 0 end
  local rom, _, save = string.unpack("<I2BB", state, GB_BANKS + 1)
  if region == "rom" then return rom end
  return state:byte(GB_MEMORY_FLAGS + 1) & CLOCK_SELECTED ~= 0 and FIRST_CLOCK_BANK or save
end

local MASTER_CYCLES_AT = 0x0C

---@return integer
function states.cycles()
  local state = emu:saveStateBuffer(0)
  local since = string.unpack("<i4", state, FIELDS[emu:platform()].next_event - 4 + 1)
  return string.unpack("<I4", state, MASTER_CYCLES_AT + 1) + since & 0xFFFFFFFF
end

local REGISTERS_AT = 0x20

---@param names string[] in the order in which a state has them
---@return fun(name: string): integer
function states.register_reader(names)
  local layout, values = emu:platform() == GB and "<BBBBBBBBI2I2" or "<" .. ("I4"):rep(#names), {}
  local unpacked = { layout:unpack(emu:saveStateBuffer(0), REGISTERS_AT + 1) }
  for index, name in ipairs(names) do values[name] = unpacked[index] end
  values.r13, values.r14, values.r15 = values.sp, values.lr, values.pc
  for pair in (values.a and "af bc de hl" or ""):gmatch("%S+") do
    values[pair] = values[pair:sub(1, 1)] << 8 | values[pair:sub(2)]
  end
  return function(name) return values[name] end
end

local BANKED_AT, BANK_BYTES = 0x70, 28

---@return table<string, integer> for the GBA; those of the present mode are stale
function states.banked_registers()
  local state, registers = emu:saveStateBuffer(0), {}
  for name, bank in pairs({ user = 0, irq = 2, svc = 3, undefined = 5 }) do
    local at = BANKED_AT + bank * BANK_BYTES
    registers["sp_" .. name], registers["lr_" .. name] = string.unpack("<I4I4", state, at + 1)
  end
  return registers
end

---@return string for `states.go_back`
function states.here()
  return emu:saveStateBuffer(SAVEDATA)
end

---The save file is written only if it has changed since.
---@param state string
---@return boolean
function states.go_back(state)
  local machine, records = split(state)
  local save = records[SAVE_RECORD]
  return load(machine, select(2, split(states.here()))[SAVE_RECORD] ~= save and save or nil)
end

---Have the step that is under way end soon: `emu:step()` does not return while the CPU sleeps, which may be for ever.
---@return function put_back to be called once the step has returned
function states.end_step()
  local state = states.here()
  local awake = woken((split(state)))
  if awake then load(awake) end
  -- mGBA counts a frame after its callback, and going back would take that count away.
  state = with(state, FIELDS[emu:platform()].frames, "<I4", emu:currentFrame() + 1 & 0xFFFFFFFF)
  return function() states.go_back(state) end
end

local SOON = 32 -- cycles; enough for the event loop to return first
local GB_NEXT_FRAME, GB_VIDEO_FLAGS, NO_FRAME_EVENT = 0xB8, 0xCD, 0x20
local GBA_NEXT_LINE, GBA_VIDEO_MODE, LINE_ENDS, GBA_LINE, LAST_LINE = 0x1F4, 0x1F8, 1, 0x406, 159

---Go on from a state as if its frame were about to end, so that Lua runs again before any sound or picture is made.
---At the end of a frame that changes nothing for the game, which matters if the person saves a state meanwhile.
---@param state string
function states.end_frame_soon(state)
  local machine = split(state)
  if emu:platform() == GB then
    machine = with(machine, GB_VIDEO_FLAGS, "B", machine:byte(GB_VIDEO_FLAGS + 1) & ~NO_FRAME_EVENT)
    load(with(machine, GB_NEXT_FRAME, "<i4", SOON))
  else
    machine = with(with(machine, GBA_VIDEO_MODE, "<i4", LINE_ENDS), GBA_LINE, "<I2", LAST_LINE)
    load(with(machine, GBA_NEXT_LINE, "<i4", SOON))
  end
end

return states
