-- emulua's bridge for mGBA 0.10 and 0.11. Load it from Tools > Scripting > File > Load script.

-- On Windows, `io` cannot open an accented path as mGBA spells it, but can as the environment does.
local import
for _, folder in ipairs({ debug.getinfo(1, "S").source:match("^@(.*[/\\])") or "",
  (os.getenv("EMULUA_HOME") or (os.getenv("USERPROFILE") or "") .. "/.emulua") .. "/bridges/" }) do
  local boot = not import and loadfile(folder .. "emulua/boot.lua")
  import = import or boot and boot(folder)
end
if not import then return console:error("emulua: load the mgba.lua that `emulua setup` names") end

local breath = import("adapter.breath")
local events = import("adapter.events")
local guards = import("adapter.guards")
local proxy = import("adapter.proxy")
local stepper = import("adapter.stepper")
local host = import("base.host")
local limits = import("base.limits")
local text = import("base.text")
local bridge = import("core.bridge")
local states = import("emulators.mgba.states")
local presence = import("link.presence")
local whole_machine = import("machine.state")
local writes = import("machine.writes")
local time = import("mcp.time")
local tracked = import("runtime.callbacks")
local hold = import("runtime.hold")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local environment = import("sandbox.environment")
local sandbox = import("sandbox.policy")
local marks = import("values.marks")

local registry = debug.getregistry()

---@type Adapter
local adapter = {
  kind = "mgba",
  name = "mGBA",
  version = system and system.version or "0.10",
  frame_event = "frame",
  stands_still = true,
  windowless = emulua_flat_out ~= nil, -- The embedded host defines it.
  main_thread_only = not coroutine.wrap(pcall)(function() return C.PLATFORM end),
  hints = {
    { "method 'set%a+point'", "that came with mGBA 0.11; mcp.who_writes and mcp.run_until work here" },
    { "invoking failed.*\n.*[%w_]%.[%w_]+%(", "mGBA's methods take a colon, as in emu:read8(address), and"
      .. " exactly their own arguments" },
    { "invoking failed", "wrong number or type of arguments; even an extra nil counts, and so does the"
      .. " second value of assert(x, message)" },
    { "Invalid object", "that object belonged to a game that has been closed or reset; get it again from `emu`" },
    { "Invalid key", 'that object has no such member; mcp.help("native") lists them' },
  },
}

-- A callback that fires inside an API call clears mGBA's context on its way out, and the caller
-- would lose the API.
---@return any ...
local function restore_context(context, ...)
  registry.mCtx = context
  return ...
end

function adapter.invoke(fn, ...)
  return restore_context(registry.mCtx, pcall(fn, ...))
end

function adapter.log(lines)
  console:log(table.concat(lines, "\n"))
end

function adapter.turbo(on)
  emulua_flat_out = on
end

function adapter.quit()
  if adapter.windowless then os.exit(0) end
end

-- Sockets ---------------------------------------------------------------------------------------------
-- The raw sockets under `socket` have no hidden callbacks. Each lives in a box, so that `close` can
-- drop the last reference: on 0.10, closing one by hand closes its descriptor a second time later.

local unopened = _socket.create()
local select_raw, receive_raw, send_raw = unopened.select, unopened.recv, unopened.send

adapter.sockets = {
  listen = function(port)
    local box = { _socket.create() }
    return box[1]:open("127.0.0.1", port) == 0 and box[1]:listen(16) == 0 and box or nil
  end,
  accept = function(box)
    local accepted = select_raw(box[1], 0) > 0 and box[1]:accept()
    return accepted and accepted.error == 0 and { accepted } or nil
  end,
  -- The end of the stream reports a stale error, so it is known by "readable, yet nothing there".
  receive = function(box)
    if select_raw(box[1], 0) == 0 then return "" end
    local data = receive_raw(box[1], 65536)
    return data ~= "" and data or nil
  end,
  -- Before 0.10.2, Windows gives no error of its own for a full buffer. A real failure shows in `receive`.
  send = function(box, data) return math.max(send_raw(box[1], data), 0) end,
  wait = function(box, ms) return select_raw(box[1], ms) > 0 end,
  close = function(box)
    box[1] = nil
    collectgarbage()
  end,
}

