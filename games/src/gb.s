; Tiny Quest for the Game Boy: MBC1, 64 KiB of ROM, 8 KiB of battery RAM. GNU as, -march=gbz80.

        .include "shared.inc"           ; written by scripts/build-games

P1 = 0xFF00
IF_ = 0xFF0F
NR52 = 0xFF26
LCDC = 0xFF40
SCY = 0xFF42
SCX = 0xFF43
LY = 0xFF44
BGP = 0xFF47
IE = 0xFFFF
MBC_RAM_GATE = 0x0000
MBC_ROM_BANK = 0x2000
CART_RAM = 0xA000
ECHO = 0x2000                           ; from work RAM to its mirror
SCREEN = 0x9800 + 1                     ; the tile map, past the left margin
RIGHT_MARGIN = 19

        .section .bank0, "x"
        .org 0x40
vblank: reti                            ; only there to end the halt

        .org 0x100
        nop
        jp reset
        .byte 0xCE, 0xED, 0x66, 0x66    ; mGBA recognises a Game Boy ROM by these
        .org 0x134
        .ascii "TINY QUEST"
        .org 0x147
        .byte 0x03, 0x01, 0x02, 0x01    ; MBC1+RAM+battery, 64 KiB, 8 KiB, overseas
        .org 0x150                      ; the build fills in the checksums

reset:  di
        ld a, (LCDC)
        add a, a
        jr nc, .Llcd_is_off
.Lwait: ld a, (LY)                      ; the LCD may only be turned off in vblank
        cp 144
        jr c, .Lwait
.Llcd_is_off:
        xor a
        ld (LCDC), a
        ld (NR52), a
        ld (SCY), a
        ld (SCX), a
        ld hl, 0xC000                   ; work RAM, which holds the stack, so no calls yet
.Lclear_wram:
        ldi (hl), a
        bit 5, h
        jr z, .Lclear_wram
        ld h, 0x80
.Lclear_vram:
        ldi (hl), a
        bit 5, h
        jr z, .Lclear_vram
        ld hl, 0xFF80                   ; high RAM, and IE after it
.Lclear_hram:
        ld (hl), a
        inc l
        jr nz, .Lclear_hram
        ld sp, 0xE000

        ld hl, 0x8000 + FIRST_TILE * 16
        ld de, font
.Lcopy_font:
        ld a, (de)
        inc de
        ldi (hl), a                     ; both bit planes
        ldi (hl), a
        ld a, h
        cp (0x8000 + FIRST_TILE * 16 + FONT_SIZE * 2) >> 8
        jr nz, .Lcopy_font

        ld de, title_text
        ld hl, SCREEN + TITLE_TEXT_ROW * 32
        call print
        ld de, health_text
        ld hl, SCREEN + HEALTH_TEXT_ROW * 32
        call print
        ld de, roll_text
        ld hl, SCREEN + ROLL_TEXT_ROW * 32
        call print
        ld de, story_text
        ld hl, SCREEN + STORY_TEXT_ROW * 32
        call print

        ld a, START_HEALTH
        ld (health), a
        ld a, START_COINS
        ld (coins), a
        ld hl, score
        ld (hl), START_SCORE & 255
        inc hl
        ld (hl), START_SCORE >> 8
        ld hl, rng
        ld (hl), RNG_SEED & 255
        inc hl
        ld (hl), RNG_SEED >> 8
        call draw

        ld a, 0xE4
        ld (BGP), a
        ld a, 0x91                      ; LCD and background on, tiles at 0x8000
        ld (LCDC), a
        xor a
        ld (IF_), a
        inc a
        ld (MBC_ROM_BANK), a
        ld (IE), a                      ; vblank only
        ei

wait_frame:
        halt
        nop
main_loop:
        call read_pad
        call tick
        call handle_buttons
        call draw
        jr wait_frame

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

; Counts the frame and steps rng.
tick:   ld hl, frames
        inc (hl)
        jr nz, .Lstep_rng
        inc hl
        inc (hl)
