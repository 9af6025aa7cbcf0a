-- The core's one door to the emulator: what an adapter gives, and the game that is loaded.
--
-- Only the names, `log`, `game_id`, `game`, `read` and `write` are needed. What else the bridge can do follows
-- from what else is there: machine/capabilities.lua has the table.

local import = ...
local home = import("base.home")
local text = import("base.text")

---@class Region
---@field size integer
---@field handle any the adapter's own name for it
---@field battery? boolean the emulator writes it to the user's save file
---@field is_rom? boolean it comes from the ROM file
---@field hides_patches? boolean a bus on which a native write to ROM takes effect out of sight
---@field partial? boolean a bus that leaves out some mirrors
---@field shows_written? boolean a bus on which registers that cannot be read show what was written
---@field io_writes? "work"|"ignored" for a bus, if that is known
---@field name? string filled in by the core
---@field is_io? boolean likewise; hardware registers, which only the bus shows
---@field is_work? boolean likewise; games keep their variables in it

---@class GameFacts
---@field system string a console's id, or the emulator's own name for another
---@field rom string
---@field rom_hash string
---@field rom_path? string
---@field core? string where one emulator has several, whose states differ
---@field rate? number frames a second, where that may not be the console's usual
---@field firmware? string tells one boot ROM from another, where a state does not hold it
---@field bus? Region the CPU's address space
---@field bus_size? integer of that, where the emulator does not show it
---@field memories table<string, Region> by the emulator's names, or by the console's
---@field hidden_save? boolean it also saves where scripts cannot look, and only a whole state holds that
---@field unsure_states? boolean a save may fail, and then moves the game
---@field lacks? table<string, string> for each capability that this game or core is without: why, and what has it

---@class Game: GameFacts
---@field console Console
---@field regions table<string, Region> those that are listed
---@field batteries Region[]
---@field by_handle table<any, Region>

---Told of each access. `pc` is the instruction's address and `value` what it moves, where the adapter knows them.
---`done` says that memory already holds the result. For "exec", true asks the adapter to call `bridge.halt()`.
---If the adapter tells `pc` and the target `stops`, a function asks to be called as that before the next instruction.
---@alias Watcher fun(address: integer, pc?: integer, done?: boolean, value?: integer, facts?: AccessFacts): any

---@class AccessFacts
---@field width integer bytes
---@field serial? integer the same for all accesses of one instruction or transfer; with it, the value is sure
---@field source? integer of a DMA, which the instruction has started

---What to watch. An adapter uses whichever fields suit it, and may report too much.
---@class Target
---@field addresses integer[] where on the bus it may show, the usual one first
---@field length integer
---@field period integer all such addresses differ by multiples of this
---@field region? Region the memory itself, unless any bank will do
---@field offset? integer
---@field stops? boolean the game may have to stop after an access

---The state of all controllers, in the adapter's own form.
---@alias Pad integer|table<any, boolean|number>

