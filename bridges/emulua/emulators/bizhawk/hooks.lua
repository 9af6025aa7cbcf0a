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

---The GBA core reports a wide access once for each of its bytes that has a hook.
---@param hook fun(address: integer, value: integer)
---@return fun(address: integer, value: integer)
local function once_an_access(hook)
  local seen, seen_at
  return function(address, value)
    local now = emu.totalexecutedcycles()
    if address == seen and now == seen_at then return end
    seen, seen_at = address, now
    hook(address, value)
  end
end

-- Each address takes a hook of its own, unless one hook hears of them all.
local FEW_HOOKS, MOST_GBA_HOOKS = 64, 4096

---The GBA core's exec hook comes after an instruction.
---@param pc integer of the one that is running
---@param fn Watcher
local function after_instruction(pc, fn)
  local undo
  undo = install(function()
    return event.on_bus_exec(events.guarded(function()
      undo()
      cpu.hooked_pc = cpu.arm_pc(1)
      if fn(cpu.hooked_pc) then bridge.halt() end
      cpu.hooked_pc = nil
    end), pc)
  end)
end

function adapter.watch(kind, target, fn)
  local arm, mask, wanted = core.system == "GBA", host.game().console.address_mask or -1, {}
  local watcher = events.guarded(fn)
  local function on_access(used, value)
    cpu.hooked_pc = kind == "exec" and (arm and cpu.arm_pc(1) or used & mask) or nil
    -- Cores that do not tell the value say 0.
    local halt = (kind ~= "exec" or not target or wanted[cpu.hooked_pc])
      and watcher(cpu.hooked_pc or used & 0xFFFFFFFF, arm and cpu.arm_pc(2) or nil, nil, value ~= 0 and value or nil)
    if halt and kind == "exec" then bridge.halt() elseif halt then after_instruction(cpu.arm_pc(2), halt) end
    cpu.hooked_pc = nil
  end
  if not target then
    local hook = core.has_rom_scope and once_an_instruction(on_access) or on_access
    return install(function() return event.on_bus_exec_any(hook) end)
  end
  local count = kind == "exec" and 0 or #target.addresses * target.length
  -- Some cores compare bits of the address that the CPU ignores.
  if mask ~= -1 and count > 0 or not arm and count > FEW_HOOKS and target.length > 4 then
    return install(function()
      return event["on_bus_" .. kind](function(used, value)
        if (used - target.addresses[1]) % target.period < target.length then on_access(used, value) end
      end, nil, "emulua", core.has_rom_scope and "System Bus" or nil)
    end)
  elseif arm and count > MOST_GBA_HOOKS then
    error(("BizHawk's GBA core can watch at most %d bytes there; mGBA itself and Mesen can watch more")
      :format(MOST_GBA_HOOKS // #target.addresses), 0)
  end
  local hooked = {}
  for _, address in ipairs(target.addresses) do
    wanted[address] = true
    -- The GBA core's exec hook comes after an instruction, so it goes on the one before, in either width.
    local first, last, stride = 0, kind == "exec" and 0 or target.length - 1, 1
    if arm and kind == "exec" then first, last, stride = -4, -2, 2 end
    for at = first, last, stride do hooked[#hooked + 1] = address + at end
  end
  local undo, hook = {}, arm and kind ~= "exec" and once_an_access(on_access) or on_access
  for index, at in ipairs(hooked) do
    undo[index] = install(function() return event["on_bus_" .. kind](hook, at) end)
  end
  -- It calls exec hooks only in a frame that began with one.
  undo[#undo + 1] = arm and target.stops and install(function() return event.on_bus_exec(function() end, 1) end) or nil
  return function()
    for _, one in ipairs(undo) do one() end
  end, arm
end

return { install = install, rebooting = rebooting }
