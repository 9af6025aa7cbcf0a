; The fixed bank's code that the NES and the SNES share. Each supplies pad_order, PAD_BITS and these macros:
;   idle                          waits for an interrupt, if the CPU can
;   far_jsr label, routine, bank  a labelled call into another bank
;   start_dma label               sends shadow, with the label on the store that starts it
;   illegal                       an instruction that stops the CPU

JOYPAD = $4016

.macro unless_pressed button, skip
        lda pressed
        and #button
        beq skip
.endmacro

.macro point pointer, address
        lda #<address
        sta pointer
        lda #>address
        sta pointer + 1
.endmacro

main_loop:
        jsr read_pad
main_calls_update:
        jsr update
main_calls_busy:
        jsr busy
main_calls_wait:
        jsr wait_frame
        jmp main_loop

new_game:
        lda #START_HEALTH
        sta health
        point score, START_SCORE
        rts

wait_frame:
        lda #0
        sta vblank_seen
wait_loop:
        idle
        lda vblank_seen
        beq wait_loop
        rts

count_frame:                            ; not inc, which writes twice on the NES
        ldx frames
        inx
frames_store:
        stx frames
        rts

; Sets pad and pressed.
read_pad:
        ldx #1
        stx JOYPAD
        dex
        stx JOYPAD
        ldy #0
@bit:   lda JOYPAD
        lsr
        tya
        bcc :+
        ora pad_order, x
:       tay
        inx
        cpx #PAD_BITS
        bne @bit
        eor pad
        sty pad
        and pad
        sta pressed
        rts

busy:   ldx #BUSY_TURNS
busy_loop:
        nop
        dex
        bne busy_loop
        rts

update: unless_pressed BUTTON_A, :+
update_calls_outer:
        jsr outer
:       unless_pressed BUTTON_B, :+
update_calls_first:
        jsr load_first
update_calls_second:
        jsr load_second
:       unless_pressed BUTTON_SELECT, :+
        far_jsr update_calls_slow, slow, 1
:       unless_pressed BUTTON_START, :+
update_calls_dma:
        jsr send
:       unless_pressed BUTTON_UP, :+
update_calls_dispatch:
        jsr dispatch
:       unless_pressed BUTTON_DOWN, :+
update_calls_crash:
        jsr crash
:       rts

outer:  nop
        far_jsr outer_calls_middle, middle, 1
        rts

load_first:
        point source, first_table
        point target, buffer
first_calls_copy:
        jsr copy
        rts

load_second:
        point source, second_table
        point target, buffer
second_calls_copy:
        jsr copy
        rts

; Copies 8 bytes from source to target.
copy:   ldy #0
copy_load:
        lda (source), y
copy_store:
        sta (target), y
        iny
        cpy #8
        bne copy_load
        rts

send:   ldx #0
:       txa
        clc
        adc #SHADOW_FIRST
shadow_store:
        sta shadow, x
        inx
        cpx #8
        bne :-
        start_dma dma_start
        rts

dispatch:
        ldx #0                          ; the entry's offset
        lda handlers, x
        sta handler
        lda handlers + 1, x
        sta handler + 1
dispatch_jump:
        jmp (handler)

add_score:
        clc
        lda score
        adc #<SCORE_STEP
score_store:
        sta score
        lda score + 1
        adc #>SCORE_STEP
        sta score + 1
        rts

crash:  nop
crash_calls_broken:
        jsr broken
        rts

broken: nop
jam:    illegal
        rts

; The program runs none of the rest of this file.
add_pair:
        stx addend
        clc
        adc addend
        sta sum
        rts

forever:
        lda #1
        sta health
forever_loop:
        jmp forever_loop

never_called:
        lda #0
never_store:
        sta health
        rts

handlers:
        .addr add_score, add_score
lookalike:
        .byte $85, health               ; sta health
        .include "tables.inc"
