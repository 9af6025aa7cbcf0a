-- The in-game save of an emulator that emulua launched, kept in emulua's own folder from one launch to the next.

local import = ...
local clock = import("base.clock")
local files = import("base.files")
local home = import("base.home")
local host = import("base.host")
local battery = import("machine.battery")
local copies = import("machine.copies")
local hold = import("runtime.hold")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")

local launched = {}

local NAME = home.launch and (os.getenv("EMULUA_SAVE") or ""):match(".+")
local RESET_FRAMES = 3

local resumed, reset_at = false, nil
---@type string?, integer?, integer?
local written, written_second, written_at

---@return boolean
local function is_ours()
  return NAME ~= nil and host.is_launched_game()
end

---For an emulator that cannot be told a save file, the launcher leaves one to start from, and waits until
---it has gone. In a window, the game may have looked at its memory by now, so a reset follows, which may restart
---the bridge.
local function resume()
  local offered, taken = home.run .. home.launch .. ".resume", home.run .. home.launch .. ".resumed"
  local save, now = files.read(offered), battery.look()
  if save and now.content ~= "" and save:sub(1, #now.content) ~= now.content then
    battery.write(save)
    os.rename(offered, taken)
    reset_at = not host.adapter.windowless and timeline.frames or nil
    if reset_at then return host.adapter.reset() end
  end
  if reset_at and timeline.frames < reset_at + RESET_FRAMES then return end
  save = files.read(taken)
  -- A power cycle keeps only the memory that the emulator has seen the game write.
  if save and now.digest == battery.BLANK then battery.write(save) end
  os.remove(offered)
  os.remove(taken)
  resumed = true
end

---@param save string
local function write_file(save)
  local path = ("%slaunched/%s.sav"):format(home.saves, NAME)
  local old = files.read(path)
  if old ~= save then
    -- It is from another launch of this game, or this one began with a newer save of the person's.
    if old and old ~= written and battery.digest_of(old) ~= battery.BLANK then
      copies.keep(old, battery.digest_of(old), "person")
    end
    local done, problem = files.replace(path, save)
    if not done then error(("the game's save could not be kept: %s"):format(problem), 0) end
  end
end

---@return boolean
local function emulator_writes()
  return host.adapter.write_save ~= nil and home.launch ~= nil and not home.throwaway
end

---Write the save down, if it has changed. The emulator may be ended with no warning, as by a Windows job object.
function launched.keep()
  local by_emulator = emulator_writes() and host.loaded and not timeline.at_instruction
  if not (by_emulator or resumed and is_ours()) then return end
  written_second = clock.seconds()
  local now = battery.look()
  local save = now.content .. (now.footer or "")
  if save == (written or "") or now.borrowed or not written and now.digest == battery.BLANK then return end
  if by_emulator then tasks.on_host(host.adapter.write_save) else write_file(save) end
  written = save
end

---A running game is looked at once a second, and a held one when it has moved.
function launched.review()
  if not (NAME or emulator_writes()) then return end
  if not resumed and is_ours() then resume() end
  local moved = timeline.frames + battery.changes
  if hold.held and moved ~= written_at or written_second ~= clock.seconds() then
    launched.keep()
    written_at = moved
  end
end

return launched
