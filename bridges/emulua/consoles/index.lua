-- What a console's file gives, and how it is found: by the name of the system, in lower case.

local import = ...
local boot = import("boot")

---A span of the CPU's bus, and what it shows. A region that is smaller repeats in it. Where areas overlap the
---first fixed one counts, and the first one for an offset gives its usual address.
---@class Area
---@field first integer
---@field size integer
---@field region? string
---@field io? integer in place of a region: so many bytes of hardware registers
---@field name? string of those, if several areas show them
---@field offset? integer where in the region it begins
---@field count? integer how often the area itself recurs, each time `stride` further on the bus
---@field stride? integer
---@field step? integer and so much further in the region; for a switched one, that is only likely
---@field bank? integer makes it switched; it is the size by which people count banks
---@field first_bank? integer the number of the region's first bank
---@field lowest? integer a lower bank's number means this one
---@field selected? fun(machine: Probe): integer|false|nil its bank; false if it shows something else; nil if unknown
---@field closable? boolean the game may switch it off, and the bus then shows junk

---What a console's file may ask of the machine. Each gives nil where the emulator does not tell.
---@class Probe
---@field sizes table<string, integer> of the regions
---@field rom fun(offset: integer): integer?
---@field peek fun(address: integer): integer?
---@field bank fun(region: string): integer?
---@field written? fun(address: integer, size: integer): integer? for a transfer: what was written to its registers

---A transfer that a write to a register starts.
---@class Transfer
---@field name string
---@field register integer
---@field setup? integer[][] the first address and the length of its other registers
---@field advances? boolean it changes those as it goes
---@field first integer the addresses that it can write to
---@field last integer
---@field copies fun(value: integer, machine: Probe): Copy[]? what that write starts; nil if that cannot be seen
---@field instructions? integer how many may run before it is over, if the CPU goes on meanwhile

---@class Copy
---@field from integer
---@field to integer
---@field length integer
---@field from_step? integer -1 or 0, if it does not go up
---@field to_step? integer
---@field unit? integer bytes at an address that stays, if not 1

---What the bridge must know of a console's graphics. emulua/services/consoles has the rest.
---@class VideoFacts
---@field tiles string the region that holds them
---@field depth integer their usual bits a pixel
---@field registers? integer[] their first address and their length, if the bus shows them

---@class Console
---@field id? string
---@field cpu Cpu
---@field regions table<string, string> for each, what emulators call it, with "|" between
---@field work? string[] the regions in which games keep their variables
---@field rom_bank? integer the size by which people count the ROM's banks
---@field areas fun(machine: Probe): Area[]
---@field rate? number frames a second, if not 60
---@field address_mask? integer the CPU ignores other bits
---@field long_addresses? boolean a bank is the top byte of an address
---@field bank_size? fun(symbols: Symbol[], rom_size: integer): integer of those in a symbol file, if it varies
---@field has_battery? fun(rom: fun(offset: integer): integer): boolean where emulators do not tell
---@field header? fun(start?: string): integer how many bytes of a ROM file come before the ROM
---@field copier_header? boolean a file may have one, which shows only in its size
---@field file_order? string[] the regions in a ROM file, if there are more than "rom"
---@field read_only? integer[][] the first and last address of registers that ignore a write, or are none
---@field transfers? Transfer[]
---@field dma_anywhere? boolean a DMA may write to any memory
---@field ports? table<string, string> for a region that is not on the bus, the register that writes it
---@field quiet? integer[][] addresses and values, to store which shuts out the interrupts that the CPU cannot
---@field stays? fun(address: integer, offset: integer, rom_size: integer): boolean boards keep that bank there
---@field video? VideoFacts
---@field reset_switch? boolean games read Reset as they read any button

local consoles = {}

---@type Console
local UNKNOWN = { cpu = import("cpu.unknown"), regions = {}, areas = function() return {} end }

---@param system string
---@return Console
function consoles.find(system)
  local name = system:lower()
  return name:find("^%w+$") and name ~= "index" and boot.has("consoles/" .. name .. ".lua")
    and import("consoles." .. name) or UNKNOWN
end

return consoles
