/* A Game Boy on libmgba, for gameboy.py. Under Wine it is a DLL, whose callers have Windows' convention. */

#include <mgba/flags.h> /* First, or the members of struct mCore shift. */
#include <mgba-util/vfs.h>
#include <mgba/core/core.h>
#include <mgba/core/log.h>
#include <mgba/gb/core.h>
#include <mgba/internal/gb/gb.h>
#include <mgba/internal/sm83/decoder.h>
#include <mgba/internal/sm83/sm83.h>

#include "gameboy.h"

enum { READ, WRITE, EXEC, WRITTEN };
enum { CODE = 1, DATA = 2 };
static uint8_t watched[4][0x10000], *code_log;
static int (CALL *hook)(int kind, int address, int value);

static int offset_of(struct GB *gb, int address) {
    if (address >= 0x8000) return -1;
    return (address < 0x4000 ? gb->memory.romBase : gb->memory.romBank) - gb->memory.rom + address % 0x4000;
}

static void mark(struct SM83Core *cpu, int address, int use) {
    if (address < 0x8000) code_log[offset_of((struct GB *) cpu->master, address)] |= use;
}

static uint8_t hooked_load(struct SM83Core *cpu, uint16_t address) {
    uint8_t value = GBLoad8(cpu, address);
    mark(cpu, address, DATA);
    return watched[READ][address] ? hook(READ, address, value) : value;
}

static void hooked_store(struct SM83Core *cpu, uint16_t address, int8_t value) {
    GBStore8(cpu, address, watched[WRITE][address] ? hook(WRITE, address, (uint8_t) value) : value);
    if (watched[WRITTEN][address]) hook(WRITTEN, address, (uint8_t) value);
}

void CALL run_frame(struct mCore *core, uint8_t *log) {
    struct GB *gb = core->board;
    struct SM83Core *cpu = gb->cpu;
    uint32_t frame = gb->video.frameCounter;
    code_log = log, cpu->memory.load8 = hooked_load, cpu->memory.store8 = hooked_store;
    while (gb->video.frameCounter == frame || cpu->executionState != SM83_CORE_FETCH) {
        if (cpu->cycles >= cpu->nextEvent) {
            cpu->irqh.processEvents(cpu);
            continue;
        }
        if (cpu->executionState == SM83_CORE_FETCH && !cpu->irqPending) {
            if (watched[EXEC][cpu->pc]) hook(EXEC, cpu->pc, GBView8(cpu, cpu->pc, -1));
            frame = gb->video.frameCounter; /* The hook may have loaded a state. */
            struct SM83InstructionInfo info = { 0 };
            for (uint16_t at = cpu->pc, left = 1; left--; mark(cpu, at++, CODE))
                left += SM83Decode(GBView8(cpu, at, -1), &info);
        }
        SM83Tick(cpu);
    }
    cpu->memory.load8 = GBLoad8, cpu->memory.store8 = GBStore8;
}

static void ignore(struct mLogger *log, int category, enum mLogLevel level, const char *text, va_list rest) {}

struct mCore *CALL power_on(void *rom, size_t size, void *pixels) {
    static struct mLogger silent = { .log = ignore };
    mLogSetDefaultLogger(&silent);
    struct mCore *core = GBCoreCreate();
    core->init(core);
    mCoreInitConfig(core, NULL);
    mCoreConfigSetDefaultIntValue(&core->config, "sgb.borders", 0);
    core->loadConfig(core, &core->config);
    core->setVideoBuffer(core, pixels, GB_VIDEO_HORIZONTAL_PIXELS);
    core->loadROM(core, VFileFromMemory(rom, size));
    core->reset(core);
    return core;
}

void CALL power_off(struct mCore *core) { core->deinit(core); }
void CALL set_keys(struct mCore *core, uint32_t keys) { core->setKeys(core, keys); }
uint32_t CALL cycles(struct mCore *core) { return mTimingCurrentTime(core->timing); }
void CALL wake(struct mCore *core) { ((struct SM83Core *) core->cpu)->halted = false; }
size_t CALL state_size(struct mCore *core) { return core->stateSize(core); }
int CALL save_state(struct mCore *core, void *state) { return core->saveState(core, state); }
int CALL load_state(struct mCore *core, const void *state) { return core->loadState(core, state); }
int CALL rom_offset(struct mCore *core, int address) { return offset_of(core->board, address); }
int CALL view(struct mCore *core, int address) { return GBView8(core->cpu, address, -1); }
void CALL store(struct mCore *core, int address, int value) { GBStore8(core->cpu, address, value); }
void CALL on_access(int (CALL *given)(int, int, int)) { hook = given; }
uint8_t *CALL watched_by(int kind) { return watched[kind]; }

uint8_t *CALL region(struct mCore *core, int index) {
    struct GB *gb = core->board;
    struct GBMemory *memory = &gb->memory;
    return (uint8_t *[]){ memory->rom, memory->wram, memory->sram, memory->hram, gb->video.vram, gb->video.oam.raw }[index];
}

size_t CALL region_size(struct mCore *core, int index) {
    struct GB *gb = core->board;
    return (size_t[]){ gb->memory.romSize, 0x2000, gb->sramSize, 0x7F, 0x2000, 0xA0 }[index];
}

uint8_t *CALL cpu_register(struct mCore *core, int index) {
    struct SM83Core *cpu = core->cpu;
    return (void *[]){ &cpu->a, &cpu->f, &cpu->b, &cpu->c, &cpu->d, &cpu->e, &cpu->h, &cpu->l, &cpu->sp, &cpu->pc }[index];
}
