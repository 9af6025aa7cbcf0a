/* Work that the embedded host leaves out, because nobody would get its result. The game cannot tell. */

#include <mgba/internal/gb/gb.h>
#include <mgba/internal/gba/gba.h>

#ifdef MGBA_0_11 /* Its sound and its events are made otherwise, so it does everything. */
static bool coasting(void) { return false; }
static void attach_shortcuts(struct mScriptEngineContext* lua) {}
#else

/* So many frames pass before the next of which Lua hears. Only that one is drawn. */
static uint32_t unseen;

static bool coasting(void) { return unseen; }
static void coast(uint32_t frames) { unseen = frames; }
mSCRIPT_BIND_VOID_FUNCTION(coast_binding, coast, 1, U32, frames);

static void on_frame(void* unused) {
	if (unseen) {
		--unseen;
	} else {
		TRIGGER("frame");
	}
	if (gba) { /* It counts down just after this, and the Game Boy just before. */
		gba->video.frameskipCounter = unseen ? 2 : 0;
	} else { /* A Super Game Boy takes data from the picture, and can freeze it. */
		gb->video.frameskipCounter = unseen && !(gb->model & GB_MODEL_SGB);
	}
}

/* These two take the place of the mixers, at the same moments. The channels go on as far as they would have, so their
 * registers and their part of a state are the same. */
static void pass_gb_samples(struct mTiming* timing, void* context, uint32_t late) {
	struct GBAudio* audio = context;
	int32_t period = audio->sampleInterval * audio->timingFactor, interval = period / GB_MAX_SAMPLES;
	int32_t due = (mTimingCurrentTime(timing) - audio->lastSample) / interval;
	due = due < GB_MAX_SAMPLES ? due : GB_MAX_SAMPLES;
	if (due > audio->sampleIndex) {
		audio->p = NULL; /* Or it would mix. */
		GBAudioRun(audio, audio->lastSample + (due - 1) * interval, 0xF);
		audio->p = gb, audio->ch4.nSamples = audio->ch4.samples = 0;
		audio->sampleIndex = due % GB_MAX_SAMPLES;
		audio->lastSample += due / GB_MAX_SAMPLES * period;
	}
	mTimingSchedule(timing, &audio->sampleEvent, period - late);
}

static void pass_gba_samples(struct mTiming* timing, void* context, uint32_t late) {
	enum { PERIOD = 1024 };
	struct GBAAudio* audio = context;
	int32_t all = 2 << GBARegisterSOUNDBIASGetResolution(audio->soundbias);
	int32_t due = (mTimingCurrentTime(timing) - late - audio->lastSample) / audio->sampleInterval;
	due = due < all ? due : all;
	if (due > audio->sampleIndex) {
		GBAudioRun(&audio->psg, audio->lastSample + (due - 1) * audio->sampleInterval, 0xF);
		audio->sampleIndex = due;
	}
	if (audio->sampleIndex == all) {
		audio->sampleIndex = 0, audio->lastSample += PERIOD;
	}
	memset(audio->chA.samples, audio->chA.samples[all - 1], sizeof(audio->chA.samples));
	memset(audio->chB.samples, audio->chB.samples[all - 1], sizeof(audio->chB.samples));
	mTimingSchedule(timing, &audio->sampleEvent, PERIOD - late);
}

/* EMULUA_PLAIN switches all this off, for the tests that compare. */
static void attach_shortcuts(struct mScriptEngineContext* lua) {
	if (getenv("EMULUA_PLAIN")) {
		return;
	}
	if (gba) {
		gba->audio.sampleEvent.callback = pass_gba_samples;
	} else {
		gb->audio.sampleEvent.callback = pass_gb_samples;
	}
	lua->setGlobal(lua, "emulua_coast", &coast_binding);
}
#endif
