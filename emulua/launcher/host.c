/* A windowless mGBA: runs one Lua script on one ROM, and writes the script's console to stdout.
 *
 *   host SCRIPT ROM [SAVE]
 *
 * It writes no file: save memory starts as a copy of SAVE, and lives in memory. It runs at the console's
 * speed, unless the script sets the global `emulua_flat_out`. */

#include <mgba/flags.h> /* First, or the members of struct mCore shift. */
#if __has_include(<mgba/script/console.h>)
#define MGBA_0_11
#define ENABLE_DIRECTORIES /* The library has it, though its flags.h does not say so. */
#endif

#include <mgba-util/vfs.h>
#include <mgba/core/core.h>
#include <mgba/core/log.h>
#include <mgba/core/scripting.h>
#include <mgba/script/context.h>
#include <mgba/script/macros.h>
#ifdef MGBA_0_11
#include <mgba/debugger/debugger.h>
#include <mgba/script/base.h>
#include <mgba/script/console.h>
#endif

#include <signal.h>
#include <time.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#define SCREEN_SIDE 256
#define FLAT_OUT "emulua_flat_out"
#define MOST_LAG 0.05 /* Longer than this is a hold, and is not made up for. */

static struct mCore* core;
static struct mScriptContext context;
static uint32_t pixels[SCREEN_SIDE * SCREEN_SIDE];

static void log_nothing(struct mLogger* logger, int category, enum mLogLevel level, const char* format, va_list args) {}

static void log_line(struct mLogger* logger, int category, enum mLogLevel level, const char* format, va_list args) {
	vprintf(format, args);
	putchar('\n');
	fflush(stdout);
}

#ifdef MGBA_0_11 /* That wires the core's events to scripts itself, and gives them breakpoints through a debugger. */
static struct mDebugger debugger;
#define TRIGGER(name) mScriptContextTriggerCallback(&context, name, NULL)
#define RUN_TO_EVENT() mDebuggerRun(&debugger)
#define CHECK_BREAKPOINTS() debugger.platform->checkBreakpoints(debugger.platform)
#else
#define TRIGGER(name) mScriptContextTriggerCallback(&context, name)
#define RUN_TO_EVENT() core->runLoop(core)
#define CHECK_BREAKPOINTS()
#define EVENT(name) static void on_##name(void* unused) { TRIGGER(#name); }
EVENT(crashed) EVENT(sleep) EVENT(stop) EVENT(keysRead) EVENT(savedataUpdated) EVENT(alarm)
#endif

#include "debugger.c"
#include "shortcuts.c"

/* On 0.10, emu:readRegister leaks its result, and a trace reads millions. */
static uint32_t read_register(const char* name) {
	int32_t value = 0;
	core->readRegister(core, name, &value);
	return value;
}
mSCRIPT_BIND_FUNCTION(read_register_binding, U32, read_register, 1, CHARP, name);

/* A call from Lua for each word would take ten times as long. */
static void write_words(uint32_t address, struct mScriptString* data) {
	for (uint32_t at = 0, word; at + sizeof(word) <= data->size; at += sizeof(word)) {
		LOAD_32LE(word, at, data->buffer);
		core->rawWrite32(core, address + at, -1, word);
	}
}
mSCRIPT_BIND_VOID_FUNCTION(write_words_binding, write_words, 2, U32, address, STR, data);

static int fail(const char* what, const char* detail) {
	fprintf(stderr, "%s: %s\n", what, detail ? detail : "unknown cause");
	return 1;
}

static double now(void) {
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static struct VFile* copy_of_save(const char* path) {
	struct VFile* file = path ? VFileOpen(path, O_RDONLY) : NULL;
	struct VFile* copy = VFileMemChunk(NULL, file ? file->size(file) : 0);
	if (file) {
		file->read(file, copy->map(copy, copy->size(copy), MAP_WRITE), copy->size(copy));
		file->close(file);
	}
	return copy;
}

static bool flat_out(struct mScriptEngineContext* lua) {
	struct mScriptValue* value = lua->getGlobal(lua, FLAT_OUT);
	bool wanted = value && value->type == mSCRIPT_TYPE_MS_BOOL && value->value.u32;
	if (value) {
		mScriptValueDeref(value);
	}
	return wanted;
}

/* This is an event, as the library may not return for as long as the CPU sleeps. */
static void keep_pace(void* lua) {
	static double due;
	if (coasting()) {
		return;
	}
	due += (double) core->frameCycles(core) / core->frequency(core);
	double early = due - now();
	if (flat_out(lua) || early < -MOST_LAG) {
		due -= early;
	} else if (early > 0) {
		nanosleep(&(struct timespec) { .tv_nsec = early * 1e9 }, NULL);
	}
}

int main(int argc, char** argv) {
	if (argc < 3) {
		return fail("usage", "host SCRIPT ROM [SAVE]");
	}
#ifdef __linux__
	prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
	static struct mLogger silent = { .log = log_nothing }, console = { .log = log_line };
	mLogSetDefaultLogger(&silent);

	core = mCoreFind(argv[2]);
	if (!core || !core->init(core)) {
		return fail("mGBA does not recognise this ROM", argv[2]);
	}
	mCoreInitConfig(core, NULL);
	core->setVideoBuffer(core, (void*) pixels, SCREEN_SIDE);
	if (!mCoreLoadFile(core, argv[2])) {
		return fail("mGBA cannot load this ROM", argv[2]);
	}
	mCoreConfigSetDefaultIntValue(&core->config, "sgb.borders", 0);
	core->loadConfig(core, &core->config);
	core->loadSave(core, copy_of_save(argc > 3 ? argv[3] : NULL));
	core->reset(core);

	mScriptContextInit(&context);
	mScriptContextAttachStdlib(&context);
	mScriptContextAttachSocket(&context);
	mScriptContextRegisterEngines(&context);
	mScriptContextAttachLogger(&context, &console);
	mScriptContextAttachCore(&context, core);
#ifndef MGBA_0_11
	struct mCoreCallbacks callbacks = {
		.videoFrameEnded = on_frame, .coreCrashed = on_crashed, .sleep = on_sleep, .shutdown = on_stop,
		.keysRead = on_keysRead, .savedataUpdated = on_savedataUpdated, .alarm = on_alarm,
	};
	core->addCoreCallbacks(core, &callbacks);
#endif

	struct mScriptEngineContext* lua = HashTableLookup(&context.engines, "lua");
	struct VFile* script = VFileOpen(argv[1], O_RDONLY);
	if (!lua || !script) {
		return fail(lua ? "cannot open the script" : "this libmgba was built without Lua", argv[1]);
	}
	lua->setGlobal(lua, FLAT_OUT, &mSCRIPT_MAKE_BOOL(false));
	lua->setGlobal(lua, "emulua_register", &read_register_binding);
	lua->setGlobal(lua, "emulua_write_words", &write_words_binding);
	attach_debugger(lua);
	attach_shortcuts(lua);
#ifdef MGBA_0_11 /* Its own hooks go on top of ours. */
	mDebuggerInit(&debugger);
	mDebuggerAttach(&debugger, core);
#endif
	if (!lua->load(lua, argv[1], script) || !lua->run(lua)) {
		return fail("the script failed", lua->getError(lua));
	}

	core->addCoreCallbacks(core, &(struct mCoreCallbacks) { .videoFrameEnded = keep_pace, .context = lua });
	run();
}
