-- BizHawk's buttons, pictures and states.

local import = ...
local host = import("base.host")
local text = import("base.text")
local adapter = import("emulators.bizhawk.adapter")
local safety = import("emulators.bizhawk.safety")
local presence = import("link.presence")
local tasks = import("runtime.tasks")

---A button that is on the console itself, as a handheld's all are, has no player, and counts as the first port's.
---@param port integer
---@return table<string, string> the core's name for each of ours
local function buttons_of(port)
  local names = {}
  for full, state in pairs(joypad.get()) do
    local player, name = full:match("^P(%d+) (.*)")
    local is_switch = full ~= "Power" and (full ~= "Reset" or host.game().console.reset_switch)
    if type(state) == "boolean" and (player and tonumber(player) == port or not player and port == 1 and is_switch) then
      names[name or full] = full
    end
  end
  return names
end

function adapter.buttons(port)
  if movie.isloaded() and movie.mode() == "PLAY" then
    error("a movie is playing, and BizHawk takes its buttons instead; the person must stop it", 0)
  end
  return text.sorted_keys(buttons_of(port))
end

---@type table<integer, table<string, true>>
local pressed = {}

-- Each `joypad.set` replaces the last.
function adapter.set_buttons(port, down)
  local all = {}
  pressed[port] = next(down) and {} or nil
  for name, full in pairs(pressed[port] and buttons_of(port) or {}) do pressed[port][full] = down[name] end
  for _, buttons in pairs(pressed) do
    for full in pairs(buttons) do all[full] = true end
  end
  joypad.set(all)
end

function adapter.screenshot()
  return presence.through_file(client.screenshot)
end

function adapter.save_state()
  if tastudio.engaged() then safety.before_load() end
  return presence.through_file(function(path) savestate.save(path, true) end)
end

function adapter.load_state(data)
  safety.before_load()
  return presence.through_file(function(path) return safety.load(tasks.on_host, savestate.load, path, true) end, data)
end

return true