.Lstep_rng:
        ld hl, rng + 1
        ldd a, (hl)
        srl a
        rr (hl)
        jr nc, .Lno_taps
        xor RNG_TAPS >> 8
.Lno_taps:
        inc hl
        ld (hl), a
        ret

; Keeps pressed in C, which the routines that it calls leave alone.
handle_buttons:
        ld a, (pressed)
        ld c, a
        bit 0, c
        jr z, .Lno_damage
        ld a, 2
        ld (MBC_ROM_BANK), a
        call take_damage
        ld a, 1
        ld (MBC_ROM_BANK), a
.Lno_damage:
        bit 1, c
        call nz, heal
        bit 2, c
        call nz, roll_dice
        bit 3, c
        call nz, save_game
        bit 6, c
        call nz, add_score
        bit 7, c
        call nz, add_coin
        ld a, (pad)
        ld hl, x_
        bit 4, a
        jr z, .Lnot_right
        inc (hl)
.Lnot_right:
        bit 5, a
        ret z
        dec (hl)
        ret

roll_dice:
        ld a, (rng)
        ld (roll), a
        ret

save_game:
        ld a, 0x0A
        ld (MBC_RAM_GATE), a
        ld hl, CART_RAM
        ld a, 'T'
        ldi (hl), a
        ld a, 'Q'
        ldi (hl), a
        ld a, (health)
        ldi (hl), a
        ld a, (saves)
        inc a
        ld (saves), a
        ld (hl), a
        xor a
        ld (MBC_RAM_GATE), a
        ret

add_score:
        ld hl, score
        ld a, (hl)
        add a, SCORE_STEP & 255
        ldi (hl), a
        ld a, (hl)
        adc a, SCORE_STEP >> 8
        ld (hl), a
        ret

add_coin:
        ld a, (coins)
        add a, 1
        daa
        ld (coins), a
        ret

; Redraws the numbers and the bar. All of it fits in vblank.
draw:   ld a, (roll)
        ld hl, SCREEN + ROLL_TEXT_ROW * 32 + 5
        call print_number
        ld a, (health)
        ld d, a
        ld hl, SCREEN + HEALTH_TEXT_ROW * 32 + 7
        call print_number
        ld hl, SCREEN + BAR_ROW * 32
        srl d                           ; pixels left to fill
        ld b, BAR_CELLS
.Lcell: ld a, d
        sub a, 8
        ld d, a
        ld a, BAR_TILE + 8
        jr nc, .Lput_cell
        add a, d                        ; D is negative: the pixels that this cell lacks
        ld d, 0
.Lput_cell:
        ldi (hl), a
        dec b
        jr nz, .Lcell
        ret

; Prints A at HL as three digits.
print_number:
        ld c, 100
        call print_digit
        ld c, 10
        call print_digit
        add a, DIGIT_TILE
        ld (hl), a
        ret

; Prints A / C at HL, advances HL and leaves the remainder in A.
print_digit:
        ld b, DIGIT_TILE - 1
.Lsubtract:
        inc b
        sub a, c
        jr nc, .Lsubtract
        add a, c
        ld (hl), b
        inc hl
        ret

; Prints the text at DE to HL. At the right margin it goes on two rows down.
print:  ld a, (de)
        cp TEXT_END
        ret z
        inc de
        ldi (hl), a
        ld a, l
        and 31
        cp RIGHT_MARGIN
        jr nz, print
        ld bc, 64 + 1 - RIGHT_MARGIN
        add hl, bc
        jr print

never_called:
        xor a
        ld (health), a
        ret

        .include "text.inc"
font:   .incbin "font.bin"

; heal and take_damage share a CPU address, so only the bank tells them apart.
        .section .bank1, "x"
heal:   ld a, (health)
        inc a
        jr nz, heal_store
        dec a
heal_store:
        ld (health + ECHO), a
        ret

        .section .bank2, "x"
take_damage:
        ld b, DAMAGE
damage_load:
        ld a, (health)
        sub a, b
        jr nc, damage_store
        xor a
damage_store:
        ld (health), a
        ret
