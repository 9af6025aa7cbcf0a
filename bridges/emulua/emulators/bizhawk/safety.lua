-- BizHawk's calls that could cost the person a save, a movie or a setting, and what stands before each.

local import = ...
local guards = import("adapter.guards")
local host = import("base.host")
local areas = import("machine.areas")
local writes = import("machine.writes")
local changes = import("runtime.changes")
local tasks = import("runtime.tasks")
local sandbox = import("sandbox.policy")

local safety = {}

---@type GuardTable
local GUARDS = {
  allowed = import("emulators.bizhawk.harmless"),
  paths = {
    ["client.screenshot savestate.save"] = { at = 1, use = "write" },
    ["savestate.load gui.drawImage.* gui.drawIcon"] = { at = 1, use = "read" },
    ["forms.drawImage.* forms.drawIcon"] = { at = 2, use = "read" },
  },
  loads = "savestate.load savestate.loadslot memorysavestate.loadcorestate",
  plays = "joypad.set.*",
  edits = "emu.setregister emu.setlagcount emu.setislagged",
  resets = "client.reboot_core",
}

-- Of a form's controls. Others, such as a picture's location, reach files or the network.
local HARMLESS_PROPERTIES = [[ AutoSize BackColor BorderStyle CheckAlign Checked CheckState ControlBox DropDownStyle
  Enabled FlatStyle ForeColor FormBorderStyle Height Left MaximizeBox MaxLength MinimizeBox Multiline Name Opacity
  ReadOnly ScrollBars SelectedIndex SelectedItem SelectionLength SelectionStart ShowInTaskbar SizeMode Sorted TabIndex
  TabStop Tag Text TextAlign Top TopMost Visible Width WordWrap ]]

---A load cuts a movie in read-write mode to the state's frame, and TAStudio takes it for one of its branches.
---@return string? obstacle
local function load_obstacle()
  if tastudio.engaged() then return "TAStudio manages this game's states; use its branches" end
  if movie.isloaded() and not movie.getreadonly() then
    return "a movie is open in read-write mode, and a load would cut it; the person must stop it or make it read-only"
  end
end

function safety.before_load()
  local obstacle = load_obstacle()
  if obstacle then error(obstacle, 0) end
end

function safety.before_reboot()
  if movie.isloaded() then error("a movie is open, and a reboot of the core would end it", 0) end
end

---A load that throws leaves every script switched off, until one returns.
---@param ok boolean
---@return any ...
local function after_load(ok, ...)
  if not ok then host.adapter.invoke(savestate.load, "", true) end
  return tasks.unwrap(ok, ...)
end

---@param load function
---@return any ...
function safety.load(load, ...)
  return after_load(pcall(load, ...))
end

---@param value any
---@return integer
local function whole(value)
  return math.floor(tonumber(value) or 0)
end

---@param bytes any by address
---@return integer first
---@return integer length
local function span_of(bytes)
  local first, last = math.maxinteger, 0
  for at in next, type(bytes) == "table" and bytes or {} do
    first, last = math.min(first, whole(at)), math.max(last, whole(at))
  end
  return math.min(first, last), math.max(last - first + 1, 0)
end

---@param address integer
---@return boolean
local function reaches_rom(address)
  local area = areas.at(address)
  return area ~= nil and area.memory.is_rom == true
end

---@param name string of a function that writes
---@param write function
---@param main boolean it is `mainmemory`'s
---@return function
local function guarded_write(name, write, main)
  local by_address, bits = name == "writebyterange" or name:find("_dict$"), tonumber(name:match("%d+"))
  local domain_at = by_address and 2 or name == "writefloat" and 4 or 3
  return function(...)
    changes.before(true)
    local arguments, first = changes.arguments(...), whole(...)
    local length = (bits or name == "writefloat" and 32 or 8) // 8
    local data, regions = arguments[2], host.game().by_handle
    if by_address then
      first, length = span_of(...)
    elseif name:find("^write_bytes") then
      length = type(data) == "string" and #data or select(2, span_of(data)) + 1
    end
    -- An unknown domain falls back to the current one.
    local region = not main and regions[arguments[domain_at]]
      or regions[tasks.on_host(main and mainmemory.getname or memory.getcurrentmemorydomain)]
    if region and region.hides_patches and reaches_rom(first + math.max(length - 1, 0)) then
      sandbox.check("a write to ROM through the bus, which this core cannot take back as it can mcp.patch")
    end
    -- By the time that the history repeats it, another domain may be the current one.
    if region and not main and arguments[domain_at] == nil then
      arguments[domain_at], arguments.n = region.handle, domain_at
    end
    writes.around(region, first, length, function() write(table.unpack(arguments, 1, arguments.n)) end, arguments.bytes)
  end
end

---@param check function
---@param fn function
---@return function
local function checked(check, fn)
  return function(...)
    if not sandbox.lifted() then tasks.on_host(check) end
    return fn(...)
  end
end

---@param globals table the snippets' libraries
function safety.install(globals)
  for library, name in GUARDS.loads:gmatch("(%w+)%.(%w+)") do
    local load = globals[library][name]
    globals[library][name] = checked(safety.before_load, function(...) return safety.load(load, ...) end)
  end
  for library, functions in pairs(globals) do
    for name, fn in pairs(functions) do functions[name] = guards.apply(GUARDS, library .. "." .. name, fn) end
  end
  local set_property = (globals.forms or {}).setproperty
  if set_property then
    function globals.forms.setproperty(handle, name, ...)
      if type(name) ~= "string" or not (name:find("^%a+$") and HARMLESS_PROPERTIES:find("%s" .. name .. "%s")) then
        sandbox.check("forms.setproperty for that property")
      end
      return set_property(handle, name, ...)
    end
  end
  globals.client.reboot_core = checked(safety.before_reboot, globals.client.reboot_core)
  for _, library in ipairs({ "memory", "mainmemory" }) do
    for name, write in pairs(globals[library] or {}) do
      if name:find("^write") then globals[library][name] = guarded_write(name, write, library == "mainmemory") end
    end
  end
end

return safety
