-- Tells when a routine is over.

local import = ...
local host = import("base.host")
local code = import("machine.code")

local returns = {}

---Some routines take their return address from the stack and go on elsewhere, past a table or through one. So where
---calls push, the stack decides.
---@param resumes? integer where it should return to
---@param sp? integer the stack pointer then
---@param stack? string the one that is in use then, if the CPU has several
---@return fun(pc: integer): boolean? over to be asked before each instruction; with a link register, at `resumes`
function returns.watcher(resumes, sp, stack)
  local cpu, steps, called, leaving = code.cpu(), {}, {}, false
  local mode = next(cpu.modes)
  return function(pc)
    local may_be_over = pc == resumes or leaving and not called[pc]
    local registers = may_be_over and host.adapter.registers()
    if registers and registers.sp >= (sp or 0) and (not stack or cpu.stack_of(registers) == stack) then return true end
    if cpu.link_register then return false end
    local bytes = code.bytes_at(pc)
    local step = steps[bytes:byte()] or cpu.decode(bytes, pc, mode)
    steps[bytes:byte()], leaving = step, step.kind == "return" or step.kind == "jump" and not step.target
    if step.kind == "call" then called[pc + step.size] = true end
  end
end

return returns