-- The machine -----------------------------------------------------------------------------------------

local is_gba, game_version = false, 0
local KEYS = { "A", "B", "Select", "Start", "Right", "Left", "Up", "Down", "R", "L" }

function adapter.game_id()
  return emu and game_version
end

function adapter.game()
  is_gba = emu:platform() == C.PLATFORM.GBA
  local regions = { rom = { handle = "cart0", size = emu:romSize(), is_rom = true } }
  for name, domain in pairs(is_gba and { ewram = "wram", iwram = "iwram", palette = "palette", vram = "vram",
    oam = "oam" } or { hram = "hram", oam = "oam" }) do
    regions[name] = { handle = domain, size = emu.memory[domain]:size() }
  end
  if not is_gba then
    -- The domains' sizes say nothing: mGBA lays them out before it knows the model.
    local is_color = emu:read8(0x143) & 0x80 ~= 0 and emu:read8(0xFF4D) ~= 0xFF
    regions.wram = { handle = "banks", size = is_color and 0x8000 or 0x2000 }
    regions.vram = { handle = "video", size = is_color and 0x4000 or 0x2000 }
  end
  local save_size = #states.save_memory()
  regions.sram = save_size > 0 and { handle = "save", size = save_size, battery = true } or nil
  local title = emu:getGameTitle():match("^[ -~]*"):match("^(.-) *$")
  return { system = is_gba and "GBA" or "GB", rom = title ~= "" and title or "untitled",
    rom_hash = ("%08X"):format(string.unpack(">I4", emu:checksum())),
    rom_path = adapter.windowless and os.getenv("EMULUA_ROM") or nil,
    firmware = is_gba and text.digest(emu.memory.bios:readRange(0, 0x4000)) or nil,
    bus = { handle = "bus", size = is_gba and 0x10000000 or 0x10000, io_writes = "work" }, memories = regions }
end

-- Where the GBA's bus would have side effects.
local GBA_DOMAINS = { [4] = "io", [14] = "save" }
-- The Game Boy's bus hides video RAM while it draws, and its domain miscounts banks, but a state has it.
local GB_VRAM_IN_STATE, GB_VRAM_BANK = 0x400, 0xFF4F

---How to reach an offset.
---@param handle string
---@param offset integer
---@return string? domain
---@return integer offset in the domain, or else on the bus
---@return integer length for which the same holds
local function route(handle, offset)
  local to_boundary = is_gba and 0x1000000 - offset % 0x1000000 or 0x1000 - offset % 0x1000
  if handle == "bus" and is_gba then
    local domain = GBA_DOMAINS[offset >> 24]
    return domain, domain and offset & 0xFFFFFF or offset, to_boundary
  elseif handle == "bus" then
    return nil, offset, math.maxinteger
  elseif handle == "banks" then
    -- Laid out for the first Game Boy, the domain takes each further 8 KiB for the next bank at 0xD000.
    local bank = offset >> 12
    local spread = bank > 0 and emu.memory.wram:size() == 0x2000
    return "wram", spread and offset + (bank + 1) * 0x1000 or offset, to_boundary
  end
  return handle, offset, handle == "video" and to_boundary or math.maxinteger
end

