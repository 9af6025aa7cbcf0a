-- What a CPU's file gives, and the CPU of a console that has no file.

---@alias Register fun(name: string): integer
---@alias Peek fun(address: integer): integer

---Called before the instruction at `pc` runs, it returns the address, the length, whether it reads and
---whether it writes; or nothing, if no memory will be touched after all.
---@alias Accessor fun(register: Register, pc: integer, peek: Peek): integer?, integer?, boolean?, boolean?

---How emulua/services/disassembly.py reads code: with a `decoder` of its own, or with capstone alone.
---@class Mode
---@field decoder? string
---@field capstone? string[] its names for the architecture, and then for each mode, without their prefixes
---@field unit? integer the size of the shortest instruction
---@field foreign? integer[] top six bits of the instructions that capstone takes for another processor's
---@field wide_a? boolean
---@field wide_index? boolean

---An instruction that is running, or has just run.
---@class Instruction
---@field bytes string it, and perhaps more
---@field mode? string
---@field registers table<string, integer>

---@class Cpu
---@field order "<"|">" of bytes, as `string.pack` writes it
---@field longest integer bytes in an instruction
---@field aligns? integer it keeps a value at a multiple of its size, up to this
---@field prefetch? integer bytes from the next instruction on that it may have read already
---@field modes table<string, Mode> empty if nothing can disassemble it
---@field size? fun(bytes: string): integer of the instruction that they begin with, where nothing disassembles
---@field mode? fun(registers: table<string, integer>): string the present one, if there are several
---@field guess_mode? fun(address: integer, bytes: string): string for code that may run in another
---@field untag? fun(address: integer): integer the instruction that a pointer to code means
---@field accessor? fun(opcode: integer, thumb?: boolean): Accessor? for emulators that have no watchpoints
---@field width? fun(instruction: Instruction): integer bytes that it moves at a time; 1 if left out
---@field may_write? fun(instruction: Instruction, address: integer): boolean
---@field may_read? fun(instruction: Instruction, address: integer): boolean
---@field stored? fun(instruction: Instruction, address: integer): integer? what it writes there

---@type Cpu
local unknown = { order = "<", longest = 4, modes = {} }
return unknown
