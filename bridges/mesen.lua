-- emulua's bridge for Mesen 2.1 and MesenCE 2.2. Open it in Debug > Script Window.

if not io then
  emu.log('emulua needs one permission. In this window, open Script > Settings > Restrictions, tick')
  emu.log('"Allow access to I/O and OS functions", and run the script again.')
  return
end

-- Mesen puts the script's folder last on `package.path`, unless it has an apostrophe. On Windows,
-- `io` cannot open an accented path as Mesen spells it, but can as the environment does.
local import
for _, folder in ipairs({ (package.path:match("([^;]*)%?%.lua$") or ".") .. "/",
  debug.getinfo(1, "S").source:match("^@(.*[/\\])") or "",
  (os.getenv("EMULUA_HOME") or (os.getenv("USERPROFILE") or os.getenv("HOME") or "") .. "/.emulua") .. "/bridges/" }) do
  local boot = not import and loadfile(folder .. "emulua/boot.lua")
  import = import or boot and boot(folder)
end
if not import then return emu.log("emulua: open the mesen.lua that `emulua setup` names") end

local breath = import("adapter.breath")
local events = import("adapter.events")
local guards = import("adapter.guards")
local files = import("base.files")
local host = import("base.host")
local text = import("base.text")
local consoles = import("consoles.index")
local bridge = import("core.bridge")
local presence = import("link.presence")
local transport = import("link.transport")
local whole_machine = import("machine.state")
local writes = import("machine.writes")
local tracked = import("runtime.callbacks")
local hold = import("runtime.hold")
local tasks = import("runtime.tasks")
local environment = import("sandbox.environment")
local sandbox = import("sandbox.policy")

local memType, eventType, callbackType = emu.memType, emu.eventType, emu.callbackType
local NO_SIDE_EFFECTS = 0x100

---@type Adapter
local adapter = {
  kind = "mesen",
  name = "Mesen",
  version = emu.getCpuState and "2.2" or "2.1",
  frame_event = "endFrame",
  stands_still = true,
  states_need = "instruction",
  hooks_match_start = true,
  window_spins = true,
  sockets = import("link.luasocket") or nil,
  hints = {
    { "field 'cpu'", 'Mesen 2\'s emu.getState() is flat: write state["cpu.pc"], or use mcp.registers()' },
    { "field 'ppu'", 'Mesen 2\'s emu.getState() is flat: write state["ppu.scanline"]' },
    { "field 'memCallbackType'", "that is Mesen 1's name; use emu.callbackType.read, .write or .exec" },
    { "exec.-callback.*Savestate", "mcp.save_state and mcp.load_state work from any snippet" },
    { "too %a+ parameters.*\n.*emu:", "Mesen's functions take a dot, as in emu.read(address, memType)" },
  },
}

function adapter.log(lines)
  for _, line in ipairs(lines) do emu.log(line) end
end

-- Mesen's time-out counts only the main thread's instructions, so anything long runs in a coroutine.
-- On 2.1, an error that is not a string crashes the emulator if it gets out.
---@param fn function
---@return any
local function aside(fn, ...)
  return coroutine.wrap(events.guarded(fn))(...)
end

-- The machine -----------------------------------------------------------------------------------------

-- Where Mesen's names for a console and its CPU are not the usual ones.
local SYSTEMS, CPUS = { Gameboy = "GB", PcEngine = "PCE" }, { PcEngine = "pce" }

-- Mesen starts the script anew for each game, so all of this is fixed.
local console_type = emu.getState().consoleType
local cpu_name = CPUS[console_type] or console_type:lower()
local CPU, BUS = emu.cpuType[cpu_name], memType[cpu_name .. "Memory"]
local BUS_SIZE = emu.getMemorySize(BUS)

---The memory types that this game has, by name and by number.
local sizes, type_names = {}, {}
for name, number in pairs(memType) do
  local size = emu.getMemorySize(number & ~NO_SIDE_EFFECTS)
  if size > 0 then sizes[name], type_names[number] = size, name end
end

function adapter.game_id()
  return true
end

-- The Super FX games whose header says that a battery keeps the chip's RAM.
local SNES_TYPE, SUPER_FX_BATTERY = 0xFFD6, { [0x15] = true, [0x1A] = true }

