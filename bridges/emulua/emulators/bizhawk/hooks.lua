-- BizHawk's memory hooks, and keeping them through a reboot.

local import = ...
local events = import("adapter.events")
local host = import("base.host")
local bridge = import("core.bridge")
local adapter = import("emulators.bizhawk.adapter")
local core = import("emulators.bizhawk.core")
local cpu = import("emulators.bizhawk.cpu")
local safety = import("emulators.bizhawk.safety")

local NO_HOOK = "00000000-0000-0000-0000-000000000000"

---Each registers one native hook and gives its id. A reboot silently drops them, so they are kept.
---@type table<fun(): string, string>
local hooks = {}

---@param register fun(): string
---@return function undo
local function install(register)
  hooks[register] = register()
  if hooks[register] == NO_HOOK then
    hooks[register] = nil
    error(core.cannot("such memory callback, or no such scope"), 0)
  end
  return function()
    local id = hooks[register]
    hooks[register] = nil
    if id then adapter.invoke(event.unregisterbyid, id) end
  end
end

---@param change function reboots the core, or loads another game
---@return any
local function rebooting(change, ...)
  for _, id in pairs(hooks) do event.unregisterbyid(id) end
  local result = change(...)
  core.reboots = core.reboots + 1
  for register in pairs(emu.getsystemid() ~= "NULL" and hooks or {}) do hooks[register] = register() end
  return result
end

function adapter.reset()
  safety.before_reboot()
  rebooting(client.reboot_core)
end

---Gambatte calls a hook that has no address twice: with the bus address, and then with an offset into the
---memory behind it. Both come in the same cycle.
---@param hook fun(address: integer)
---@return fun(address: integer)
local function once_an_instruction(hook)
  local seen = cpu.hooked_pc and emu.totalexecutedcycles()
  return function(address)
    local now = emu.totalexecutedcycles()
    if now == seen then return end
    seen = now
    hook(address)
  end
end

function adapter.watch(kind, target, fn)
  local arm, mask, wanted = core.system == "GBA", host.game().console.address_mask or -1, {}
  local watcher = events.guarded(fn)
  local function on_access(used, value)
    cpu.hooked_pc = kind == "exec" and (arm and cpu.arm_pc(1) or used & mask) or nil
    -- Cores that do not tell the value say 0.
    local halt = (kind ~= "exec" or not target or wanted[cpu.hooked_pc])
      and watcher(cpu.hooked_pc or used & 0xFFFFFFFF, arm and cpu.arm_pc(2) or nil, nil, value ~= 0 and value or nil)
    if halt and kind == "exec" then bridge.halt() end
    cpu.hooked_pc = nil
  end
  if not target then
    local hook = core.has_rom_scope and once_an_instruction(on_access) or on_access
    return install(function() return event.on_bus_exec_any(hook) end)
  end
  if mask ~= -1 and kind ~= "exec" then
    -- The core compares bits of the address that the CPU ignores.
    return install(function()
      return event["on_bus_" .. kind](function(used, value)
        if (used - target.addresses[1]) % target.period < target.length then on_access(used, value) end
      end)
    end)
  end
  local hooked = {}
  for _, address in ipairs(target.addresses) do
    wanted[address] = true
    -- The GBA core's exec hook comes after an instruction, so it goes on the one before, in either width.
    local first, last, stride = 0, kind == "exec" and 0 or target.length - 1, 1
    if arm and kind == "exec" then first, last, stride = -4, -2, 2 end
    for at = first, last, stride do hooked[#hooked + 1] = address + at end
  end
  local undo = {}
  for index, at in ipairs(hooked) do
    undo[index] = install(function() return event["on_bus_" .. kind](on_access, at) end)
  end
  return function()
    for _, one in ipairs(undo) do one() end
  end, arm
end

return { install = install, rebooting = rebooting }
