/* The embedded host's loop over instructions, its breakpoints and watchpoints, and its code/data log.
 * bridges/emulua/emulators/mgba/debugger.lua says what to watch, and makes sense of the hits.
 *
 * It hooks the CPU's memory functions, as libmgba's debugger does. That one's own watchpoints would not do: on 0.10
 * each covers a single address, reads it with side effects, and gives 0 for what a block store writes. */

#include <mgba/internal/arm/isa-inlines.h>
#include <mgba/internal/gb/gb.h>
#include <mgba/internal/gba/gba.h>
#include <mgba/internal/sm83/sm83.h>

enum { EXEC, READ, WRITE };
enum { CODE = 1, DATA = 2 };
enum { LARGEST_ROM = 0x2000000, DMA_REGISTERS = 0x040000B0, DMA_BYTES = 12 };

/* By an address's low half, a bit for each of the GBA's 16 memories. */
static uint16_t watched[3][0x10000];
#define WATCHED(kind, address) (watched[kind][(address) & 0xFFFF] >> ((address) >> 24 & 15) & 1)
static uint8_t code_log[LARGEST_ROM];
static uint8_t written[0x10000 / 8]; /* A bit for each low half of an address. */
/* `again` is 1 for a further access of one instruction or transfer. `source` is a DMA's, with the top bit set. */
static struct { uint32_t address, value, width, pc, again, source; } hit;
static struct { struct ARMRegisterFile registers; uint32_t pc, again; } starters[4]; /* Of each DMA channel. */
static uint32_t gap, countdown; /* Every `gap` instructions, one is reported. */
static uint32_t running;
static int64_t announced = -1; /* The next instruction, if Lua has heard of it. */
static bool stepping, listening;
static struct GB* gb;
static struct GBA* gba;

static int32_t rom_offset(uint32_t address) {
	if (gba) {
		return address - 0x08000000 < 3 * LARGEST_ROM ? address % LARGEST_ROM : -1;
	}
	size_t offset = (address < 0x4000 ? gb->memory.romBase : gb->memory.romBank) - gb->memory.rom + address % 0x4000;
	return address < 0x8000 && offset < gb->memory.romSize ? offset : -1;
}

static inline void mark(uint32_t address, int width, int use) {
	for (int32_t offset = rom_offset(address); offset >= 0 && width--;) {
		code_log[offset++] |= use;
	}
}

static uint32_t running_pc(void) {
	return gba && !stepping ? gba->cpu->gprs[ARM_PC] - 2 * _ARMInstructionLength(gba->cpu) : running;
}

/* Lua sees the CPU as it was when it started the transfer. One that waited for a line or a timer has no instruction. */
static void report_dma(const char* event, int channel) {
	struct GBADMA* dma = &gba->memory.dma[channel];
	struct ARMRegisterFile now = gba->cpu->regs;
	bool at_once = GBADMARegisterGetTiming(dma->reg) == GBA_DMA_TIMING_NOW;
	hit.pc = at_once ? starters[channel].pc : 0, hit.again = at_once && starters[channel].again;
	hit.source = dma->nextSource | 1u << 31, starters[channel].again = 1;
	gba->cpu->regs = starters[channel].registers;
	TRIGGER(event);
	gba->cpu->regs = now, hit.again = 0;
}

__attribute__((noinline)) static void listen_to(int kind, uint32_t address, uint32_t value, int width) {
	if (kind == READ && stepping) {
		mark(address, width, DATA);
	} else if (kind == WRITE && address - DMA_REGISTERS < 4 * DMA_BYTES) {
		int channel = (address - DMA_REGISTERS) / DMA_BYTES;
		starters[channel].registers = gba->cpu->regs, starters[channel].pc = running_pc(), starters[channel].again = 0;
	}
	if (!WATCHED(kind, address)) {
		return;
	}
	const char* event = kind == READ ? "emulua_read" : "emulua_write";
	hit.address = address, hit.value = value, hit.width = width;
	if (gba && gba->performingDMA) {
		report_dma(event, gba->memory.activeDMA);
	} else if (gba || !gb->cpuBlocked) { /* Lua knows an HDMA by its registers. */
		/* Lua reads some memory through a state, and saving one would first run the SM83 to its next fetch. */
		int state = gb ? gb->cpu->executionState : 0;
		if (gb) {
			gb->cpu->executionState = SM83_CORE_FETCH;
		}
		hit.pc = running_pc(), hit.source = 0;
		TRIGGER(event);
		hit.again = 1;
		if (gb) {
			gb->cpu->executionState = state;
		}
	}
}

