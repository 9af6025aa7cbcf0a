-- Finds an instruction's callers, from the machine as it stands, and so in the same way on every emulator.
--
-- A walk to the routine's return says where its return address lies, whatever else is on the stack. That address
-- counts only if a call comes before it. Its bank is the one in which that call leads to the routine. Where the walk
-- gets lost, the stack is searched, and a call that cannot be shown to lead here is a guess.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local text = import("base.text")
local areas = import("machine.areas")
local Walker = import("machine.flow.walker")
local raw = import("machine.raw")
local tasks = import("runtime.tasks")

interrupts.allow()

---@class Unwinder
---@field walker Walker
---@field cpu Cpu
---@field private banked? table<string, integer>
local Unwinder = {}
Unwinder.__index = Unwinder

-- A recursion shows so many frames, of which the last stands for the rest.
local MOST_FRAMES, DEEPEST, REPEATS = 64, 1000, 3
-- How many return addresses' worth of stack is searched, and within how many a mere guess counts; twice as many
-- where routines keep their variables there.
local SEARCHED, GUESSED = 48, 12
-- How well a call fits.
local ELSEWHERE, PERHAPS, LEADS_HERE = 1, 2, 3

---@return Unwinder
function Unwinder.new()
  local walker = Walker.new()
  return setmetatable({ walker = walker, cpu = walker.cpu }, Unwinder)
end

---@param address integer
---@param length integer
---@return string fewer bytes where the memory ends
function Unwinder:bytes(address, length)
  local region, offset = self.walker:behind(address)
  return region and raw.read(region, offset, math.min(length, region.size - offset)) or ""
end

---@param sp integer
---@param length integer
---@return string
function Unwinder:stack(sp, length)
  local top, most = sp, nil
  if self.cpu.top_of_stack then top, most = self.cpu.top_of_stack(sp) end
  return (most or 1) > 0 and self:bytes(top, math.min(length, most or length)) or ""
end

---@param bytes string
---@param size integer
---@param at? integer
---@return integer?
local function number_in(bytes, size, at)
  return #bytes >= (at or 1) + size - 1 and string.unpack("<I" .. size, bytes, at) or nil
end

---@private
---@param name string
---@return integer?
function Unwinder:banked_register(name)
  local read = host.adapter.banked_registers
  self.banked = self.banked or read and tasks.on_host(read) or {}
  return self.banked[name]
end

