-- How much matching C may do where no hook can reach it. A step is one test of one byte, about 5 ns.

local import = ...
local tasks = import("runtime.tasks")

local budget = {
  call = 3e7, -- for one call, and between two looks at the limits
  trifle = 1e5, -- not worth counting: the hook fires within a few hundred calls anyway
  per_byte = 16, -- a plain linear pass, which is allowed at any length
  pattern_bytes = 1000, -- a longer pattern is not analysed, and the bridge itself has none
}

local spent = 0

---Count work that C does, and have the hook look at the limits when it adds up.
---@param steps number
function budget.spend(steps)
  spent = spent + steps
  if spent > budget.call then
    spent = steps
    tasks.check_soon()
  end
end

---For long loops in the files that the hook does not interrupt.
function budget.obey_stop()
  local task = tasks.current
  if task and task.stop and not task.atomic then error(task.stop, 0) end
end

return budget
