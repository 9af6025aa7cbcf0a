; Tiny Quest for the NES: MMC1, 64 KiB of PRG ROM, CHR RAM, 8 KiB of battery RAM. ca65.

        .include "shared.inc"           ; written by scripts/build-games

PPUCTRL = $2000
PPUMASK = $2001
PPUSTATUS = $2002
PPUSCROLL = $2005
PPUADDR = $2006
VRAM_DATA = $2007
DMC_FREQ = $4010
APU_FRAME = $4017
CART_RAM = $6000
MMC_CONTROL = $8000
MMC_CHR_BANK = $A000
MMC_PRG_BANK = $E000
MIRROR = $0800
VBLANK_SEEN = $B3

.macro vram_address address
        lda #>(address)
        sta PPUADDR
        lda #<(address)
        sta PPUADDR
.endmacro

.macro seek row, column
        vram_address $2000 + (row) * 32 + (column)
.endmacro

; The MMC1 takes a value one bit at a time.
.macro mmc_write register, value
        lda #value
        .repeat 4
        sta register
        lsr
        .endrepeat
        sta register
.endmacro

.macro call_heal
        jsr heal
.endmacro

.macro call_take_damage
        mmc_write MMC_PRG_BANK, 1
        jsr take_damage
        mmc_write MMC_PRG_BANK, 0
.endmacro

        .segment "HEADER"
        .byte "NES", $1A, 4, 0, $12     ; 4 PRG banks, no CHR ROM, mapper 1 with a battery

        .segment "VECTORS"
        .addr vblank, reset, irq

        .segment "BANK3"
reset:  sei
        cld
        ldx #$FF
        txs
        stx MMC_CONTROL                 ; resets the shift register
        inx
        stx PPUCTRL
        stx PPUMASK
        stx DMC_FREQ
        lda #$40                        ; no APU frame interrupt
        sta APU_FRAME
        mmc_write MMC_CONTROL, $0E      ; $8000 switchable, $C000 fixed
        mmc_write MMC_CHR_BANK, 0
        mmc_write MMC_PRG_BANK, 0       ; also enables the battery RAM

        txa
@clear_ram:
        sta $00, x
        .repeat 7, page
        sta $100 + page * $100, x
        .endrepeat
        inx
        bne @clear_ram

        bit PPUSTATUS                   ; the PPU ignores writes until the second vblank
:       bit PPUSTATUS
        bpl :-
:       bit PPUSTATUS
        bpl :-

        vram_address $3F00
        lda #$01                        ; dark blue
        sta VRAM_DATA
        lda #$30                        ; white
        sta VRAM_DATA

        vram_address 0                  ; tiles and both name tables
        ldy #$28
@clear_vram:
        sta VRAM_DATA
        inx
        bne @clear_vram
        dey
        bne @clear_vram

        vram_address FIRST_TILE * 16
        .repeat FONT_SIZE / 256, page
:       lda font + page * 256, x
        jsr put_font_row
        bne :-
        .endrepeat

        jsr new_game
:       bit PPUSTATUS                   ; leaves the flag clear, so that no NMI comes early
        bpl :-
        jsr show_screen

wait_frame:                             ; the 6502 cannot halt
        lda VBLANK_SEEN
        beq wait_frame
main_loop:
        lsr VBLANK_SEEN
        jsr read_pad
        jsr tick
        jsr handle_buttons
        jsr draw
        jsr show_screen
        jmp wait_frame

vblank: pha
        lda #1
        sta VBLANK_SEEN
        pla
irq:    rti

; Writes row X of the font, from A, and after a tile's last row its empty second bit plane.
; Advances X, and returns Z set when it wraps.
put_font_row:
        sta VRAM_DATA
        inx
        txa
        and #7
        bne @done
        ldy #8
:       sta VRAM_DATA
        dey
        bne :-
@done:  txa
        rts

; Drawing moves the scroll position, so this follows it.
show_screen:
        lda #0
        sta PPUSCROLL
        sta PPUSCROLL
        lda #$80                        ; NMI on
        sta PPUCTRL
        lda #$0A                        ; background on
        sta PPUMASK
        rts

; The buttons in the order in which a controller sends them.
pad_order:
        .byte BUTTON_A, BUTTON_B, BUTTON_SELECT, BUTTON_START
        .byte BUTTON_UP, BUTTON_DOWN, BUTTON_LEFT, BUTTON_RIGHT
PAD_BITS = * - pad_order

        .include "game6502.inc"

; heal and take_damage share a CPU address, so only the bank tells them apart.
        .segment "BANK0"
heal:   ldx health
        inx
        bne heal_store
        dex
heal_store:
        stx health + MIRROR
        rts

        .segment "BANK1"
take_damage:
        sec
damage_load:
        lda health
        sbc #DAMAGE
        bcs damage_store
        lda #0
damage_store:
        sta health
        rts
