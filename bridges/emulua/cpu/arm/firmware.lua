-- The ways out of the GBA's BIOS. Emulators show its code only at times, and some have their own, so it is never read.

local firmware = { END = 0x4000 }

local IRQ_VECTOR, SAVED_LINK, NO_INTERRUPTS = 0x18, 20, 0x80
-- Where the BIOS has the stacks of interrupts and of undefined instructions.
local USER_TOP, IRQ_TOP, SVC_TOP, UNDEFINED_TOP = 0x03007F00, 0x03007FA0, 0x03007FE0, 0x03007FF0
local STACKS = { [0x10] = "user", [0x1F] = "user", [0x12] = "irq", [0x13] = "svc", [0x1B] = "undefined" }

---@param registers table<string, integer>
---@return string?
function firmware.stack_of(registers)
  local cpsr, sp = registers.cpsr or 0, registers.sp or 0
  if cpsr & 0x1F ~= 0 then return STACKS[cpsr & 0x1F] end
  -- Mesen does not tell the mode.
  if cpsr & NO_INTERRUPTS == 0 or sp <= USER_TOP or sp > UNDEFINED_TOP then return "user" end
  return sp <= IRQ_TOP and "irq" or sp < SVC_TOP and "svc" or "undefined"
end

---@param link? integer
---@param tools FrameTools
---@param wanted fun(step: Step): boolean?
---@return Frame? the instruction before that address, if it is of the wanted kind
local function before(link, tools, wanted)
  for index, mode in ipairs(link and link >= firmware.END and link % 2 == 0 and { "thumb", "arm" } or {}) do
    local step = link % (2 * index) == 0 and tools.decode(link - 2 * index, mode)
    if step and wanted(step) then return { pc = link - step.size, resumes = link, mode = mode } end
  end
end

---@param frame Frame
---@param tools FrameTools
---@return Frame|false|nil
function firmware.leave(frame, tools)
  if frame.pc >= firmware.END then return nil end
  local own, stack = frame.registers, frame.stack
  local caller
  ---@param name string
  ---@param of string
  local function banked(name, of) return stack == of and own[name] or tools.banked(name .. "_" .. of) end
  if stack == "irq" then
    local pushed = frame.pc ~= IRQ_VECTOR and (own.lr or 0) < firmware.END
    local link = pushed and tools.word(own.sp + SAVED_LINK, 4) or own.lr
    caller = link and { pc = link - 4, resumes = link - 4, interrupt = true } or false
  elseif stack == "undefined" then
    local function illegal(step) return step.kind == "illegal" end
    local saved = tools.word(UNDEFINED_TOP - 4, 4) or 0
    caller = before(own.lr, tools, illegal) or before(saved, tools, illegal)
    for _, link in ipairs({ own.lr or 0, saved }) do -- After a wild jump, there is no instruction to read.
      caller = caller or link >= firmware.END and not tools.word(link, 1) and { pc = link - 4 & ~1 } or nil
    end
  else
    caller = before(banked("lr", "svc"), tools, function(step) return step.traps end)
    if caller then caller.adrift = true end -- The BIOS has put an unknown amount on the stack.
  end
  if not caller then return caller end
  -- A handler that has gone on in the game's own mode has moved its registers since.
  caller.registers = own.other_sp and { sp = own.other_sp, lr = own.other_lr }
    or { sp = banked("sp", "user"), lr = banked("lr", "user") }
  caller.stack = "user"
  return caller
end

return firmware
