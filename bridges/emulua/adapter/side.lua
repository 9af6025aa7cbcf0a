-- What the adapters in a side process share. emulua/hosts/side.py gives them the emulator as plain functions, each
-- of which ends within a time of its own, as no time limit can interrupt Python.

local import = ...
local pacer = import("adapter.pacer")
local bridge = import("core.bridge")
local audit = import("link.audit")
local tasks = import("runtime.tasks")

local side = {
  ---The methods of the emulator's `Machine`.
  ---@type table<string, function>
  machine = {},
}

---@type table<string, function>, table<string, function>
local process, sockets = {}, {}

---@param given table<string, table<string, function>> Python's functions, which answer as `pcall` does
function side.connect(given)
  for name, into in pairs({ machine = side.machine, process = process, sockets = sockets }) do
    for key, fn in pairs(given[name]) do into[key] = function(...) return tasks.unwrap(fn(...)) end end
  end
end

---@param adapter Adapter what is the emulator's own
---@return Adapter adapter
function side.complete(adapter)
  local machine = side.machine
  adapter.read, adapter.write = machine.read, machine.write
  adapter.game_id, adapter.game, adapter.stopped = machine.game_id, machine.facts, machine.close
  adapter.sockets = sockets --[[@as Sockets]]
  function adapter.log(lines)
    audit.append(adapter.kind .. "-console", lines)
    if machine.show then machine.show(lines[#lines]) end
  end
  return adapter
end

---Some cores leave save memory out of their states, or out of a load, so a state here begins with it.
---@param adapter Adapter
local function add_states(adapter)
  local machine = side.machine
  ---@return string
  local function save_memory() return machine.read_battery()[1] end
  adapter.battery = { read = function() return table.unpack(machine.read_battery()) end, write = machine.write_battery }
  function adapter.save_state()
    if adapter.stand then adapter.stand() end
    return string.pack("<s4", save_memory()) .. machine.save_state()
  end
  function adapter.load_state(data)
    if adapter.stand then adapter.stand() end
    local whole, save, rest = pcall(string.unpack, "<s4", data)
    if not (whole and machine.load_state(data:sub(rest --[[@as integer]]))) then return false end
    local now = save_memory()
    if now ~= save and #now == #save then machine.write_battery(save) end
    return true
  end
end

---Add what the hosts of libretro's cores share: saves and states, what is known of banks, and the pad.
---@param adapter Adapter
function side.add_libretro(adapter)
  local machine = side.machine
  add_states(adapter)
  adapter.screenshot, adapter.video = machine.picture, machine.video
  adapter.bank = machine.bank
  function adapter.locate(address)
    local offset = machine.locate(address)
    return offset and "rom", offset
  end
  function adapter.buttons(port)
    local names = {}
    for name in pairs(machine.buttons(port)) do names[#names + 1] = name end
    return names
  end
  function adapter.set_buttons(port, down)
    local ids, bits = next(down) and machine.buttons(port), 0
    for name in pairs(down) do bits = bits | (ids[name] and 1 << ids[name] or 0) end
    machine.set_pad(port, bits)
  end
end

side.time_left = pacer.time_left

---Wait until the next frame is due.
---@param rate number frames a second
function side.await_frame(rate)
  pacer.await_frame(rate, process.sleep)
end

local PAUSE_AFTER_FAILURE = 0.05

---Run the bridge until it stops.
---@param adapter Adapter
---@param turn fun() serves calls, and then moves the game on; if it fails, so does the call that waits
function side.run(adapter, turn)
  bridge.start(adapter)
  while bridge.running do
    local ok, problem = pcall(turn)
    if not ok then
      bridge.interrupt(tostring(problem))
      process.sleep(PAUSE_AFTER_FAILURE)
    end
    if process.signalled() then bridge.stop("its process was told to end") end
  end
end

return side