---@class Adapter
---@field kind string as users type it
---@field name string as users read it
---@field version string
---@field log fun(lines: string[])
---@field game_id fun(): any cheap; changes when the game does; nil without one
---@field game fun(): GameFacts
---@field read fun(handle: any, offset: integer, length: integer): string
---@field write fun(handle: any, offset: integer, data: string)
---@field frame_event? string its name for the end of a frame, if `bridge.frame` comes exactly then
---@field stands_still? boolean the game does not run while `bridge.serve` does, or gives "hold"
---@field stand? fun() stops the game at once, where it runs on beside the bridge until then
---@field by_clock? boolean while the game runs freely, `bridge.frame` follows the clock
---@field before_call? fun() for an emulator that may have changed since the last turn
---@field registers? fun(): table<string, integer> lower case; `pc` is the next instruction
---@field set_register? fun(name: string, value: integer)
---@field register? fun(name: string): integer one of them, if that is quicker
---@field banked_registers? fun(): table<string, integer> the ARM's `sp` and `lr` by mode, as in `sp_irq`
---@field jump? fun(registers: table<string, integer>) sets all of the ARM's, before an instruction
---@field whole_instructions? boolean no frame ends in the middle of one
---@field refetch? fun() has the CPU read again the instructions that it has fetched
---@field buttons? fun(port: integer): string[]
---@field set_buttons? fun(port: integer, down: table<string, true>)
---@field pad? fun(): Pad all that the game is given, by whomever; without this, frames cannot be run again
---@field polls_pad? boolean `pad` tells of the time that has just passed, and not of that to come
---@field force_pad? fun(pad?: Pad) gives the game just that, until it is called with nil
---@field kept_buttons? fun(): Pad those that the native API keeps down, where it does
---@field keep_buttons? fun(pad: Pad)
---@field cycles? fun(): integer? a count of the machine's time that states carry
---@field at_next_instruction? fun(fn: fun(): true?) calls it where states work, until it gives true; the game runs on
---@field written? fun(): string a bit for the low half of each address that has been written to since the last call
---@field screenshot? fun(): string? a PNG or BMP file; nil if this emulator draws nothing
---@field video? fun(): table? `registers` that no bus shows, and memory that is no region; or that some is `hidden`
---@field save_state? fun(): string? nil asks to be called again at the next instruction
---@field load_state? fun(data: string, keep_battery?: boolean): boolean? likewise; the core repairs the battery
---@field states_need? "instruction"|"frame" states work only inside `bridge.halt()`, or only outside it
---@field wake? fun() has a CPU that has hung come to an instruction, by any means, before a state is loaded
---@field state_every? integer frames between the history's states, if not the usual number
---@field saves_move? boolean each save runs the game on by an instruction or so
---@field states_disturb? boolean each costs the person something, so none is made unasked
---@field reset? fun()
---@field watch? fun(kind: string, target: Target?, fn: Watcher, lapse?: fun(why: string)): function, boolean?
---@field steps_to_watch? boolean that is too slow and wasteful for more than a few frames
---@field hooks_match_start? boolean a wide access fires only the watchers of its first byte
---@field names_dma? boolean its watchers get a `source` where a DMA can go anywhere
---@field thin_out? fun(gap: integer): integer has the one watcher of all instructions hear of fewer; gives the true gap
---@field code_log? fun(): string a byte for each of the ROM's; 1 is code, 2 is data
---@field largest_log? integer the size of the largest ROM whose log is fetched unasked
---@field locate? fun(address: integer): any, integer? the handle and offset that the bus shows there
---@field bank? fun(region: string): integer? the one that is selected
---@field battery? {read: (fun(): string, string?), write: fun(data: string)} in place of the `battery` regions
---@field write_save? fun() has the emulator write its save file, which a launch has put in emulua's folder
---@field wall_clock? fun(): boolean the cartridge has a clock that follows the wall even in a hold
---@field expose? fun(globals: table) adds the native API, as snippets see it
---@field names? fun(): string[] native names that `pairs` cannot find
---@field hints? string[][] pairs of a pattern for an error message and advice
---@field invoke? fun(fn: function, ...): boolean, ... a `pcall` for API access
---@field main_thread_only? boolean the API fails inside coroutines
---@field sockets? Sockets
---@field windowless? boolean
---@field window_spins? boolean its window keeps a thread busy while it waits for a hold to end
---@field log_seconds? number between two calls of `log`, for a slow console
---@field turbo? fun(on: boolean)
---@field stopped? fun() the bridge has ended
---@field quit? fun()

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

---The person may have opened another game in a launched window.
---@return boolean
function host.is_launched_game()
  local path = home.launch and host.loaded and host.loaded.rom_path
  return path and (host.adapter.windowless or path:find(home.launch, 1, true) ~= nil) or false
end

---@return string the event of callbacks that follow each frame, or each tick where frames are not known
function host.frame_event()
  return host.adapter.frame_event or "frame"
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

return host
