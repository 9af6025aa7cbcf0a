; Tiny Quest for the SNES: LoROM, 64 KiB of ROM, 2 KiB of battery RAM. ca65.
; It runs in native mode with 8-bit registers, and reaches its variables through low RAM.
; It reads the pads by hand, because some emulators latch the automatic read before their frame ends.

        .p816
        .a8
        .i8
        .include "shared.inc"           ; written by scripts/build-games

INIDISP = $2100
BG1SC = $2107
BG1VOFS = $210E
VMAIN = $2115
VMADD = $2116
VRAM_DATA = $2118                       ; the low byte of a word
CGADD = $2121
CGDATA = $2122
TM = $212C
SETINI = $2133
WMDATA = $2180
WMADD = $2181
NMITIMEN = $4200
MDMAEN = $420B
HDMAEN = $420C
RDNMI = $4210
DMA0 = $4300
CART_RAM = $700000
WRAM = $7E0000
SCREEN = $0800                          ; the tile map, in VRAM words

.macro vram_address address
        lda #<(address)
        sta VMADD
        lda #>(address)
        sta VMADD + 1
.endmacro

.macro seek row, column
        vram_address SCREEN + (row) * 32 + (column)
.endmacro

; Sends 64 KiB of zeros to one port, or to a pair of them.
.macro dma_zeros port, pair
        lda #$08 | pair                 ; from a fixed address
        sta DMA0
        lda #<port
        sta DMA0 + 1
        lda #<zero
        sta DMA0 + 2
        lda #>zero
        sta DMA0 + 3
        stz DMA0 + 4
        stz DMA0 + 5
        stz DMA0 + 6
        lda #1
        sta MDMAEN
.endmacro

.macro call_heal
        jsr heal
.endmacro

.macro call_take_damage
        jsl f:take_damage
.endmacro

        .segment "HEADER"
        .byte "TINY QUEST           "
        .byte $20, $02, 6, 1            ; LoROM, ROM+RAM+battery, 64 KiB, 2 KiB
        .byte 1, 0, 0                   ; North America, no licensee, version 0
        .word $FFFF, 0                  ; the build fills in the checksum
        .addr 0, 0, irq, irq, irq, vblank, 0, irq       ; native mode
        .addr 0, 0, irq, 0, irq, irq, reset, irq        ; emulation mode

        .segment "BANK0"
reset:  sei
        clc
        xce
        rep #$38
        .a16
        lda #$1FFF
        tcs
        lda #0
        tcd
        sep #$30
        .a8
        phk
        plb
        stz NMITIMEN
        stz HDMAEN
        lda #$80                        ; screen off
        sta INIDISP
        ldx #<SETINI
@clear_ppu:
        stz INIDISP, x                  ; twice, for the registers that take two bytes
        stz INIDISP, x
        dex
        bne @clear_ppu

        stz WMADD                       ; work RAM, which holds the stack, so no calls yet
        stz WMADD + 1
        stz WMADD + 2
        dma_zeros WMDATA, 0
        dma_zeros WMDATA, 0
        lda #$80
        sta VMAIN
        vram_address 0
        dma_zeros VRAM_DATA, 1
        stz VMAIN                       ; from here on only low bytes are written

        vram_address FIRST_TILE * 8     ; the low bytes are the first bit plane
        .repeat FONT_SIZE / 256, page
:       lda font + page * 256, x
        sta VRAM_DATA
        inx
        bne :-
        .endrepeat

        stz CGADD
        lda #$60                        ; dark blue
        sta CGDATA
        lda #$30
        sta CGDATA
        lda #$FF                        ; white
        sta CGDATA
        sta CGDATA
        sta BG1VOFS                     ; -1: the first line is never shown
        sta BG1VOFS
        lda #>SCREEN
        sta BG1SC
        lda #1
        sta TM

        jsr new_game
        lda #$0F
        sta INIDISP
        lda RDNMI
        lda #$80                        ; NMI on, automatic pad reading off
        sta NMITIMEN

wait_frame:
        wai
main_loop:
        jsr read_pad
        jsr tick
        jsr handle_buttons
        jsr draw
        bra wait_frame

vblank: bit RDNMI
irq:    rti

; The buttons in the order in which a controller sends them. Y is not used.
pad_order:
        .byte BUTTON_B, 0, BUTTON_SELECT, BUTTON_START
        .byte BUTTON_UP, BUTTON_DOWN, BUTTON_LEFT, BUTTON_RIGHT, BUTTON_A
PAD_BITS = * - pad_order

heal:   ldx health
        inx
        bne heal_store
        dex
heal_store:
        stx health                      ; $00:00A2, the mirror in low RAM
        rts

zero:   .byte 0

        .include "game6502.inc"

        .segment "BANK1": far
take_damage:
        sec
damage_load:
        lda f:WRAM + health
        sbc #DAMAGE
        bcs damage_store
        lda #0
damage_store:
        sta f:WRAM + health
        rtl
