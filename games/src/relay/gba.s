@ Relay for the Game Boy Advance, with SRAM. GNU as.
@ Of the BIOS it needs only the IRQ dispatcher. It is ARM code up to middle.

        .syntax unified
        .cpu arm7tdmi
        .include "shared.inc"           @ written by scripts/build-games

EWRAM = 0x02000000
STACK = 0x03007F00
IRQ_STACK = 0x03007FA0
IRQ_HANDLER = 0x03007FFC
IO = 0x04000000
DISPCNT = 0x00
DISPSTAT = 0x04
DMA3 = 0xD4
KEYINPUT = 0x130
IE = 0x200
IF = 0x202
IME = 0x208
LOCALS = 16

        .global dma_target
dma_target = EWRAM + 0x400

        .macro unless_pressed button
        tst r4, #\button
        beq 1f
        .endm

        .text
        .arm
.Lheader:
        b reset
        .org 0xA0
        .ascii "RELAY\0\0\0\0\0\0\0", "ZRLE", "00"
        .byte 0x96
        .org 0xC0                       @ the build fills in the checksum
        b .Lheader                      @ a backward branch here tells mGBA that this is not multiboot

        .global reset
reset:  msr cpsr_c, #0xD2               @ IRQ mode
        ldr sp, =IRQ_STACK
        msr cpsr_c, #0x1F               @ system mode, interrupts on
        ldr sp, =STACK
        mov r0, #0
        mov r1, #EWRAM
        mov r2, #0x800