---@param type_name string
---@return boolean
local function is_battery(type_name)
  if type_name == "gsuWorkRam" then return SUPER_FX_BATTERY[emu.read(SNES_TYPE, memType.snesDebug)] == true end
  -- A Super Game Boy's cartridge is the Game Boy's.
  if type_name == "gbCartRam" then
    return consoles.find("GB").has_battery(function(at) return emu.read(at, memType.gbPrgRom) end)
  end
  return (type_name:find("SaveRam$") or type_name:find("CartRam$") or type_name:find("Eeprom$")
    or type_name == "bsxMemoryPack") and true
end

-- What `emu.getState` has for a flash chip, a serial EEPROM, a disk drive, and a Turbo File.
local HIDDEN_SAVES = { "^mapper%.flash", "^mapper%.%a+Eeprom", "^mapper%.diskNumber", "%.lastWrite$" }

---@param path string
---@return boolean
local function saves_out_of_sight(path)
  if console_type ~= "Nes" then return false end
  for key in pairs(emu.getState()) do
    for _, pattern in ipairs(HIDDEN_SAVES) do
      if key:find(pattern) then return true end
    end
  end
  -- A battery may keep the graphics RAM, or the mapper's own. Only the header tells, and a zip hides that.
  local header = files.read(path, 16) or ""
  if #header < 16 or not header:find("^NES\x1A") then return (sizes.nesChrRam or 0) > 0x2000 end
  return header:byte(7) & 2 ~= 0 and (not sizes.nesSaveRam or sizes.nesMapperRam ~= nil)
    or header:byte(8) & 0x0C == 8 and header:byte(12) >> 4 > 0
end

function adapter.game()
  local memories, info = {}, emu.getRomInfo()
  for name, size in pairs(sizes) do
    memories[name] = not name:find("Debug$") and { handle = memType[name:gsub("Memory$", "Debug")], size = size,
      is_rom = name:find("Rom$") ~= nil, battery = is_battery(name) } or nil
  end
  memories[cpu_name .. "Memory"] = nil
  local game_gear = console_type == "Sms" and sizes.smsPaletteRam == 0x40
  -- The launcher marks its copy of the ROM, so that Mesen does not take the person's save file for it.
  return { system = game_gear and "GG" or SYSTEMS[console_type] or console_type,
    rom = info.name:gsub(" %[emulua %w+%]", ""), rom_hash = info.fileSha1Hash, rom_path = info.path,
    bus = { handle = BUS | NO_SIDE_EFFECTS, size = BUS_SIZE,
      io_writes = console_type == "Nes" and "work" or "ignored" },
    memories = memories, hidden_save = saves_out_of_sight(info.path),
    lacks = {
      reset = console_type ~= "Nes" and console_type ~= "Snes" and "on this system Mesen resets by power cycle,"
        .. " which ends every script: make emu.reset() a snippet's last line (globals are lost), or use mGBA"
        .. " or BizHawk" or nil,
    } }
end