static inline void note(int kind, uint32_t address, uint32_t value, int width) {
	address &= -width;
	if (kind == WRITE) {
		written[(address & 0xFFFF) / 8] |= ((1 << width) - 1) << address % 8;
	}
	if (listening) { /* Lua's own accesses come this way too. */
		listen_to(kind, address, value, width);
	}
}

static uint8_t load_gb(struct SM83Core* cpu, uint16_t address) {
	uint8_t value = GBLoad8(cpu, address);
	note(READ, address, value, 1);
	return value;
}

static void store_gb(struct SM83Core* cpu, uint16_t address, int8_t value) {
	note(WRITE, address, (uint8_t) value, 1);
	GBStore8(cpu, address, value);
}

#define HOOKS(bits) \
	static uint32_t load##bits(struct ARMCore* cpu, uint32_t address, int* cycles) { \
		uint32_t value = GBALoad##bits(cpu, address, cycles); \
		hit.again = 0; \
		note(READ, address, value, bits / 8); \
		return value; \
	} \
	static void store##bits(struct ARMCore* cpu, uint32_t address, int##bits##_t value, int* cycles) { \
		hit.again = 0; \
		note(WRITE, address, (uint##bits##_t) value, bits / 8); \
		GBAStore##bits(cpu, address, value, cycles); \
	}
HOOKS(8) HOOKS(16) HOOKS(32)

static void note_block(int kind, struct ARMCore* cpu, uint32_t address, int mask, enum LSMDirection direction) {
	bool down = direction & LSM_D, before = direction & LSM_B;
	hit.again = 0;
	for (address += 4 * ((down != before) - down * __builtin_popcount(mask)); mask; mask &= mask - 1, address += 4) {
		note(kind, address, cpu->gprs[__builtin_ctz(mask)], 4);
	}
}

static uint32_t load_block(struct ARMCore* cpu, uint32_t address, int mask, enum LSMDirection direction, int* cycles) {
	note_block(READ, cpu, address, mask, direction);
	return GBALoadMultiple(cpu, address, mask, direction, cycles);
}

static uint32_t store_block(struct ARMCore* cpu, uint32_t address, int mask, enum LSMDirection direction, int* cycles) {
	note_block(WRITE, cpu, address, mask, direction);
	return GBAStoreMultiple(cpu, address, mask, direction, cycles);
}

/* Lua may change the whole machine, so the caller must look again after true. */
static inline bool announce(uint32_t pc) {
	bool wanted = announced != pc && ((gap && !--countdown) | WATCHED(EXEC, pc));
	running = pc, announced = -1, hit.again = 0;
	if (wanted) {
		hit.pc = pc;
		TRIGGER("emulua_exec");
		announced = gba ? gba->cpu->gprs[ARM_PC] - _ARMInstructionLength(gba->cpu) : gb->cpu->pc;
		countdown = countdown ? countdown : gap;
	}
	return wanted;
}

static void step_gba(struct ARMCore* cpu) {
	int size = _ARMInstructionLength(cpu);
	if (cpu->cycles >= cpu->nextEvent) {
		cpu->irqh.processEvents(cpu);
	} else if (!announce(cpu->gprs[ARM_PC] - size)) {
		mark(running, size, CODE);
		ARMRun(cpu);
		CHECK_BREAKPOINTS();
	}
}

static void step_gb(struct SM83Core* cpu) {
	if (cpu->cycles >= cpu->nextEvent) {
		cpu->irqh.processEvents(cpu);
		return;
	}
	int state = cpu->executionState;
	bool begins = (state == SM83_CORE_FETCH || state == SM83_CORE_HALT_BUG) && !cpu->irqPending;
	if (!(begins && announce(cpu->pc))) {
		mark(cpu->pc, begins || state == SM83_CORE_READ_PC, CODE);
		SM83Tick(cpu);
		if (cpu->executionState == SM83_CORE_FETCH) {
			CHECK_BREAKPOINTS();
		}
	}
}

static void run(void) {
	for (;;) {
		if (!stepping) {
			announced = -1;
			RUN_TO_EVENT();
		} else if (gba) {
			step_gba(gba->cpu);
		} else {
			step_gb(gb->cpu);
		}
	}
}

/* A length of 0 forgets all of that kind. */
static void watch(uint32_t kind, uint32_t address, uint32_t length) {
	if (!length) {
		memset(watched[kind], 0, sizeof(*watched));
	}
	for (; length--; ++address) {
		watched[kind][address & 0xFFFF] |= 1 << (address >> 24 & 15);
	}
}

static void hook_loads(bool on) {
	if (gb) {
		gb->cpu->memory.load8 = on ? load_gb : GBLoad8;
	} else {
		struct ARMMemory* memory = &gba->cpu->memory;
		memory->load8 = on ? load8 : GBALoad8, memory->load16 = on ? load16 : GBALoad16;
		memory->load32 = on ? load32 : GBALoad32, memory->loadMultiple = on ? load_block : GBALoadMultiple;
	}
}

static void set_mode(bool step, bool listen) {
	stepping = step, listening = listen;
#ifndef MGBA_0_11 /* Its own debugger's hooks lie on top of these. */
	hook_loads(listen);
#endif
}

static void set_gap(uint32_t instructions) { gap = countdown = instructions; }
static uint32_t hit_field(uint32_t index) { return ((uint32_t*) &hit)[index]; }
static struct mScriptValue* read_log(uint32_t size) { return mScriptStringCreateFromBytes(code_log, size); }
static uint32_t cycles(void) { return mTimingCurrentTime(core->timing); }

static struct mScriptValue* take_written(void) {
	struct mScriptValue* bits = mScriptStringCreateFromBytes(written, sizeof(written));
	memset(written, 0, sizeof(written));
	return bits;
}

mSCRIPT_BIND_VOID_FUNCTION(watch_binding, watch, 3, U32, kind, U32, address, U32, length);
mSCRIPT_BIND_VOID_FUNCTION(gap_binding, set_gap, 1, U32, instructions);
mSCRIPT_BIND_VOID_FUNCTION(mode_binding, set_mode, 2, BOOL, step, BOOL, listen);
mSCRIPT_BIND_FUNCTION(hit_binding, U32, hit_field, 1, U32, index);
mSCRIPT_BIND_FUNCTION(offset_binding, S32, rom_offset, 1, U32, address);
mSCRIPT_BIND_FUNCTION(log_binding, WSTR, read_log, 1, U32, size);
mSCRIPT_BIND_FUNCTION(cycles_binding, U32, cycles, 0);
mSCRIPT_BIND_FUNCTION(written_binding, WSTR, take_written, 0);

static void attach_debugger(struct mScriptEngineContext* lua) {
	if (core->platform(core) == mPLATFORM_GB) {
		gb = core->board;
		gb->cpu->memory.store8 = store_gb;
	} else {
		gba = core->board;
		struct ARMMemory* memory = &gba->cpu->memory;
		memory->store8 = store8, memory->store16 = store16, memory->store32 = store32, memory->storeMultiple = store_block;
	}
#ifdef MGBA_0_11
	hook_loads(true);
#endif
	lua->setGlobal(lua, "emulua_watch", &watch_binding);
	lua->setGlobal(lua, "emulua_gap", &gap_binding);
	lua->setGlobal(lua, "emulua_mode", &mode_binding);
	lua->setGlobal(lua, "emulua_hit", &hit_binding);
	lua->setGlobal(lua, "emulua_rom_offset", &offset_binding);
	lua->setGlobal(lua, "emulua_code_log", &log_binding);
	lua->setGlobal(lua, "emulua_cycles", &cycles_binding);
	lua->setGlobal(lua, "emulua_written", &written_binding);
}
