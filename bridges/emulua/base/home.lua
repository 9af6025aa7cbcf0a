-- Where the bridge meets its clients. Lua cannot make folders, so the clients make these.

local import = ...
local files = import("base.files")

local windows = package.config:sub(1, 1) == "\\"
-- What Windows says to opening a folder.
local IS_FOLDER = 13

-- An emulator started from the desktop lacks the shell's EMULUA_HOME, so `emulua setup` leaves
-- the path beside the installed bridge, one spelling a line (UTF-8, then Windows' code page).
-- There a variable loses the letters that the code page lacks, and then names no folder.
---@return string
local function find()
  local named = (os.getenv("EMULUA_HOME") or ""):match(".+")
  if named and not (windows and select(3, io.open(named)) ~= IS_FOLDER) then return named end
  for path in (files.read(import("boot").folder .. "home.txt") or ""):gmatch("[^\r\n]+") do
    if files.read(path .. "/bridges/emulua/home.txt") then return path end
  end
  return named or (os.getenv(windows and "USERPROFILE" or "HOME") or ".") .. "/.emulua"
end

local root, launch = find(), os.getenv("EMULUA_LAUNCH")

return {
  windows = windows,
  root = root,
  -- Names the launch, if emulua started this emulator.
  launch = launch,
  -- How often that launch has been reloaded, and from then on the id that it keeps.
  reloads = launch and math.tointeger(tonumber(os.getenv("EMULUA_RELOADS") or "")),
  kept_id = launch and (os.getenv("EMULUA_ID") or ""):match(".+"),
  -- Nobody's save is in a throw-away emulator.
  throwaway = launch ~= nil and launch:find("^private") ~= nil,
  -- The same folder in UTF-8, as emulators' own APIs want it; `io` wants the code page on Windows.
  -- Each request brings it.
  utf8_root = root,
  run = root .. "/run/",
  replies = root .. "/replies/",
  states = root .. "/states/",
  saves = root .. "/saves/",
  logs = root .. "/logs/",
}
