-- The core's one door to the emulator: what an adapter must give, and the game that is loaded.

---@class Region
---@field size integer
---@field handle any the adapter's own name for it
---@field battery? boolean the emulator writes it to the user's save file
---@field is_rom? boolean it comes from the ROM file
---@field name? string filled in by the core

---@class Game
---@field system string "NES", "SNES", "GB", "GBA", or the emulator's own name for another
---@field rom string
---@field rom_hash string
---@field rom_path? string
---@field core? string where one emulator has several, whose states differ
---@field bus? Region the CPU's address space
---@field regions table<string, Region>
---@field lacks table<string, string> for each missing capability, why, and what has it

---Told of each access. `pc` is the instruction's address, where the adapter knows it, and `done` says
---that memory already holds the result. For "exec", true asks the adapter to call `bridge.halt()`.
---@alias Watcher fun(address: integer, pc?: integer, done?: boolean): boolean?

---@class Adapter
---@field kind string as users type it
---@field name string as users read it
---@field version string
---@field frame_event string the emulator's name for the end of a frame
---@field windowless? boolean
---@field invoke? fun(fn: function, ...): boolean, ... a `pcall` for API access
---@field main_thread_only? boolean the API fails inside coroutines
---@field states_need? "instruction"|"frame" states work only inside `bridge.halt()`, or only outside it
---@field hooks_match_start? boolean a wide access fires only the watchers of its first byte
---@field sockets? Sockets
---@field log fun(lines: string[])
---@field log_seconds? number between two calls of `log`, for a slow console
---@field expose fun(globals: table) adds the native API, as snippets see it
---@field game_id fun(): any cheap; changes when the game does; nil without one
---@field game fun(): Game
---@field read fun(handle: any, offset: integer, length: integer): string
---@field write fun(handle: any, offset: integer, data: string)
---@field registers fun(): table<string, integer> lower case; `pc` is the next instruction
---@field buttons fun(port: integer): string[]
---@field set_buttons fun(port: integer, down: table<string, true>)
---@field screenshot fun(): string? a PNG or BMP file; nil if this emulator draws nothing
---@field save_state fun(): string? nil asks to be called again at the next instruction
---@field load_state fun(data: string): boolean? likewise
---@field reset fun()
---@field watch fun(kind: string, address: integer?, length: integer?, fn: Watcher): function, boolean? gives its
---undoing, and true if the watcher is told `pc` before each access
---@field rom_offset? fun(address: integer): integer?
---@field code_log? fun(): table<integer, integer> by ROM offset from 0; 1 is code, 2 is data
---@field turbo? fun(on: boolean)
---@field stopped? fun() the bridge has ended
---@field quit? fun()
---@field names? fun(): string[] native names that `pairs` cannot find
---@field hints string[][] pairs of a pattern for an error message and advice

local host = {
  ---@type Adapter
  adapter = nil,
  ---@type Game?
  loaded = nil,
}

---@type function[]
local listeners = {}

---@return Game
function host.game()
  return host.loaded or error(("no game is loaded: open one in %s"):format(host.adapter.name), 0)
end

---Raise unless the emulator, with this game, can do a thing.
---@param capability "registers"|"watch"|"step"|"coverage"|"reset"
function host.require(capability)
  local reason = host.game().lacks[capability]
  if reason then error(reason, 0) end
end

---@param listener function called when another game is loaded
function host.on_game_change(listener)
  listeners[#listeners + 1] = listener
end

local game_id

---Notice a new game, or new facts about the present one.
---@return boolean changed
function host.refresh()
  local id = host.adapter.game_id()
  if id == game_id then return false end
  local before, game = host.loaded, id and host.adapter.game() or nil
  game_id, host.loaded = id, game
  for name, region in pairs(game and game.regions or {}) do region.name = name end
  if not (before and game and before.rom_hash == game.rom_hash) then
    for _, listener in ipairs(listeners) do listener() end
  end
  return true
end

return host
