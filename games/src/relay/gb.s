; Relay for the Game Boy: MBC1, 64 KiB of ROM, 8 KiB of battery RAM. GNU as, -march=gbz80.

        .include "shared.inc"           ; written by scripts/build-games

P1 = 0xFF00
IF_ = 0xFF0F
NR52 = 0xFF26
LCDC = 0xFF40
DMA = 0x46                              ; for ldh
HRAM = 0xFF80
IE = 0xFFFF
MBC_ROM_BANK = 0x2000
IDLE_BANK = 3

        .global dma_target, dma_routine, dma_start
dma_target = 0xFE00

; Switches in bank A.
        .macro map
        ld (mapped_bank), a
        ld (MBC_ROM_BANK), a
        .endm

        .macro enter_bank number
        ld a, (mapped_bank)
        push af
        ld a, \number
        map
        .endm

        .macro leave_bank
        pop af
        map
        .endm

        .macro unless_pressed button, skip
        ld a, (pressed)
        and \button
        jr z, \skip
        .endm

        .section .bank0, "x"
        .org 0x40
vblank: push af
        push hl
vblank_calls_count:
        call count_frame
        ld hl, vblank_seen
        ld (hl), 1
        pop hl
        pop af
        reti

        .org 0x100
        nop
        jp reset
        .byte 0xCE, 0xED, 0x66, 0x66    ; mGBA recognises a Game Boy ROM by these
        .org 0x134
        .ascii "RELAY"
        .org 0x147
        .byte 0x03, 0x01, 0x02, 0x01    ; MBC1+RAM+battery, 64 KiB, 8 KiB, overseas
        .org 0x150                      ; the build fills in the checksums

reset:  di
        xor a
        ld (NR52), a
        ld hl, 0xC000
.Lclear_wram:
        ldi (hl), a
        bit 5, h
        jr z, .Lclear_wram
        ld sp, 0xE000

        ld hl, .Ldma_code
        ld de, HRAM
        ld b, .Ldma_end - .Ldma_code
.Linstall:                              ; not through copy, whose only callers are the two loads
        ldi a, (hl)
        ld (de), a
        inc de
        dec b
        jr nz, .Linstall

        ld a, IDLE_BANK
        map
        ld a, START_HEALTH
        ld (health), a
        ld hl, score
        ld (hl), START_SCORE & 255
        inc hl
        ld (hl), START_SCORE >> 8
        ld a, 0x91                      ; LCD and background on
        ld (LCDC), a
        xor a
        ld (IF_), a
        inc a
        ld (IE), a                      ; vblank only
        ei
        jr main_calls_wait

main_loop:
        call read_pad
main_calls_update:
        call update
main_calls_busy:
        call busy
main_calls_wait:
        call wait_frame
        jr main_loop

wait_frame:
        xor a
        ld (vblank_seen), a
wait_loop:
        halt
        nop
        ld a, (vblank_seen)
        and a
        jr z, wait_loop
        ret

count_frame:
        ld a, (frames)
        inc a
frames_store:
        ld (frames), a
        ret

; Sets pad and pressed.
read_pad:
        ld hl, P1
        ld (hl), 0x20                   ; directions
        ld a, (hl)                      ; the first read gives the lines time to settle
        ld a, (hl)
        and 0x0F
        swap a
        ld b, a
        ld (hl), 0x10                   ; buttons, which are slower
        push hl
        pop hl
        ld a, (hl)
        ld (hl), 0x30
        and 0x0F
        or b
        cpl
        ld b, a
        ld a, (pad)
        cpl
        and b
        ld (pressed), a
        ld a, b
        ld (pad), a
        ret

busy:   ld b, BUSY_TURNS
busy_loop:
        nop
        dec b
        jr nz, busy_loop
        ret

update: unless_pressed BUTTON_A, .Lnot_a
update_calls_outer:
        call outer
.Lnot_a:
        unless_pressed BUTTON_B, .Lnot_b
update_calls_first:
        call load_first
update_calls_second:
        call load_second
.Lnot_b:
        unless_pressed BUTTON_SELECT, .Lnot_select
        enter_bank 1
update_calls_slow:
        call slow
        leave_bank
.Lnot_select:
        unless_pressed BUTTON_START, .Lnot_start
update_calls_dma:
        call send
.Lnot_start:
        unless_pressed BUTTON_UP, .Lnot_up
update_calls_dispatch:
        call dispatch
.Lnot_up:
        unless_pressed BUTTON_DOWN, .Lnot_down
update_calls_crash:
        call crash
.Lnot_down:
        ret

outer:  enter_bank 1
outer_calls_middle:
        call middle
        leave_bank
        ret

far_call:
        enter_bank 2
far_calls_inner:
        call inner
        leave_bank
        ret

load_first:
        ld hl, first_table
        ld de, buffer
first_calls_copy:
        call copy
        ret

load_second:
        ld hl, second_table
        ld de, buffer
second_calls_copy:
        call copy
        ret

; Copies 8 bytes from HL to DE.
copy:   ld b, 8
copy_load:
        ldi a, (hl)
copy_store:
        ld (de), a
        inc de
        dec b
        jr nz, copy_load
        ret

send:   ld hl, shadow
        ld a, SHADOW_FIRST
shadow_store:
        ldi (hl), a
        inc a
        bit 3, l
        jr z, shadow_store
        di                              ; an interrupt could reach neither ROM nor the stack
        call dma_routine
        ei
        ret

; Runs from high RAM, the only memory that the CPU can reach during the DMA.
.Ldma_code:
        ld a, shadow >> 8
.Ldma_start:
        ldh (DMA), a
        ld a, 40
.Ldma_wait:
        dec a
        jr nz, .Ldma_wait
        ret
.Ldma_end:
dma_routine = HRAM
dma_start = HRAM + (.Ldma_start - .Ldma_code)

dispatch:
        ld de, 0                        ; the entry's offset
        ld hl, handlers
        add hl, de
        ldi a, (hl)
        ld h, (hl)
        ld l, a
dispatch_jump:
        jp (hl)

add_score:
        ld a, (score)
        add a, SCORE_STEP & 255
score_store:
        ld (score), a
        ld a, (score + 1)
        adc a, SCORE_STEP >> 8
        ld (score + 1), a
        ret

crash:  nop
crash_calls_broken:
        call broken
        ret

broken: nop
jam:    .byte 0xD3
.Lstuck:                                ; some emulators carry on
        jr .Lstuck

; The program runs none of the rest of this bank.
add_pair:
        add a, b
        ld (sum), a
        ret

forever:
        ld a, 1
        ld (health), a
forever_loop:
        jr forever_loop

never_called:
        xor a
never_store:
        ld (health), a
        ret

decoy:  nop
decoy_call:
        call other
        ret

other:  ret

handlers:
        .word add_score, add_score
lookalike:
        .byte 0xEA                      ; ld (health), a
        .word health
        .include "tables.inc"

        .section .bank1, "x"
middle: ld hl, decoy_call + 3
        push hl
        push af
        push bc
        push de
        ld bc, 0x1234
middle_calls_far:
        call far_call
        pop de
        pop bc
        pop af
        pop hl
        ret

slow:   push bc
        ld a, (frames)
        ld b, a
slow_loop:
        ld a, (frames)
        sub a, b
        cp 2
        jr c, slow_loop
        pop bc
        ret

        .section .bank2, "x"
inner:  ld b, DAMAGE
inner_load:
        ld a, (health)
        sub a, b
inner_store:
        ld (health), a
        ret

        .org middle_calls_far - middle
twin_call:                              ; never runs
        call other
        ret