function adapter.read(handle, offset, length)
  local domain, at, most = route(handle, offset)
  if length > most then
    return adapter.read(handle, offset, most) .. adapter.read(handle, offset + most, length - most)
  elseif domain == "video" then
    return emu:saveStateBuffer(0):sub(GB_VRAM_IN_STATE + at + 1, GB_VRAM_IN_STATE + at + length)
  elseif domain == "save" then
    local data = states.save_memory():sub(at + 1, at + length)
    return data .. ("\xFF"):rep(length - #data)
  end
  return restore_context(registry.mCtx, (domain and emu.memory[domain] or emu):readRange(at, length))
end

adapter.bank = states.bank
adapter.battery = { read = states.save_memory, write = function(data) states.write_save_memory(0, data, true) end }

function adapter.write(handle, offset, data)
  local domain, at, most = route(handle, offset)
  if is_gba and at % 4 ~= 0 and #data > 8 and domain ~= "save" then most = -at % 4 end -- Words are quicker.
  if #data > most then
    adapter.write(handle, offset, data:sub(1, most))
    return adapter.write(handle, offset + most, data:sub(most + 1))
  elseif domain == "video" then
    local mapped = emu:read8(GB_VRAM_BANK)
    emu:write8(GB_VRAM_BANK, at >> 13)
    adapter.write("bus", 0x8000 + at % 0x2000, data)
    return emu:write8(GB_VRAM_BANK, mapped)
  end
  if domain == "save" then return states.write_save_memory(at, data) end
  if domain == "io" then domain, at = nil, offset end
  local target = domain and emu.memory[domain] or emu
  local write8, done = target.write8, 0
  if is_gba and domain and at % 4 == 0 then
    local write32 = target.write32
    done = #data & ~3
    for index = 0, done - 1, 4 do write32(target, at + index, (string.unpack("<I4", data, index + 1))) end
  end
  for index = done + 1, #data do
    local place, byte = at + index - 1, data:byte(index)
    if is_gba and domain and not domain:find("wram") then
      local shift = (place & 1) * 8
      target:write16(place & ~1, target:read16(place & ~1) & ~(0xFF << shift) | byte << shift)
    else
      write8(target, place, byte)
    end
  end
end

-- The window waits for the emulation thread to do what its menus say, so a hold lets that have a breath this often.
local PATIENCE = not adapter.windowless and 0.5 or nil

-- On 0.10, each `readRegister` loses this much outside Lua's heap. The embedded host has one that does not.
local NATIVE_LEAK_BYTES = system and 0 or 33
local LEAK_BYTES = emulua_register and 0 or NATIVE_LEAK_BYTES

---@return Steppable
local function steppable()
  local core, context = emu, registry.mCtx
  local read_register, read8, read16, read32, step = core.readRegister, core.read8, core.read16, core.read32, core.step
  local own_reader = emulua_register
  local machine = { leaked = 0, end_step = states.end_step, patience = PATIENCE, writes_unseen = is_gba }
  -- The Game Boy core fills only the low bytes of a register's value.
  function machine.register(name)
    machine.leaked = machine.leaked + LEAK_BYTES
    local value = own_reader and own_reader(name) or read_register(core, name)
    return value & (is_gba and 0xFFFFFFFF or #name == 1 and 0xFF or 0xFFFF)
  end
  function machine.where(last, thumb)
    local pc = machine.register("pc")
    if not is_gba then return pc end
    if not last or pc ~= last + (thumb and 4 or 8) then thumb = machine.register("cpsr") & 0x20 ~= 0 end
    return pc - (thumb and 2 or 4) & 0xFFFFFFFF, thumb
  end
  function machine.opcode(pc, thumb) return (not is_gba and read8 or thumb and read16 or read32)(core, pc) end
  function machine.peek(address) return restore_context(context, read8(core, address)) end
  function machine.step() restore_context(context, step(core)) end
  function machine.interrupted(pc)
    local now = machine.where()
    if is_gba then return now < 0x4000 and pc >= 0x4000 end
    return now >= 0x40 and now <= 0x60 and now % 8 == 0 and (pc < now - 3 or pc > now)
  end
  return machine
end

local lost_to_registers = 0

---@return string[]
local function register_names()
  local names = {}
  for name in (is_gba and "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 sp lr pc cpsr" or "a f b c d e h l sp pc")
    :gmatch("%S+") do
    names[#names + 1] = name
  end
  return names
end

function adapter.registers()
  local machine, names, registers = steppable(), register_names(), {}
  -- A state has them too, and loses nothing, but takes ten times as long.
  if lost_to_registers >= limits.leak_bytes then machine.register = states.register_reader(names) end
  for _, name in ipairs(names) do registers[name] = machine.register(name) end
  registers.pc = machine.where()
  lost_to_registers = lost_to_registers + machine.leaked
  return registers
end

function adapter.set_register(name, value)
  -- Setting the counter of the ARM fills its pipeline from there.
  emu:writeRegister(name, value > 0x7FFFFFFF and value - (1 << 32) or value)
  states.settle()
end

-- Of up to 512 mirrors, those that code uses.
local MOST_WATCHPOINTS = 4

---0.11 has watchpoints, if a debugger is attached. On the GBA they also tell the instruction's address.
---@param kind "read"|"write"
---@param target Target
---@param fn Watcher
---@return function? undo
local function watch_natively(kind, target, fn)
  local ids, machine = {}, steppable()
  local on_access = events.guarded(function(access)
    local next_pc, thumb = machine.where()
    fn(access.address, next_pc - (thumb and 2 or 4), false, kind == "write" and access.newValue or nil)
  end)
  for index, mirror in ipairs(table.move(target.addresses, 1, MOST_WATCHPOINTS, 1, {})) do
    ids[index] = emu:setRangeWatchpoint(on_access, mirror, mirror + target.length, C.WATCHPOINT_TYPE[kind:upper()])
    if ids[index] < 0 then return nil end
  end
  return function()
    for _, id in ipairs(emu and ids or {}) do emu:clearBreakpoint(id) end
  end
end

function adapter.watch(kind, target, fn, lapse)
  -- With a watchpoint set, mGBA's own loop steps, and would never get out of a sleep that nothing can end.
  local native = kind ~= "exec" and is_gba and emu.setRangeWatchpoint and not states.asleep_for_good()
  local undo = native and watch_natively(kind, target, fn)
  if undo then return undo, true end
  return stepper.watch(kind, target, fn, lapse)
end

function adapter.buttons(port)
  return port == 1 and { table.unpack(KEYS, 1, is_gba and 10 or 8) } or {}
end

local keys_down = 0

function adapter.set_buttons(_, down)
  local mask = 0
  for bit, name in ipairs(KEYS) do mask = mask | (down[name] and 1 << bit - 1 or 0) end
  emu:clearKeys(keys_down & ~mask)
  emu:addKeys(mask)
  keys_down = mask
end

---0.11's own `mgba-headless` has no picture, and dies of being asked to save one.
---@return boolean
local function has_picture()
  return not emu.screenshotToImage or select(2, pcall(emu.screenshotToImage, emu)) ~= nil
end

---@return boolean
local function has_window()
  return not adapter.windowless and tasks.on_host(has_picture)
end

function adapter.screenshot()
  if not has_picture() then return nil end
  return presence.through_file(function(path) emu:screenshot(path) end)
end

function adapter.save_state()
  return states.save(hold.held)
end

function adapter.load_state(data, keep_battery)
  return states.load(data, hold.held, keep_battery)
end

function adapter.stopped()
  local start = breath.give_up()
  if start and emu then states.go_back(start) end
  states.free_clock()
end

function adapter.reset()
  restore_context(registry.mCtx, emu:reset())
  states.settle()
end

-- Events ----------------------------------------------------------------------------------------------
-- mGBA dies of a callback that raises a table, returns a nested one, or is removed twice; these do none of that.

local listen = events.listener(function(event, handler)
  return callbacks:add(event, function(...) handler(...) end)
end)

---@type Lungs
local LUNGS = { save = states.here, load = states.go_back, turns = 1, set_off = states.end_frame_soon }
---Where the game is held, during a breath.
---@type "instruction"|"frame"|nil
local held_at

listen("frame", function()
  local halted = false
  if breath.under_way() then
    local over, touched = breath.go_on()
    if not over then return end
    halted = held_at == "instruction" and not touched
  else
    bridge.frame()
  end
  held_at = not halted and bridge.serve(PATIENCE) == "hold" and "frame" or nil
  if not hold.held then states.free_clock() end
  if stepper.resync(held_at ~= nil) then return end
  while halted or not held_at and stepper.wanted() do
    states.settle()
    held_at, halted = stepper.run(steppable(), halted), false
    states.settle()
  end
  if not held_at then return end
  whole_machine.keep_picture()
  breath.begin(LUNGS)
  breath.go_on()
end)

for _, event in ipairs({ "start", "reset", "savedataUpdated", "shutdown" }) do
  listen(event, function()
    game_version = game_version + 1;
    (event == "savedataUpdated" and events or tracked).dispatch(event)
    if event ~= "shutdown" then return end
    breath.give_up()
    bridge.doze("no game")
    states.free_clock()
  end)
end

local EVENTS = "alarm crashed frame keysRead reset savedataUpdated shutdown sleep start stop"
  .. (system and " rumble memoryBlocksChanged key mouseButton mouseMove mouseWheel gamepadButton gamepadHat" or "")

---@param event any
---@param fn function
---@param label? string
---@return integer id
local function add_callback(event, fn, label)
  if type(event) ~= "string" or not (" " .. EVENTS .. " "):find(" " .. event .. " ", 1, true) then
    error(("write callbacks:add(event, fn), with one of these events: %s"):format(EVENTS), 0)
  end
  local id = tracked.add(event, fn, label).id
  tasks.on_host(listen, event, function(...)
    local arguments = table.pack(...)
    for at = 1, arguments.n do
      local value = arguments[at]
      if type(value) == "userdata" then arguments[at] = proxy.new(function() return value end, event) end
    end
    events.dispatch(event, table.unpack(arguments, 1, arguments.n))
  end)
  return id
end

-- The API as snippets see it --------------------------------------------------------------------------

---@type GuardTable
local GUARDS = {
  refused = "loadFile loadSaveFile autoloadSave saveStateSlot getBucket",
  paths = { ["screenshot saveStateFile save"] = { at = 2, use = "write" },
    ["loadFont loadStateFile"] = { at = 2, use = "read" }, load = { at = 1, use = "read" } },
  loads = "loadState%a+",
  plays = "setKeys addKeys?",
}

---What takes a method's place, by its name.
---@type table<string, fun(method: any): any>
local rules = {}

---@type Rules
local function adapt(name, member)
  if rules[name] then member = rules[name](member) end
  return type(member) == "function" and guards.apply(GUARDS, tostring(name), member) or member
end

function rules.screenshot(method)
  return tasks.on_host(has_picture) and method or nil
end

for _, name in ipairs({ "loadStateSlot", "loadStateBuffer", "loadStateFile" }) do
  rules[name] = function(method)
    return function(self, source, flags)
      local loaded = method(self, source, table.unpack({ flags }))
      tasks.on_host(states.settle)
      return loaded
    end
  end
end

---What each object that can be written to is, among the game's regions. The GBA has its ROM three times.
local WRITTEN = { emu = "bus", cart0 = "cart0", cart1 = "cart0", cart2 = "cart0", sram = "save", flash = "save",
  eeprom = "save" }

for name, size in pairs({ write8 = 1, write16 = 2, write32 = 4 }) do
  rules[name] = function(method)
    return function(self, at, ...)
      local handle = WRITTEN[(marks.opaque[self] or ""):match("^emu%.memory%.(.*)") or marks.opaque[self]]
      local arguments, start = table.pack(...), math.tointeger(at) or 0
      -- The GBA aligns a wide write, and until it has used its save memory that is no region.
      writes.around(host.game().by_handle[handle] or handle and { battery = true }, is_gba and start & -size or start,
        size, function() method(self, at, table.unpack(arguments, 1, arguments.n)) end)
    end
  end
end

function rules.readRange(method)
  return function(self, address, length, ...)
    if math.type(length) and (length < 0 or length > limits.read_bytes) then
      error(("readRange takes a length from 0 to %d"):format(limits.read_bytes), 0)
    end
    return method(self, address, length, ...)
  end
end

function rules.readRegister(method)
  return function(self, name, ...)
    local known = lost_to_registers >= limits.leak_bytes and type(name) == "string"
      and tasks.on_host(states.register_reader, register_names())(name:lower())
    lost_to_registers = lost_to_registers + NATIVE_LEAK_BYTES
    return known or method(self, name, ...)
  end
end

function rules.runFrame() return function() timeline.wait(1) end end
function rules.step() return function() import("mcp.code").step(1) end end
function rules.reset() return time.reset_at_once end

for _, name in ipairs({ "setBreakpoint", "setWatchpoint", "setRangeWatchpoint" }) do
  rules[name] = function()
    return function(_, fn, ...)
      local arguments, label = events.split_label(...)
      local function attach(callback)
        local id = tasks.on_host(function()
          return emu[name](emu, function(details)
            local plain = {}
            for key, value in pairs(details or {}) do plain[key] = value end
            pcall(events.fire, callback, plain)
          end, table.unpack(arguments))
        end)
        if id < 0 then
          error("this mGBA has no debugger attached; mcp.who_writes and mcp.run_until work without one", 0)
        end
        return function() tasks.on_host(function() return emu and emu:clearBreakpoint(id) end) end
      end
      return tracked.add(name:sub(4):lower(), fn, label, { attach = attach }).id
    end
  end
end

function rules.clearBreakpoint() return function(_, id) return tracked.remove(id) end end

---@param value any
---@return any
local function plain_copy(value)
  if type(value) ~= "userdata" then return value end
  local copy = {}
  for key, field in pairs(value) do copy[key] = plain_copy(field) end
  return copy
end

---mGBA's `socket` is Lua code on top of `_socket` and `callbacks`. A copy that has the snippets'
---versions of those works in coroutines, and its hidden callbacks are tracked.
---@param globals table
---@return table
local function copy_socket_library(globals)
  local env = setmetatable({}, { __index = function(_, name) return globals[name] or _G[name] end })
  local copies = {}
  ---@param value any
  ---@return any
  local function copy(value)
    if type(value) == "function" then return load(string.dump(value), "=socket", "b", env) end
    if type(value) ~= "table" or copies[value] then return copies[value] or value end
    local result = {}
    copies[value] = result
    for key, field in pairs(value) do result[key] = copy(field) end
    return setmetatable(result, copy(getmetatable(value)))
  end
  env.socket = copy(socket)
  local function drop(self)
    self._s = nil
    collectgarbage()
  end
  function env.socket._mt.__index.close(self)
    tracked.remove(self._onframecb)
    drop(self)
  end
  local methods = env.socket._tcpMT.__index
  local hook = methods._hook
  function methods._hook(self, status)
    local ok, problem = hook(self, status)
    local polls = tracked.of("frame")
    if ok then polls[#polls].detach = function() drop(self) end end
    return ok, problem
  end
  return env.socket
end

function adapter.expose(globals)
  for name in ("emu util system image canvas input storage _socket"):gmatch("%S+") do
    if _G[name] or name == "emu" then globals[name] = proxy.new(function() return _G[name] end, name, adapt) end
  end
  globals.C = plain_copy(C)
  globals._socket = sandbox.guard_library("_socket", globals._socket)
  globals.socket = sandbox.guard_library("socket", copy_socket_library(globals))
  globals.callbacks = {
    add = function(_, ...) return add_callback(...) end,
    remove = function(_, id) tracked.remove(id) end,
    oneshot = system and function(_, event, fn, label)
      local id
      id = add_callback(event, type(fn) == "function" and function(...)
        tracked.remove(id)
        return fn(...)
      end or fn, label)
      return id
    end,
  }
  local real_console = proxy.new(function() return console end, "console", adapt)
  globals.console = {}
  function globals.console.createBuffer(_, ...)
    if has_window() then return real_console:createBuffer(...) end
    -- Text buffers are part of the window, and asking for one without it crashes mGBA.
    return setmetatable({}, { __index = function() return function() return 0 end end })
  end
  for _, level in ipairs({ "log", "warn", "error" }) do
    globals.console[level] = function(self, ...)
      if self ~= globals.console then error(("write console:%s(...), with a colon"):format(level), 0) end
      environment.log(...)
    end
  end
end

function adapter.names()
  local names = {}
  for name in import("boot").text_of("help/mgba.md"):gmatch("(%a%w+)%(") do
    if emu and emu[name] ~= nil then names[#names + 1] = "emu:" .. name end
  end
  for domain in pairs(emu and emu.memory or {}) do names[#names + 1] = "emu.memory." .. domain end
  return names
end

if bridge.start(adapter) and not emu then bridge.doze("no game") end
