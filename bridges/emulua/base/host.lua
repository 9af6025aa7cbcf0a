-- The core's one door to the emulator: what an adapter must give, and the game that is loaded.

local import = ...
local text = import("base.text")

---@class Region
---@field size integer
---@field handle any the adapter's own name for it
---@field battery? boolean the emulator writes it to the user's save file
---@field is_rom? boolean it comes from the ROM file
---@field hides_patches? boolean a bus on which a native write to ROM takes effect out of sight
---@field name? string filled in by the core

---@class Game
---@field system string "NES", "SNES", "GB", "GBA", or the emulator's own name for another
---@field rom string
---@field rom_hash string
---@field rom_path? string
---@field core? string where one emulator has several, whose states differ
---@field firmware? string tells one boot ROM from another, where a state does not hold it
---@field bus? Region the CPU's address space
---@field regions table<string, Region>
---@field unlisted? table<string, Region> other battery memories and ROMs, which only the native API reaches
---@field batteries? Region[] filled in by the core
---@field by_handle? table<any, Region> likewise
---@field hidden_save? boolean it also saves where scripts cannot look, and only a whole state holds that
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
---@field window_spins? boolean its window keeps a thread busy while it waits for a hold to end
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
---@field load_state fun(data: string, keep_battery?: boolean): boolean? likewise; the core repairs the battery
---memory if it cannot be kept
---@field battery? {read: fun(): string, string?; write: fun(data: string)} in place of the `battery` regions; `read`
---also gives what follows the memory in a save file
---@field reset fun()
---@field watch fun(kind: string, address: integer?, length: integer?, fn: Watcher, lapse: fun(why: string)):
---function, boolean? gives its undoing, and true if the watcher is told `pc` before each access
---@field rom_offset? fun(address: integer): integer?
---@field code_log? fun(): table<integer, integer> by ROM offset from 0; 1 is code, 2 is data
---@field wall_clock? fun(): boolean the cartridge has a clock that follows the wall even in a hold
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

function host.announce_game()
  for _, listener in ipairs(listeners) do listener() end
end

---A name for this game's files, the same for as long as the ROM, the emulator and its core are.
---@return string
function host.game_key()
  return text.file_safe(host.emulator():lower()) .. "-" .. text.file_safe(host.game().rom_hash:lower():sub(-12))
end

---@return string name of the emulator, and of its core, whose states these are
function host.emulator()
  local core = host.game().core
  return host.adapter.kind .. (core and "-" .. core or "")
end

---@param game Game
local function index_regions(game)
  game.unlisted, game.batteries, game.by_handle = game.unlisted or {}, {}, {}
  if game.bus then game.by_handle[game.bus.handle] = game.bus end
  if game.regions.rom then game.by_handle[game.regions.rom.handle] = game.regions.rom end
  for _, regions in ipairs({ game.regions, game.unlisted }) do
    for _, name in ipairs(text.sorted_keys(regions)) do
      local region = regions[name]
      region.name = name
      if region.battery and not game.by_handle[region.handle] then table.insert(game.batteries, region) end
      game.by_handle[region.handle] = game.by_handle[region.handle] or region
    end
  end
end

---A GBA game shows what save memory it has only by using it, and a loaded state may already have.
---@param size integer
function host.resize_save(size)
  local game = host.game()
  if game.regions.sram and game.regions.sram.size == size then return end
  game.regions.sram = game.regions.sram or { handle = "save", battery = true }
  game.regions.sram.size = size
  index_regions(game)
end

local game_id

---Notice a new game, or new facts about the present one.
---@return boolean changed
function host.refresh()
  local id = host.adapter.game_id()
  if id == game_id then return false end
  local before, game = host.loaded, id and host.adapter.game() or nil
  game_id, host.loaded = id, game
  if game then index_regions(game) end
  if not (before and game and before.rom_hash == game.rom_hash) then host.announce_game() end
  return true
end

return host
