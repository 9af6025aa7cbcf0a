-- Has a GBA cartridge's clock count frames during a hold, so that a replay reads the same times.
--
-- Mesen's chip shows the time that it last noted, plus what has passed on the wall since. That is left alone, so the
-- clock is right again after the hold. Only the answer is replaced, between the game's command and its first bit
-- (Core/Shared/Utilities/S3511ARtc.cpp).

local import = ...
local events = import("adapter.events")
local hooks = import("emulators.mesen.hooks")
local memories = import("emulators.mesen.memories")
local hold = import("runtime.hold")
local timeline = import("runtime.timeline")
local workspace = import("runtime.workspace")

if memories.console_type ~= "Gba" or not emu.getState()["cart.rtc.lastUpdateTime"] then return false end

local PORT, CLOCK_PIN, SELECT_PIN, COMMAND_BITS = 0x080000C4, 1, 4, 8
local FRAME_SECONDS, DAY = 280896 / 0x1000000, 86400
---For the commands that read the time, how many bits they give.
local READS = { [0x65] = 56, [0x67] = 24 }
local SETS = { [0x60] = true, [0x61] = true, [0x64] = true, [0x66] = true }

---@param state table
---@param seconds integer since the chip last noted the time
---@return integer bits year, month, day, weekday, hour, minute and second, in BCD
local function time_after(state, seconds)
  local function field(name, mask)
    local bcd = state["cart.rtc." .. name] & (mask or 0xFF)
    return (bcd >> 4) * 10 + (bcd & 15)
  end
  local hour = field("hour", 0x3F)
  if hour < 12 and state["cart.rtc.hour"] & 0x80 ~= 0 then hour = hour + 12 end
  -- Days from 1970, with the year starting in March. `os.time` would bring the time zone in.
  local year, month = 2000 + field("year") - (field("month") < 3 and 1 or 0), (field("month") + 9) % 12
  local day = year * 365 + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + field("day") - 719469
  local time = day * DAY + hour * 3600 + field("minute") * 60 + field("second") + seconds
  local date, bits = os.date("!*t", time), 0
  for index, value in ipairs({ date.year % 100, date.month, date.day, (field("doW") + time // DAY - day) % 7,
    date.hour % (state["cart.rtc.status"] & 0x40 ~= 0 and 24 or 12), date.min, date.sec }) do
    bits = bits | (value // 10 * 16 + value % 10) << 8 * (index - 1)
  end
  return date.hour >= 12 and bits | 0x80 << 32 or bits
end

---@param ending boolean the game is letting go of the chip
local function look(ending)
  local state, epoch = emu.getState(), workspace.epoch
  local command, noted = state["cart.rtc.command"], state["cart.rtc.lastUpdateTime"]
  if ending and SETS[command] then
    workspace.epoch = { time = noted, frame = timeline.frame() }
  elseif READS[command] == state["cart.rtc.dataOutSize"] then
    local bits = time_after(state, epoch.time + math.floor((timeline.frame() - epoch.frame) * FRAME_SECONDS) - noted)
    emu.setState({ ["cart.rtc.dataOut"] = bits >> 56 - READS[command] })
  end
end

---How many bits of this exchange have passed. A load may land in the middle of one, and it is then unknown.
---@type integer?
local bits
local pins, edits = 0, nil

-- Reading the state takes as long as a few hundred instructions, so it is done twice in an exchange.
local function before_write(_, value)
  if edits ~= timeline.edits then bits, edits = nil, timeline.edits end
  local selected = value & SELECT_PIN ~= 0
  if hold.held and workspace.epoch and (not bits or bits == COMMAND_BITS or not selected and bits > 0) then
    look(not selected)
  end
  bits = not selected and 0 or bits and bits + (pins & SELECT_PIN ~= 0 and value & ~pins & CLOCK_PIN or 0)
  pins = value
end

hooks.install({ kind = emu.callbackType.write, first = PORT, last = PORT, cpu = memories.CPU, memory = memories.BUS,
  fn = events.guarded(before_write) })

return true