---@param handle integer
---@param offset integer
---@param length integer
---@return string
local function read_bulk(handle, offset, length)
  local read32, pack, unpack, parts, words = emu.read32, string.pack, table.unpack, {}, {}
  local stop = offset + length
  while stop - offset >= 4 do
    local count = math.min((stop - offset) // 4, 128)
    for index = 1, count do words[index] = read32(offset + index * 4 - 4, handle) end
    parts[#parts + 1], offset = pack("<" .. ("I4"):rep(count), unpack(words, 1, count)), offset + count * 4
  end
  for address = offset, stop - 1 do parts[#parts + 1] = string.char(emu.read(address, handle)) end
  return table.concat(parts)
end

function adapter.read(handle, offset, length)
  if length == 1 then return string.char(emu.read(offset, handle)) end
  return tasks.unhooked(read_bulk, handle, offset, length)
end

function adapter.write(handle, offset, data)
  if handle == BUS | NO_SIDE_EFFECTS then handle = BUS end -- Or a write to a register is dropped.
  for index = 1, #data do emu.write(offset + index - 1, data:byte(index), handle) end
end

local REGISTER_NAMES = { ps = "p", flags = "f", dbr = "db", emulationMode = "e", r13 = "sp", r14 = "lr" }
local CPSR_BITS = { negative = 31, zero = 30, carry = 29, overflow = 28, irqDisable = 7, fiqDisable = 6, thumb = 5 }

---@return table
local function cpu_state()
  if emu.getCpuState then return emu.getCpuState() end
  local state = {}
  for key, value in pairs(emu.getState()) do state[key:match("^cpu%.(.*)") or ""] = value end
  return state
end

function adapter.registers()
  local state, registers = cpu_state(), {}
  for key, value in pairs(state) do
    local name = REGISTER_NAMES[key] or key
    if name:find("^%l%w?%d?$") then registers[name] = value == true and 1 or value or 0 end
  end
  if state.ixh then registers.ix, registers.iy = state.ixh << 8 | state.ixl, state.iyh << 8 | state.iyl end
  if console_type == "Snes" then registers.pc, registers.k = state.k << 16 | state.pc, nil end
  if console_type == "Gba" then
    registers.pc, registers.r15, registers.cpsr = state["pipeline.execute.address"], nil, state["cpsr.mode"] or 0
    for flag, bit in pairs(CPSR_BITS) do
      registers.cpsr = registers.cpsr | (state["cpsr." .. flag] and 1 << bit or 0)
    end
  end
  return registers
end

-- Lua runs in the middle of an instruction, or with the next one fetched, so a new counter would tear it.
function adapter.set_register(name, value)
  for key, old in pairs(name ~= "pc" and cpu_state() or {}) do
    if (REGISTER_NAMES[key] or key) == name and type(old) == "number" then emu.setState({ ["cpu." .. key] = value }) end
  end
end

function adapter.locate(address)
  local place = emu.convertAddress(address)
  return place and place.memType, place and place.address
end

function adapter.bank(region)
  local state = emu.getState()
  if region ~= "sram" then return nil end
  -- An MBC1 heeds the number only in its second mode.
  return state["cart.mode"] == false and 0 or state["cart.ramBank"] or state["cart.flash.selectedBank"]
    and state["cart.flash.selectedBank"] // 0x10000
end

function adapter.wall_clock()
  return console_type == "Gba" and emu.getState()["cart.rtc.lastUpdateTime"] ~= nil
end

function adapter.code_log()
  return emu.getCdlData(host.game().regions.rom.handle)
end

function adapter.buttons(port)
  local names = {}
  for name, state in pairs(port <= 5 and emu.getInput(port - 1) or {}) do
    if type(state) == "boolean" then names[#names + 1] = name end
  end
  return names
end

---@type table<integer, table<string, boolean>>
local pressed = {}
local at_frame_end = false

-- The port goes third, whatever the reference says. Buttons left out stay the user's.
function adapter.set_buttons(port, down)
  local now = {}
  for name in pairs(pressed[port] or {}) do now[name] = false end
  for name in pairs(down) do now[name] = true end
  pressed[port] = next(down) and down or nil
  if at_frame_end then return end
  -- This frame's poll may be over, and the GBA has then copied the pad to its register.
  emu.setInput(now, 0, port - 1)
  if console_type ~= "Gba" then return end
  local pad, released = emu.getInput(0), 0
  for bit, name in ipairs({ "a", "b", "select", "start", "right", "left", "up", "down", "r", "l" }) do
    released = released | (pad[name] and 0 or 1 << bit - 1)
  end
  emu.setState({ ["controlManager.activeKeys"] = released })
end

local seen_bright, widths = false, {}

-- At the end of a frame, `takeScreenshot` still has the frame before, so the pixels are read instead.
-- When the handhelds' frame blending is on, those come blended with black.
function adapter.screenshot()
  if not at_frame_end then return emu.takeScreenshot() end
  return tasks.unhooked(function()
    local pixels, rows = emu.getScreenBuffer(), {}
    widths[#pixels] = widths[#pixels] or emu.getScreenSize().width -- Asking costs as much as the pixels do.
    if (console_type == "Gameboy" or console_type == "Gba") and not seen_bright then
      local all = 0
      for index = 1, #pixels do all = all | pixels[index] end
      seen_bright = all & 0x808080 ~= 0
      for index = 1, seen_bright and 0 or #pixels do
        pixels[index] = pixels[index] << 1 | pixels[index] >> 6 & 0x010101
      end
    end
    local width, height = widths[#pixels], #pixels // widths[#pixels]
    local layout = "<" .. ("I4"):rep(width)
    rows[1] = string.pack("<c2I4I4I4I4i4i4I2I2c24", "BM", 54 + #pixels * 4, 0, 54, 40, width, -height, 1, 32, "")
    for row = 1, height do rows[row + 1] = layout:pack(table.unpack(pixels, (row - 1) * width + 1, row * width)) end
    return table.concat(rows)
  end)
end

-- Mesen's leave to use states ends early if a second CPU runs meanwhile, as the SNES's does during a save.
---@param fn function
---@return function
local function if_allowed(fn)
  return function(...)
    local ok, result = pcall(fn, ...)
    if ok then return result end
    if not tostring(result):find("exec memory operation") then error(result, 0) end
  end
end

adapter.save_state = if_allowed(emu.createSavestate)
adapter.load_state = if_allowed(function(data) return emu.loadSavestate(data) end)
adapter.reset = emu.reset

-- This writes the battery files, and leaves the window for the launcher to end.
function adapter.quit()
  if not import("base.home").throwaway then emu.stop(0) end
end

-- Memory hooks ----------------------------------------------------------------------------------------
-- Mesen's list of hooks must not change while it is being walked, so a change to the kind that is
-- firing waits in `pending`.

---@class Hook
---@field kind integer
---@field first integer
---@field last integer
---@field cpu integer
---@field memory integer
---@field fn? function nil once removed
---@field id? integer Mesen's, once installed

---@type Hook[]
local pending = {}
---@type integer?
local firing

local function apply_pending()
  local waiting = {}
  for _, hook in ipairs(pending) do
    if hook.kind == firing then
      waiting[#waiting + 1] = hook
    elseif hook.fn and not hook.id then
      hook.id = emu.addMemoryCallback(function(address, value)
        if not hook.fn then return end
        local outer = firing
        firing = hook.kind
        local result = hook.fn(address, value)
        firing = outer
        return result
      end, hook.kind, hook.first, hook.last, hook.cpu, hook.memory)
    elseif hook.id and not hook.fn then
      emu.removeMemoryCallback(hook.id, hook.kind, hook.first, hook.last, hook.cpu, hook.memory)
      hook.id = nil
    end
  end
  pending = waiting
end

---@param hook Hook
---@return function undo
local function install(hook)
  local function change()
    pending[#pending + 1] = hook
    apply_pending()
  end
  change()
  return function()
    hook.fn = nil
    change()
  end
end

-- The bridge's own exec watchers share one hook on every instruction: it serves calls from inside that
-- hook, where no other could be added. Mesen logs each hook that it gets, so it stays for a while.
local IDLE_FRAMES = 30
---@type {target?: Target, fn?: Watcher}[]
local exec_watchers = {}
---@type function?, integer
local remove_catch_all, idle_frames = nil, 0

-- To pause, stop a script or quit, Mesen's window spins until the emulation thread reaches its next instruction.
-- A pause takes two instructions; the rest are for whatever follows it.
---@type Lungs
local LUNGS = { save = adapter.save_state, load = adapter.load_state, turns = 6 }
local BREATH_SECONDS, MOST_SLEEPING_FRAMES = 0.25, 2
local frames_asleep = 0

---Serve until the game should run on, or the window needs a breath.
---@param bridge_serve fun(patience: number): string
local function serve(bridge_serve)
  while bridge_serve(BREATH_SECONDS) == "hold" do
    if transport.others_were_busy(hold.holder and presence.spinning(hold.holder)) then
      whole_machine.keep_picture()
      adapter.watch("exec", nil, print)() -- For the hook on every instruction, which outlasts its watchers.
      breath.begin(LUNGS)
      frames_asleep = 0
      if not at_frame_end then return breath.go_on() end
      hold.end_stretch() -- There is no way back to the end of the frame, so a replay needs a new checkpoint.
      return
    end
  end
end

local function breathe_on()
  frames_asleep = 0
  if breath.go_on() then serve(bridge.halt) end
end

---@param address integer
---@param value integer
local function on_instruction(address, value)
  if breath.under_way() then return aside(breathe_on) end
  for index = 1, #pending do
    local hook = pending[index]
    if hook and hook.fn and hook.kind == callbackType.exec and hook.cpu == CPU then
      local place = hook.memory ~= BUS and emu.convertAddress(address) or { address = address, memType = BUS }
      if place.memType == hook.memory and place.address >= hook.first and place.address <= hook.last then
        hook.fn(address, value)
      end
    end
  end
  local list, halt = exec_watchers, false
  for index = 1, #list do
    local watcher = list[index]
    local target = watcher.target
    if watcher.fn and (not target or (address - target.addresses[1]) % target.period == 0) and watcher.fn(address) then
      halt = true
    end
  end
  if halt then aside(serve, bridge.halt) end
end

---@param kind string
---@param target Target
---@param fn Watcher
---@return function undo
local function watch_memory(kind, target, fn)
  local region, first = target.region, target.addresses[1]
  -- A hook on the physical memory fires for every mirror.
  local physical = region and (region.is_io and emu.convertAddress(first)
    or not region.is_io and { address = target.offset, memType = region.handle })
  local undo, hook = {}, events.guarded(function(used, value) fn(used, nil, nil, value) end)
  for index, start in ipairs(physical and { physical.address } or target.addresses) do
    undo[index] = install({ kind = callbackType[kind], first = start, last = start + target.length - 1, cpu = CPU,
      memory = physical and physical.memType or BUS, fn = function(used, value) coroutine.wrap(hook)(used, value) end })
  end
  return function()
    for _, one in ipairs(undo) do one() end
  end
end

function adapter.watch(kind, target, fn)
  if target and kind ~= "exec" then return watch_memory(kind, target, fn) end
  local watcher = { target = target, fn = fn }
  local list = { watcher }
  for _, other in ipairs(exec_watchers) do list[#list + 1] = other.fn and other or nil end
  exec_watchers, idle_frames = list, 0
  remove_catch_all = remove_catch_all or install({ kind = callbackType.exec, first = 0, last = BUS_SIZE - 1,
    cpu = CPU, memory = BUS, fn = on_instruction })
  return function() watcher.fn = nil end
end

local function tidy_hooks()
  if remove_catch_all then
    for _, watcher in ipairs(exec_watchers) do idle_frames = watcher.fn and 0 or idle_frames end
    idle_frames = idle_frames + 1
    if idle_frames > IDLE_FRAMES then
      remove_catch_all()
      remove_catch_all = nil
    end
  end
  if pending[1] then apply_pending() end
end

-- Events ----------------------------------------------------------------------------------------------

local listen = events.listener(function(event, handler)
  return emu.addEventCallback(function(cpu) coroutine.wrap(handler)(cpu) end, eventType[event])
end)

listen("endFrame", function(cpu)
  local breathing = breath.under_way()
  if breathing then
    frames_asleep = frames_asleep + 1
    if frames_asleep < MOST_SLEEPING_FRAMES then return end
    breath.give_up() -- A CPU that runs no instruction has changed nothing, and gives no leave to load a state.
  end
  at_frame_end = true
  tidy_hooks()
  if not breathing then bridge.frame(cpu) end
  serve(bridge.serve)
  at_frame_end = false
end)

listen("inputPolled", function(cpu)
  for port, down in pairs(pressed) do emu.setInput(down, 0, port - 1) end
  events.dispatch("inputPolled", cpu)
end)

listen("codeBreak", function(cpu)
  tracked.dispatch("codeBreak", cpu)
  bridge.doze("paused")
end)

listen("scriptEnded", function(cpu)
  tracked.dispatch("scriptEnded", cpu)
  bridge.stop()
end)

-- The API as snippets see it --------------------------------------------------------------------------

---@param number any
---@param what string
---@return integer
local function check_memory_type(number, what)
  if type_names[number] then return number end
  error(("%s needs a memory type that this game has, not %s; valid in emu.memType: %s")
    :format(what, tostring(number), table.concat(text.sorted_keys(sizes), ", ")), 0)
end

---@param enumeration table<string, integer>
---@param number any
---@param what string
---@return string
local function name_in(enumeration, number, what)
  for name, value in pairs(enumeration) do
    if value == number then return name end
  end
  error(("%s is not one of emu.%s: %s"):format(tostring(number), what,
    table.concat(text.sorted_keys(enumeration), ", ")), 0)
end

---The fifth argument is the CPU, but models have learned to put the memory type there.
---@param rest table the arguments after the addresses, without the label
---@return integer cpu
---@return integer memory
local function cpu_and_memory(rest)
  local cpu, memory = rest[1] or CPU, rest[2]
  if rest.n == 0 or rest.n == 1 and rest[1] == CPU then return CPU, BUS end
  if rest.n == 1 then cpu, memory = nil, rest[1] end
  memory = check_memory_type(memory, "emu.addMemoryCallback") & ~NO_SIDE_EFFECTS
  cpu = cpu or emu.cpuType[type_names[memory]:match("^%l+%d?")] or CPU
  return emu.cpuType[name_in(emu.cpuType, cpu, "cpuType")], memory
end

---@param fn function
---@param kind integer
---@param first integer
---@return integer id
local function add_memory_callback(fn, kind, first, ...)
  local arguments, label = events.split_label(...)
  local last = arguments.n > 0 and arguments[1] or first
  local cpu, memory = cpu_and_memory(table.pack(table.unpack(arguments, 2, arguments.n)))
  first, last = math.tointeger(first), math.tointeger(last)
  if not (first and last and first >= 0 and last >= first and last < 1 << 31) then
    error("emu.addMemoryCallback needs a start address, and an end address that is not below it", 0)
  end
  local function attach(callback)
    local function fire(address, value)
      local results = table.pack(events.fire(callback, address, value))
      if pending[1] then apply_pending() end
      return results[results.n] -- Mesen looks at the last one.
    end
    return install({ kind = kind, first = first, last = last, cpu = cpu, memory = memory,
      fn = function(address, value) return aside(fire, address, value) end })
  end
  return tracked.add(name_in(callbackType, kind, "callbackType"), fn, label, { attach = attach }).id
end

---@type GuardTable
local GUARDS = { refused = "emu.stop", loads = "emu.loadSavestate" }

local WIDTHS = { write = 1, write32 = 4 }

---@param name string
---@return function
local function native_write(name)
  return function(address, value, memory)
    local kind, at = check_memory_type(memory, "emu." .. name) & ~NO_SIDE_EFFECTS, math.tointeger(address) or 0
    local function write() emu[name](address, value, memory) end
    -- On a bus, each byte may lie in another memory.
    local on_bus = type_names[kind]:find("Memory$") and at >= 0 and at + (WIDTHS[name] or 2) <= sizes[type_names[kind]]
    for byte = at, on_bus and at + (WIDTHS[name] or 2) - 1 or at do
      local inner, place = write, on_bus and emu.convertAddress(byte, kind) or { address = byte, memType = kind }
      local region = host.game().by_handle[place.memType]
      write = function() writes.around(region, place.address, on_bus and 1 or WIDTHS[name] or 2, inner) end
    end
    write()
  end
end

function adapter.expose(globals)
  local api = {}
  for name, value in pairs(emu) do
    local called = "emu." .. name
    api[name] = value
    if type(value) == "table" then
      api[name] = {}
      for key, number in pairs(value) do api[name][key] = number end
    elseif name:find("^read") then
      api[name] = function(address, memory, ...) return value(address, check_memory_type(memory, called), ...) end
    elseif name:find("^write") then
      api[name] = native_write(name)
    elseif name == "getMemorySize" or name == "getCdlData" or name == "getAccessCounters" then
      api[name] = function(memory, ...) return value(memory or check_memory_type(nil, called), ...) end
    end
  end
  function api.addEventCallback(fn, kind, label)
    local event = name_in(eventType, kind, "eventType")
    listen(event)
    return tracked.add(event, fn, label).id
  end
  function api.removeEventCallback(id) tracked.remove(id) end
  api.addMemoryCallback, api.removeMemoryCallback = add_memory_callback, api.removeEventCallback
  api.log, api.getScriptDataFolder = environment.log, function() return sandbox.work_folder():sub(1, -2) end
  for name, value in pairs(api) do
    if type(value) == "function" then api[name] = guards.apply(GUARDS, "emu." .. name, value) end
  end
  globals.emu = api
end

coroutine.wrap(bridge.start)(adapter)
