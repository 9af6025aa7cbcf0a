-- Battery memory, and whose save it holds.
--
-- Invariants:
-- * The memory is read whenever the game passes between the person and snippets, so each change has one maker.
--   Where that cannot be, the person gets the credit.
-- * Before snippets get the game, and before each write to the memory or load over it, its content is on disk.

local import = ...
local clock = import("base.clock")
local files = import("base.files")
local home = import("base.home")
local host = import("base.host")
local text = import("base.text")
local presence = import("link.presence")
local copies = import("machine.copies")
local game = import("machine.game")
local changes = import("runtime.changes")
local output = import("runtime.output")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")

---@class Battery what is known of one game's
---@field driver "person"|"snippet" who has had the game since the memory was last read
---@field content? string
---@field footer? string
---@field digest? string
---@field persons? string the digest of the last content that was the person's doing
---@field seen? string when it was read
---@field copied? string when it was last put on disk
---@field copied_second? integer
---@field noted? string what the file that outlasts the bridge says
---@field borrowed? boolean nobody's save is in it, and nothing is written down

local battery = {
  ---In place of the digest of memory that holds no save.
  BLANK = "blank",
  ---How often emulua has set out to change the memory itself.
  changes = 0,
}

local BLANK = battery.BLANK

---@type Battery
local known

local function forget()
  known = { driver = "person", borrowed = home.throwaway }
end

forget()
host.on_game_change(forget)

---@return boolean
local function exists()
  local loaded = host.loaded
  if not (loaded and (host.adapter.battery or loaded.batteries[1])) then return false end
  local has_battery, rom = loaded.console.has_battery, loaded.regions.rom
  return not (has_battery and rom) or has_battery(function(at) return host.adapter.read(rom.handle, at, 1):byte() end)
end

---@return string content
---@return string? footer
local function read()
  if not exists() then return "" end
  if host.adapter.battery then return host.adapter.battery.read() end
  local parts = {}
  for index, region in ipairs(host.loaded.batteries) do
    parts[index] = host.adapter.read(region.handle, 0, region.size)
  end
  return table.concat(parts)
end

---@param content string
local function write(content)
  if host.adapter.battery then return host.adapter.battery.write(content) end
  local at = 1
  for _, region in ipairs(host.loaded.batteries) do
    local part = content:sub(at, at + region.size - 1)
    if part ~= host.adapter.read(region.handle, 0, #part) then host.adapter.write(region.handle, 0, part) end
    at = at + region.size
    if at > #content then break end
  end
end

---@param content string
---@return string
function battery.digest_of(content)
  local first = content:sub(1, 1)
  if (first == "" or first == "\0" or first == "\xFF") and content == first:rep(#content) then return BLANK end
  return text.digest(content)
end

---@return string what changes whenever the game has run
local function moment()
  return timeline.frames .. ":" .. timeline.turns
end

---@return string
local function maker_file()
  return home.saves .. host.game_key() .. ".maker"
end

local function look()
  local now = moment() .. ":" .. timeline.edits
  if known.seen == now then return end
  local content, footer = tasks.on_host(read)
  known.seen, known.footer = now, footer
  local hidden = host.game().hidden_save
  if content == known.content and not hidden then return end
  local save = host.game().batteries[1]
  if host.adapter.battery and content ~= "" and #content ~= (save and save.size) then tasks.on_host(game.review) end
  -- Any frame may have changed what cannot be seen.
  local first = not known.content
  local digest = battery.digest_of(hidden and presence.boot .. timeline.frames .. content or content)
  known.content = content
  if digest == known.digest then return end
  known.digest = digest
  if known.borrowed then
    known.persons = known.persons or BLANK
  elseif known.driver == "person" then
    local last, persons = (first and digest ~= BLANK and files.read(maker_file()) or ""):match("^(%x+) (%w+)$")
    known.persons = last == digest and persons or digest
  end
end

---The memory as it is now.
---@return Battery
function battery.look()
  tasks.atomic(look)
  return known
end

---Some emulators give a state only at an instruction, and one instruction writes no save.
---@param maker "person"|"snippet"
local function keep_whole_state(maker)
  local state, undo = tasks.on_host(host.adapter.save_state), nil
  if state then return copies.keep(state, text.digest(state), maker) end
  undo = tasks.on_host(host.adapter.watch, "exec", nil, function()
    undo()
    local ok, problem = pcall(keep_whole_state, maker)
    if not ok then output.notice(tostring(problem)) end
  end)
end

local function protect()
  look()
  if known.digest ~= BLANK and not known.borrowed then
    local maker = known.digest == known.persons and "person" or "snippet"
    if host.game().hidden_save then keep_whole_state(maker) else copies.keep(known.content, known.digest, maker) end
  end
  known.driver, known.copied, known.copied_second = "snippet", moment(), clock.seconds()
end

---Call before a change. It raises if no copy can be made.
---@param how? "write"|"load" for a change to the memory itself; left out for one that may lead the game to save
function battery.protect(how)
  if not host.loaded then return end
  if how then battery.changes = battery.changes + 1 end
  local task = tasks.current
  local in_background = task and not task.is_call
  if not how and (known.driver == "snippet" or in_background) then return end
  if how and known.driver == "snippet" and known.copied == moment() then return end
  -- A freeze writes after every frame.
  if how == "write" and in_background and known.copied_second == clock.seconds() then return end
  tasks.atomic(protect)
end

---A state has been loaded that is known to have the same memory.
function battery.unchanged()
  known.seen = moment() .. ":" .. timeline.edits
end

---The game is about to be the person's again.
function battery.hand_over()
  if known.driver == "snippet" and host.loaded then look() end
  known.driver = "person"
end

---The person has done something to a game that snippets had.
function battery.touched()
  known.driver = "person"
end

---@param content string
---@param persons? string|true the person's save that it stems from, or true if it is that save
function battery.write(content, persons)
  tasks.atomic(function()
    tasks.on_host(write, content)
    timeline.edited()
    changes.jumped("load")
    look()
    known.persons = type(persons) == "string" and persons or persons and known.digest or known.persons
  end)
end

---Have the next bridge know that a snippet made this content.
function battery.note_maker()
  local note = known.digest and known.digest ~= known.persons and known.digest .. " " .. known.persons
  if not note or note == known.noted or known.borrowed then return end
  known.noted = note
  files.write(maker_file(), note) -- Without it, a load is refused that need not be.
end

---Treat the memory as nobody's, until the result is called.
---@return function bring_back
function battery.set_aside()
  local real = known
  known = { driver = "snippet", borrowed = true, persons = real.persons }
  return function() known, real.seen = real, nil end
end

return battery
