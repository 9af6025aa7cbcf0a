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
---@field operand? string the name of the place that it names

---What one instruction does to the flow of control, and to the stack.
---@class Step
---@field size integer
---@field kind? "call"|"jump"|"return"|"trap"|"illegal"|"unknown" nil if the next one follows
---@field target? integer of a call or a jump, unless that is indirect
---@field conditional? boolean
---@field link? integer bytes in the return address of a call or a return
---@field interrupt? boolean it returns from one
---@field filler? boolean ROMs are padded with it
---@field traps? boolean it calls the firmware
---@field stack? integer|false what a push, a pop or a sum adds to the stack pointer; false if it sets that
---@field moves? Move[] a return with these goes to what they put in `pc`
---@field switches? boolean it may change to the interrupts' own stack, or back
---@field mode? string from here on
---@field operand? integer an address that it names
---@field use? "read"|"write"|"pointer" of that
---@field short? boolean the operand may leave out a bank or a page
---@field literal? integer where the constant lies that it loads `into` a register
---@field into? string

---A register that is loaded from the stack or stored there, `offset` from its top; or else set `to` another plus
---`offset`, or with no `from` to something unknown.
---@alias Move {load?: string, store?: string, to?: string, from?: string, offset: integer}

---Bytes that an instruction has, `back` from its start.
---@alias Needle {bytes: string, back: integer}

---An instruction that waits for a routine to return, or the one that is running.
---@class Frame
---@field pc integer
---@field mode? string
---@field region? Region
---@field offset? integer
---@field registers table<string, integer> those that are known, as they are when it goes on
---@field stack? string which one it uses, if the CPU has several
---@field resumes? integer where it goes on
---@field slot? integer the stack pointer that has that address on top, if it is on the stack
---@field link? integer its size
---@field entry? Frame the routine that it calls, if that surely leads to the frame within
---@field callee? Frame what it calls, if it names that
---@field interrupt? boolean it was interrupted, and called nothing
---@field guess? boolean
---@field count? integer it stands for so many of a recursion
---@field adrift? boolean its stack pointer is only near the true one

---@class FrameTools
---@field word fun(address: integer, size: integer): integer?
---@field decode fun(address: integer, mode: string): Step?
---@field banked fun(name: string): integer? a register of another mode, such as "sp_user"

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
---@field decode? fun(bytes: string, pc: integer, mode?: string, before?: string): Step it and what follows are for
---backtraces. `before` is the four bytes before the instruction
---@field units? table<string, integer> by mode, what an instruction's address is a multiple of
---@field links? integer[] the sizes of return addresses
---@field link_register? string if a call pushes nothing
---@field top_of_stack? fun(sp: integer): integer, integer? its address, if that is not `sp`; and how deep it can be
---@field stack_of? fun(registers: table<string, integer>): string? which one is in use
---@field returned? fun(value: integer, link: integer, pc: integer): integer, string? where a return at `pc` goes with
---this value, if not there; and in which mode
---@field interrupted? fun(stack: string, registers: table): integer, integer, string? from what an interrupt has
---pushed: its address, how many bytes that is, and its mode
---@field vectors? integer[] where interrupts begin, if they may end with a plain return
---@field vector_pointers? integer[] where the addresses of interrupts' handlers lie
---@field leave_firmware? fun(frame: Frame, tools: FrameTools): Frame|false|nil its caller; nil to look as usual
---@field firmware_end? integer
---@field branch? integer how far a short branch reaches
---@field far_needles? fun(address: integer, pc: integer): Needle[] of a long branch from `pc`; they change at most
---once in a KiB
---@field loaders? fun(rom: string, offset: integer): {offset: integer, mode: string}[] that load the constant there
---@field word_loads? string the opcodes that may load two bytes that follow them
---@field split_pointers? function finds pointers whose bytes lie apart, as cpu/mos/halves.lua does
---@field touches? fun(instruction: Instruction, register: Register): integer?, integer?, boolean?, boolean? as an
---Accessor gives it
---@field prelude? fun(registers: table<string, integer>, entry: integer, stores: integer[][]): string code that shuts
---interrupts out, makes those stores, sets the registers and calls
---@field telling? string the registers that a hit shows, if not just those that its instruction names
---@field stored? fun(instruction: Instruction, address: integer): integer? what it writes there

---@type Cpu
local unknown = { order = "<", longest = 4, modes = {} }
return unknown
