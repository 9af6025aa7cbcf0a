/* cffi reads this too, so it has no includes. CALL is the caller's convention. */

CALL void on_access(int (CALL *hook)(int kind, int address, int value));
CALL uint8_t *watched_by(int kind);
CALL struct mCore *power_on(void *rom, size_t size, void *pixels);
CALL void power_off(struct mCore *core);
CALL void run_frame(struct mCore *core, uint8_t *log);
CALL void set_keys(struct mCore *core, uint32_t keys);
CALL uint32_t cycles(struct mCore *core);
CALL void wake(struct mCore *core);
CALL size_t state_size(struct mCore *core);
CALL int save_state(struct mCore *core, void *state);
CALL int load_state(struct mCore *core, const void *state);
CALL int rom_offset(struct mCore *core, int address);
CALL int view(struct mCore *core, int address);
CALL void store(struct mCore *core, int address, int value);
CALL uint8_t *region(struct mCore *core, int index);
CALL size_t region_size(struct mCore *core, int index);
CALL uint8_t *cpu_register(struct mCore *core, int index);