1:      subs r2, r2, #4
        str r0, [r1, r2]
        bne 1b
        mov r0, #START_HEALTH
        strb r0, [r1, #health - EWRAM]
        mov r0, #START_SCORE
        strh r0, [r1, #score - EWRAM]
        ldr r0, =vblank
        ldr r1, =IRQ_HANDLER
        str r0, [r1]
        mov r1, #IO
        mov r0, #0x100                  @ mode 0, background 0 on
        strh r0, [r1, #DISPCNT]
        mov r0, #8                      @ interrupt on vblank
        strh r0, [r1, #DISPSTAT]
        mov r0, #1
        str r0, [r1, #IE]
        str r0, [r1, #IME]
        b main_calls_wait

main_loop:
        bl read_pad
main_calls_update:
        bl update
main_calls_busy:
        bl busy
main_calls_wait:
        bl wait_frame
        b main_loop

wait_frame:
        ldr r1, =vblank_seen
        mov r0, #0
        strb r0, [r1]
wait_loop:
        ldrb r0, [r1]
        cmp r0, #0
        beq wait_loop
        bx lr

@ The BIOS calls this in IRQ mode, having saved r0-r3, r12 and lr.
vblank: push {r4, lr}
        ldr r4, =IO + IF
vblank_calls_count:
        bl count_frame
        mov r0, #1
        strh r0, [r4]
        ldr r1, =vblank_seen
        strb r0, [r1]
        pop {r4, lr}
        bx lr

count_frame:
        ldr r1, =frames
        ldrb r0, [r1]
        add r0, r0, #1
frames_store:
        strb r0, [r1]
        bx lr

@ Sets pad and pressed.
read_pad:
        ldr r0, =IO + KEYINPUT
        ldrh r0, [r0]
        mvn r0, r0
        ldr r2, =pad
        ldrb r1, [r2]
        strb r0, [r2]
        bic r0, r0, r1
        strb r0, [r2, #pressed - pad]
        bx lr

busy:   mov r0, #BUSY_TURNS
busy_loop:
        nop
        subs r0, r0, #1
        bne busy_loop
        bx lr

update: push {r4, lr}
        ldr r4, =pressed
        ldrb r4, [r4]
        unless_pressed BUTTON_A
update_calls_outer:
        bl outer
1:      unless_pressed BUTTON_B
update_calls_first:
        bl load_first
update_calls_second:
        bl load_second
1:      unless_pressed BUTTON_SELECT
update_calls_slow:
        bl slow
1:      unless_pressed BUTTON_START
update_calls_dma:
        bl send
1:      unless_pressed BUTTON_UP
update_calls_dispatch:
        bl dispatch
1:      unless_pressed BUTTON_DOWN
update_calls_crash:
        bl crash
1:      pop {r4, pc}

outer:  push {lr}
        ldr r0, =middle + 1
        mov lr, pc
outer_calls_middle:
        bx r0
        pop {pc}

far_call:
        push {r4, lr}
        ldr r4, =inner + 1
        mov lr, pc
far_calls_inner:
        bx r4
        pop {r4, lr}
        bx lr

load_first:
        push {lr}
        ldr r0, =first_table
        ldr r1, =buffer
first_calls_copy:
        bl copy
        pop {pc}

load_second:
        push {lr}
        ldr r0, =second_table
        ldr r1, =buffer
second_calls_copy:
        bl copy
        pop {pc}

@ Copies 8 bytes from r0 to r1.
copy:   mov r2, #8
copy_load:
        ldrb r3, [r0], #1
copy_store:
        strb r3, [r1], #1
        subs r2, r2, #1
        bne copy_load
        bx lr

slow:   push {r4}
        ldr r1, =frames
        ldrb r4, [r1]
slow_loop:
        ldrb r0, [r1]
        sub r0, r0, r4
        tst r0, #0xFE                   @ by 2 or more, in 8 bits
        beq slow_loop
        pop {r4}
        bx lr

send:   ldr r1, =shadow
        mov r0, #SHADOW_FIRST
shadow_store:
        strb r0, [r1], #1
        add r0, r0, #1
        tst r1, #8
        beq shadow_store
        ldr r0, =shadow
        ldr r1, =dma_target
        ldr r2, =0x84000000 + 0x100 / 4 @ at once, in words
        ldr r3, =IO + DMA3
dma_start:
        stmia r3, {r0-r2}
        nop                             @ the DMA begins two cycles late
        nop
        bx lr

dispatch:
        mov r0, #0                      @ the entry's index
        ldr r1, =handlers
dispatch_jump:
        ldr pc, [r1, r0, lsl #2]

add_score:
        ldr r1, =score
        ldrh r0, [r1]
        add r0, r0, #SCORE_STEP
score_store:
        strh r0, [r1]
        bx lr

crash:  push {lr}
crash_calls_broken:
        bl broken
        pop {pc}

broken: nop
jam:    .inst 0xE7F000F0
        b .                             @ Mesen takes it for a load, and carries on

@ The program runs none of the rest of the ARM code.
add_pair:
        add r0, r0, r1
        ldr r1, =sum
        strb r0, [r1]
        bx lr

forever:
        ldr r1, =health
        mov r0, #1
        strb r0, [r1]
forever_loop:
        b forever_loop

never_called:
        mov r0, #0
        ldr r1, =health
never_store:
        strb r0, [r1]
        bx lr

        .pool

        .thumb
middle: push {r7, lr}
        sub sp, #LOCALS                 @ never written
        mov r7, sp
        ldr r0, =decoy_call + 4 + 1
        push {r0}
        push {r4, r5}
        ldr r3, =far_call
middle_calls_far:
        bl call_via_r3                  @ Thumb's bl cannot reach ARM code by itself
        pop {r4, r5}
        mov sp, r7
        add sp, #LOCALS
        pop {r7}
        pop {r0}
        bx r0

call_via_r3:
        bx r3

inner:  ldr r1, =health
inner_load:
        ldrb r0, [r1]
        subs r0, #DAMAGE
inner_store:
        strb r0, [r1]
        bx lr

decoy:  push {lr}                       @ never runs
decoy_call:
        bl other
twin_call:
        bl other
        pop {pc}

other:  bx lr

        .pool
handlers:
        .word add_score, add_score
lookalike:
        .word 0xE59F1000, 0xE5C10000, health    @ ldr r1, [pc]; strb r0, [r1]; the literal
        .include "tables.inc"
        .ascii "SRAM_V113\0\0\0"        @ emulators choose the kind of save by this