---The same instruction in each bank that could be there, the present one first.
---@private
---@param frame Frame
---@return Frame[]
function Unwinder:in_each_bank(frame)
  local region, shown, area = self.walker:behind(frame.pc)
  local list, size = { frame }, area and area.bank and region.is_rom and areas.piece(area)
  if not size then return list end
  for offset = frame.pc % size + (area.lowest or 0) * area.bank, region.size - 1, size do
    list[#list + 1] = offset ~= shown and { pc = frame.pc, mode = frame.mode, region = region, offset = offset } or nil
  end
  return list
end

---@private
---@param callee? Frame
---@param inner Frame
---@param call? Frame
---@return integer
function Unwinder:fit(callee, inner, call)
  if not callee then return PERHAPS end
  local walk = self.walker:walk(callee, true, inner, call)
  return walk.seen[Walker.key(inner)] and LEADS_HERE or walk.lost and PERHAPS or ELSEWHERE
end

---The call that would return to an address.
---@private
---@param resumes integer
---@param mode? string
---@param link integer
---@param inner Frame
---@param thorough boolean look in other banks, and allow for an address that was pushed before a jump
---@return Frame? call
---@return integer fit
function Unwinder:call_before(resumes, mode, link, inner, thorough)
  local walker, unit, best, best_fit = self.walker, self.walker:unit(mode), nil, 0
  for size = resumes % unit == 0 and self.cpu.longest or 0, 1, -unit do
    local shown = walker:frame(resumes - size, mode)
    for _, call in ipairs(thorough and self:in_each_bank(shown) or { shown }) do
      local step = call.region and (call.region.is_rom or call.region.is_work) and walker:decode(call) or {}
      local by_jump = thorough and step.kind == "jump" and not step.target and not self.cpu.link_register
      if step.size == size and (step.kind == "call" and step.link == link or by_jump) then
        local same_window = step.target and walker:frame(step.target, mode, call).offset
          == (call.offset or 0) + step.target - call.pc
        call.callee = step.target and walker:frame(step.target, mode, same_window and call or inner)
        local fit = (by_jump or step.filler) and ELSEWHERE or self:fit(call.callee, inner, call)
        if fit > best_fit then
          best, best_fit, call.resumes, call.entry = call, fit, resumes, fit == LEADS_HERE and call.callee or nil
        elseif best and fit == best_fit and call.pc == best.pc then
          best.guess = true
        end
      end
    end
  end
  return best, best_fit
end

---@private
---@param value integer
---@param link integer
---@param inner Frame
---@param mode? string
---@return integer resumes
---@return string? mode
function Unwinder:returned(value, link, inner, mode)
  if not self.cpu.returned then return value, mode end
  local resumes, own = self.cpu.returned(value, link, inner.pc)
  return resumes, own or mode
end

---The registers after a return, as far as they are known.
---@private
---@param frame Frame
---@param exit Exit
---@return table<string, integer>
function Unwinder:after(frame, exit)
  local known, registers, other = frame.registers, {}, frame.stack == "irq" and "_user" or "_irq"
  for name, value in pairs(known) do registers[name] = exit.values[name] == nil and value or nil end
  for name, sum in pairs(exit.values) do
    local hidden = sum and sum.register:match("^other_(.*)")
    local value = sum and (hidden and self:banked_register(hidden .. other) or known[sum.register])
    value = value and value + sum.offset
    registers[name] = value and sum.loaded and number_in(self:bytes(value, 4), 4) or sum and not sum.loaded and value
      or nil
  end
  return registers
end

---@private
---@param inner Frame
---@return boolean
function Unwinder:is_handler(inner)
  for _, vector in ipairs(self.cpu.vectors or {}) do
    if self:fit(self.walker:frame(vector, inner.mode), inner) == LEADS_HERE then return true end
  end
  return false
end

---@private
---@param frame Frame
---@param exit Exit
---@return Frame? caller
---@return integer fit
function Unwinder:through(frame, exit)
  local cpu, step, registers = self.cpu, exit.step, self:after(frame, exit)
  local sp, value, stack, from = registers.sp, registers.pc, "", exit.values.pc
  local slot = from and from.loaded and frame.registers[from.register] and frame.registers[from.register] + from.offset
  if not sp then return nil, 0 end
  if not step.moves then
    -- With less on the stack than before, this is no return but a jump to what has been pushed.
    stack = sp >= frame.registers.sp and self:stack(sp, 4) or ""
    value, registers.sp, slot = number_in(stack, step.link), sp + step.link, sp
  end
  if not value then return nil, 0 end
  local resumes, mode = self:returned(value, step.link, frame, exit.mode)
  local caller, fit = nil, 0
  if not step.interrupt or cpu.vectors then caller, fit = self:call_before(resumes, mode, step.link, frame, true) end
  -- A one-byte call's target lies just before the vectors, and may seem to lead into them.
  if (fit < LEADS_HERE or resumes - caller.pc == 1) and (step.interrupt or self:is_handler(frame)) then
    local pc, size, own = cpu.interrupted(stack .. "\0\0", frame.registers)
    caller, fit, registers.sp = self.walker:frame(pc, own or mode), PERHAPS, sp + size
    caller.interrupt, caller.resumes = true, pc
    if not caller.region then return nil, 0 end
  end
  local own_stack = exit.switched and (frame.stack == "irq" and "user" or "irq") or frame.stack
  registers.pc, registers.lr = nil, nil
  if not caller and own_stack == "irq" then
    caller = self:leave_firmware({ pc = resumes, registers = registers, stack = own_stack })
    return caller or nil, PERHAPS
  end
  if caller then
    caller.registers, caller.stack, caller.slot, caller.link = registers, own_stack, slot or nil, step.link
  end
  return caller, fit
end

---@private
---@param frame Frame
---@return Frame|false|nil
function Unwinder:leave_firmware(frame)
  local walker = self.walker
  local caller = self.cpu.leave_firmware and not frame.region and self.cpu.leave_firmware(frame, {
    word = function(address, size) return number_in(self:bytes(address, size), size) end,
    decode = function(address, mode) return (walker:decode(walker:frame(address, mode))) end,
    banked = function(name) return self:banked_register(name) end,
  }) or nil
  if caller then
    caller.region, caller.offset = walker:behind(caller.pc)
    caller.mode = caller.mode or self.cpu.guess_mode(caller.pc, self:bytes(caller.pc, 32))
  end
  return caller
end

---What a frame may really be: the stack does not tell an outer frame's mode, nor an interrupted one's bank.
---@private
---@param frame Frame
---@return Frame[]
function Unwinder:variants(frame)
  local modes, list = { frame.mode }, {}
  if frame.resumes and (frame.interrupt or not self.cpu.link_register) then
    for _, mode in ipairs(text.sorted_keys(self.cpu.modes)) do
      modes[#modes + 1] = mode ~= frame.mode and mode or nil
    end
  end
  for _, bank in ipairs(frame.interrupt and self:in_each_bank(frame) or { frame }) do
    for _, mode in ipairs(modes) do
      list[#list + 1] = frame.pc % self.walker:unit(mode) == 0 and { pc = frame.pc, mode = mode,
        region = bank.region, offset = bank.offset, registers = frame.registers, stack = frame.stack } or nil
    end
  end
  return list
end

---@private
---@param frame Frame it learns its true bank and mode
---@return Frame? caller
---@return boolean? endless the code never returns
function Unwinder:by_walk(frame)
  local variants, best, best_fit = self:variants(frame), nil, 0
  for index, variant in ipairs(variants) do
    local walk = self.walker:walk(variant, false)
    if index == 1 and not (walk.exits[1] or walk.lost) then return nil, true end
    for _, exit in ipairs(walk.exits) do
      local caller, fit = self:through(variant, exit)
      -- Another bank must prove itself, and of two returns the one that takes less from the stack is ours.
      fit = caller and (variant.offset == frame.offset or fit == LEADS_HERE) and fit or 0
      if fit > best_fit or fit == best_fit and best and caller and variant == best[2]
        and (caller.registers.sp or 0) < (best[1].registers.sp or 0) then
        best, best_fit = { caller, variant }, fit
      end
    end
    if best_fit >= PERHAPS then break end
  end
  if not best then
    frame.guess = frame.guess or frame.interrupt and #self:in_each_bank(frame) > 1 or nil
    return nil
  end
  frame.mode, frame.offset = best[2].mode, best[2].offset
  return best[1]
end

---@private
---@param frame Frame
---@param least integer the worst fit that will do
---@return Frame?
function Unwinder:by_search(frame, least)
  local cpu, sp = self.cpu, frame.registers.sp
  local stride, width = cpu.aligns or 1, cpu.links[1]
  local linked = frame.registers[cpu.link_register]
  local stack, fallback = (linked and string.pack("<I4", linked) or "") .. self:stack(sp, SEARCHED * width), nil
  for at = 1, #stack, stride do
    local near = least < LEADS_HERE and at <= GUESSED * width * (cpu.link_register and 2 or 1)
    for _, link in ipairs(cpu.links) do
      local value, caller, fit = number_in(stack, link, at), nil, 0
      if value then
        local resumes, mode = self:returned(value, link, frame, frame.mode)
        caller, fit = self:call_before(resumes, mode, link, frame, near)
      end
      -- A call from which the code goes on to here is the routine's own, and is over.
      if caller and (fit == LEADS_HERE or near and fit >= least and self:fit(caller, frame) < LEADS_HERE) then
        caller.registers = { e = frame.registers.e }
        for name, known in pairs(linked and at == 1 and frame.registers or {}) do caller.registers[name] = known end
        caller.registers.sp, caller.registers.lr = sp + at - 1 + link - (linked and width or 0), nil
        caller.stack, caller.guess = frame.stack, caller.guess or fit < LEADS_HERE or nil
        caller.slot, caller.link = not (linked and at == 1) and caller.registers.sp - link or nil, link
        caller.adrift = frame.adrift and not caller.slot
        if fit > ELSEWHERE then return caller end
        fallback = fallback or caller
      end
    end
  end
  return fallback
end

---@private
---@param frame Frame
---@return Frame?
function Unwinder:caller(frame)
  local caller, endless = self:leave_firmware(frame), nil
  if caller ~= nil or not frame.registers.sp then return caller or nil end
  if not frame.adrift then caller, endless = self:by_walk(frame) end
  if caller then return caller end
  local step = self.walker:decode(frame)
  local crashed = step and step.kind == "illegal" or not (step or frame.resumes)
  return self:by_search(frame, endless and LEADS_HERE or crashed and ELSEWHERE or PERHAPS)
end

---@param pc integer
---@param registers table<string, integer>
---@param most? integer so many, and none beyond an interrupt
---@return Frame[] callers innermost first; the instruction itself is at 0
function Unwinder:frames(pc, registers, most)
  local cpu = self.cpu
  self.walker:look_again()
  self.banked = nil
  local frame = self.walker:frame(pc, cpu.mode and cpu.mode(registers) or next(cpu.modes))
  frame.registers, frame.stack = registers, cpu.stack_of and cpu.stack_of(registers)
  frame = frame.stack == "undefined" and self:leave_firmware(frame) or frame -- The BIOS only goes back to it.
  local frames, reached = { [0] = frame }, {}
  for _ = 1, cpu.decode and DEEPEST or 0 do
    if #frames >= (most or MOST_FRAMES) or most and frame.interrupt then break end
    reached[frame.stack or ""] = frame.registers.sp
    local caller = self:caller(frame)
    -- No caller lies deeper in a stack than what it has called.
    if not caller or (caller.registers.sp or math.huge) < (reached[caller.stack or ""] or 0) then break end
    caller.guess = caller.guess or frame.guess
    local last, earlier = frames[#frames], frames[#frames - REPEATS + 1]
    if #frames >= REPEATS and not most and earlier.pc == last.pc and Walker.key(last) == Walker.key(caller) then
      last.count = (last.count or 1) + 1
    else
      frames[#frames + 1] = caller
    end
    frame = caller
  end
  return frames
end

return Unwinder
