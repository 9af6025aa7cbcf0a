-- BizHawk's buttons. Each `joypad.set` undoes every earlier one, whoever made it. So the bridge sets its own last of
-- all, as a frame starts, together with whatever is down by then.

local import = ...
local events = import("adapter.events")
local host = import("base.host")
local text = import("base.text")
local adapter = import("emulators.bizhawk.adapter")
local changes = import("runtime.changes")
local timeline = import("runtime.timeline")

local pad = {}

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

---For each port, the core's names of the buttons that snippets hold down.
---@type table<integer, table<string, true>>
local pressed = {}
---In a frame in which the bridge has set buttons: what others wanted, and what it set.
---@type table<string, any>?, table<string, boolean>
local others, all = nil, {}
---@type string?
local listener

---@type table<string, boolean|number>?
local forced
---The axes that have been set for that.
---@type table<string, "">
local axes = {}

local function apply()
  others, all = others or joypad.getimmediate(), {}
  for name, state in pairs(others) do
    if type(state) == "boolean" then all[name] = state end
  end
  for _, buttons in pairs(pressed) do
    for name in pairs(buttons) do all[name] = true end
  end
  for name, state in pairs(forced or {}) do
    if type(state) == "boolean" then all[name] = state end
  end
  joypad.set(all)
end

local function listen_if_needed()
  if listener and not (next(pressed) or forced) then
    event.unregisterbyid(listener)
    listener = nil
  elseif next(pressed) or forced then
    listener = listener or event.onframestart(events.guarded(apply), "emulua")
  end
end

function adapter.set_buttons(port, down)
  pressed[port] = next(down) and {} or nil
  for name, full in pairs(pressed[port] and buttons_of(port) or {}) do pressed[port][full] = down[name] end
  listen_if_needed()
  if timeline.at_instruction and (listener or others) then apply() end
end

adapter.polls_pad = true

---What the frame that has just ended was given.
---@type Pad?
local ended_with

function adapter.pad()
  local given = ended_with or joypad.getwithmovie()
  ended_with = nil
  return given
end

function adapter.force_pad(wanted)
  if wanted == forced then return end
  local now, moved = joypad.getwithmovie(), {}
  forced = wanted --[[@as table?]]
  for name, state in pairs(forced or {}) do
    if type(state) == "number" and state ~= now[name] then moved[name], axes[name] = state, "" end
  end
  -- Anything but a number lets an axis go.
  if not forced then moved, axes = axes, {} end
  if next(moved) then joypad.setanalog(moved) end
  listen_if_needed()
  if others then apply() end -- A frame is under way.
end

local after_frame, unread = false, false

---What is set as a frame starts would last through the next, unless another script has replaced it since.
function pad.frame_ended()
  after_frame, ended_with = true, changes.recording and joypad.getwithmovie() or nil
  if not others then return end
  others = nil
  local now = joypad.getimmediate()
  for name, state in pairs(all) do
    if now[name] ~= state then return end
  end
  joypad.set({})
end

---BizHawk reads what `joypad.setfrommnemonicstr` sets only before a turn, and forgets it as a frame starts. So if a
---frame would follow this turn, it must wait for one more.
function pad.note_mnemonic()
  unread = true
end

---@return boolean
function pad.needs_a_turn()
  local needed = unread and not after_frame
  after_frame, unread = false, false
  return needed
end

return pad
