@ Tiny Quest for the Game Boy Advance, with SRAM. GNU as.
@ It makes no BIOS calls and takes no interrupts, so it runs without a BIOS.
@ All of it is ARM code but take_damage. After reset these registers do not change:
@   r8 = EWRAM, r9 = IO

        .syntax unified
        .cpu arm7tdmi
        .include "shared.inc"           @ written by scripts/build-games

EWRAM = 0x02000000
EWRAM_SIZE = 0x40000                    @ also the distance to its first mirror
IWRAM = 0x03000000
IWRAM_SIZE = 0x8000
IO = 0x04000000
DISPCNT = 0x00
VCOUNT = 0x06
BG0CNT = 0x08
KEYINPUT = 0x130
PALETTE = 0x05000000
VRAM = 0x06000000
CART_RAM = 0x0E000000
MAP_BLOCK = 4
SCREEN = VRAM + MAP_BLOCK * 0x800
MARGIN = 2

@ A load or a store of one of the game's variables.
        .macro var op, register, name
        \op \register, [r8, #\name - EWRAM]
        .endm

@ Points r1 at a cell of the tile map.
        .macro seek row, column
        ldr r1, =SCREEN + ((\row) * 32 + MARGIN + (\column)) * 2
        .endm

        .macro print_at row, text
        seek \row, 0
        ldr r0, =\text
        bl print
        .endm

        .macro on_press button, routine
        tst r7, #\button
        blne \routine
        .endm

        .text
        .arm
.Lheader:
        b reset
        .org 0xA0
        .ascii "TINY QUEST\0\0", "ZTQE", "00"
        .byte 0x96
        .org 0xC0                       @ the build fills in the checksum
        b .Lheader                      @ a backward branch here tells mGBA that this is not multiboot

        .global reset
reset:  mov r8, #EWRAM
        mov r9, #IO
        mov r0, #0x80                   @ screen off
        strh r0, [r9, #DISPCNT]
        mov r0, #EWRAM
        mov r1, #EWRAM_SIZE
        bl clear
        mov r0, #IWRAM
        mov r1, #IWRAM_SIZE
        bl clear
        mov r0, #VRAM
        mov r1, #(MAP_BLOCK + 1) * 0x800
        bl clear
        ldr sp, =IWRAM + 0x7F00

        ldr r0, =font
        ldr r1, =VRAM + FIRST_TILE * 32
        mov r2, #FONT_SIZE
.Lfont_row:
        ldrb r3, [r0], #1
        mov r5, #8
.Lfont_pixel:                           @ one bit to four, with the leftmost pixel lowest
        lsrs r3, r3, #1
        lsl r4, r4, #4
        orrcs r4, r4, #1
        subs r5, r5, #1
        bne .Lfont_pixel
        str r4, [r1], #4
        subs r2, r2, #1
        bne .Lfont_row

        print_at TITLE_TEXT_ROW, title_text
        print_at HEALTH_TEXT_ROW, health_text
        print_at ROLL_TEXT_ROW, roll_text
        print_at STORY_TEXT_ROW, story_text

        mov r0, #START_HEALTH
        var strb, r0, health
        mov r0, #START_COINS
        var strb, r0, coins
        ldr r0, =START_SCORE
        var strh, r0, score
        ldr r0, =RNG_SEED
        var strh, r0, rng
        bl draw

        ldr r0, =0x7FFF3060             @ white on dark blue
        mov r1, #PALETTE
        str r0, [r1]
        mov r0, #MAP_BLOCK << 8
        strh r0, [r9, #BG0CNT]
        mov r0, #0x100                  @ mode 0, background 0 on
        strh r0, [r9, #DISPCNT]

wait_frame:
        ldrh r0, [r9, #VCOUNT]
        cmp r0, #160
        bhs wait_frame
.Lwait_vblank:
        ldrh r0, [r9, #VCOUNT]
        cmp r0, #160
        blo .Lwait_vblank
main_loop:
        bl read_pad
        bl tick
        bl handle_buttons
        bl draw
        b wait_frame

@ Clears r1 bytes at r0, 32 at a time. Needs no stack.
clear:  adr r2, .Lzeros
        ldm r2, {r2-r7, r10, r11}
.Lclear_block:
        stmia r0!, {r2-r7, r10, r11}
        subs r1, r1, #32
        bne .Lclear_block
        bx lr
.Lzeros:
        .space 32

@ Sets pad and pressed.
read_pad:
        add r0, r9, #KEYINPUT
        ldrh r0, [r0]
        mvn r0, r0
        var ldrb, r1, pad
        var strb, r0, pad
        bic r0, r0, r1
        var strb, r0, pressed
        bx lr

@ Counts the frame and steps rng.
tick:   var ldrh, r0, frames
        add r0, r0, #1
        var strh, r0, frames
        var ldrh, r0, rng
        lsrs r0, r0, #1
        eorcs r0, r0, #RNG_TAPS
        var strh, r0, rng
        bx lr

handle_buttons:
        push {lr}
        var ldrb, r7, pressed
        tst r7, #1
        ldrne r0, =take_damage + 1
        movne lr, pc
        bxne r0
        on_press 2, heal
        on_press 4, roll_dice
        on_press 8, save_game
        on_press 64, add_score
        on_press 128, add_coin
        var ldrb, r1, pad
        tst r1, #16 | 32
        popeq {pc}
        var ldrb, r0, x_
        tst r1, #16
        addne r0, r0, #1
        tst r1, #32
        subne r0, r0, #1
        var strb, r0, x_
        pop {pc}

heal:   var ldrb, r0, health
        cmp r0, #255
        addlo r0, r0, #1
        add r1, r8, #EWRAM_SIZE
heal_store:
        strb r0, [r1, #health - EWRAM]
        bx lr

        .thumb
take_damage:
        ldr r1, =health
damage_load:
        ldrb r0, [r1]
        subs r0, #DAMAGE
        bcs damage_store
        movs r0, #0
damage_store:
        strb r0, [r1]
        bx lr
        .arm
        .balign 4

roll_dice:
        var ldrb, r0, rng
        var strb, r0, roll
        bx lr

save_game:
        mov r1, #CART_RAM
        mov r0, #'T'
        strb r0, [r1]
        mov r0, #'Q'
        strb r0, [r1, #1]
        var ldrb, r0, health
        strb r0, [r1, #2]
        var ldrb, r0, saves
        add r0, r0, #1
        var strb, r0, saves
        strb r0, [r1, #3]
        bx lr

add_score:
        var ldrh, r0, score
        add r0, r0, #SCORE_STEP
        var strh, r0, score
        bx lr

add_coin:
        var ldrb, r0, coins
        add r0, r0, #1
        and r1, r0, #0x0F
        cmp r1, #10
        addhs r0, r0, #6
        cmp r0, #0xA0
        movhs r0, #0
        var strb, r0, coins
        bx lr

@ Redraws the numbers and the bar.
draw:   push {lr}
        var ldrb, r0, roll
        seek ROLL_TEXT_ROW, 5
        bl print_number
        var ldrb, r4, health
        mov r0, r4
        seek HEALTH_TEXT_ROW, 7
        bl print_number
        seek BAR_ROW, 0
        lsr r4, r4, #1                  @ pixels left to fill
        mov r2, #BAR_CELLS
.Lcell: cmp r4, #8
        movlo r0, r4
        movhs r0, #8
        sub r4, r4, r0
        add r0, r0, #BAR_TILE
        strh r0, [r1], #2
        subs r2, r2, #1
        bne .Lcell
        pop {pc}

@ Prints r0 at r1 as three digits.
print_number:
        push {lr}
        mov r2, #100
        bl print_digit
        mov r2, #10
        bl print_digit
        add r0, r0, #DIGIT_TILE
        strh r0, [r1]
        pop {pc}

@ Prints r0 / r2 at r1, advances r1 and leaves the remainder in r0.
print_digit:
        mov r3, #DIGIT_TILE - 1
.Lsubtract:
        add r3, r3, #1
        subs r0, r0, r2
        bcs .Lsubtract
        add r0, r0, r2
        strh r3, [r1], #2
        bx lr

@ Prints the text at r0 to r1.
print:  ldrb r2, [r0], #1
        cmp r2, #TEXT_END
        bxeq lr
        strh r2, [r1], #2
        b print

never_called:
        mov r0, #0
        var strb, r0, health
        bx lr

        .pool
        .ascii "SRAM_V113\0\0\0"        @ emulators choose the kind of save by this
        .include "text.inc"
font:   .incbin "font.bin"
        .balign 4
