; Relay for the SNES: LoROM, 128 KiB of ROM, 2 KiB of battery RAM. ca65.
; It runs in native mode, with 8-bit registers except in middle and vblank.

        .p816
        .a8
        .i8
        .include "shared.inc"           ; written by scripts/build-games

INIDISP = $2100
VMAIN = $2115
VMADD = $2116
SETINI = $2133
NMITIMEN = $4200
MDMAEN = $420B
HDMAEN = $420C
RDNMI = $4210
DMA0 = $4300
WRAM = $7E0000
dma_target := $2118

.macro far_jsr label, routine, bank
label:  jsl f:routine
.endmacro

.macro idle
        wai
.endmacro

.macro start_dma label
        stz VMADD
        stz VMADD + 1
        lda #1                          ; to a pair of ports
        sta DMA0
        lda #<dma_target
        sta DMA0 + 1
        point DMA0 + 2, shadow
        lda #^WRAM
        sta DMA0 + 4
        point DMA0 + 5, $100
        lda #1
label:  sta MDMAEN
.endmacro

.macro illegal
        stp
.endmacro

        .segment "HEADER"
        .byte "RELAY                "
        .byte $20, $02, 7, 1            ; LoROM, ROM+RAM+battery, 128 KiB, 2 KiB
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
        .i16
        lda #$1FFF
        tcs
        lda #0
        tcd
        phk
        plb
        ldx #$1FFE
@clear_low_ram:
        stz 0, x
        dex
        dex
        bpl @clear_low_ram
        sep #$30
        .a8
        .i8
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
        sta VMAIN                       ; advance after a word's high byte

        jsr new_game
        lda #$0F
        sta INIDISP
        lda RDNMI
        lda #$80                        ; NMI on, automatic pad reading off
        sta NMITIMEN
        jmp main_calls_wait

vblank: rep #$30                        ; whatever sizes it interrupts
        pha
        phx
        phy
        sep #$30
        bit RDNMI
vblank_calls_count:
        jsr count_frame
        lda #1
        sta vblank_seen
        rep #$30
        ply
        plx
        pla
irq:    rti

far_call:
        php
        sep #$30
        phb
        lda #^inner
        pha
        plb
        far_jsr far_calls_inner, inner, 2
        plb
        plp
        rtl

decoy:  nop                             ; never runs
decoy_call:
        jsl f:other
        rts

other:  rtl

        .include "relay6502.inc"

; The buttons in the order in which a controller sends them. Y is not used.
pad_order:
        .byte BUTTON_B, 0, BUTTON_SELECT, BUTTON_START
        .byte BUTTON_UP, BUTTON_DOWN, BUTTON_LEFT, BUTTON_RIGHT, BUTTON_A
PAD_BITS = * - pad_order

        .segment "BANK1": far
middle: lda #^decoy_call
        pha
        pea decoy_call + 3              ; jsl pushes the address of its own last byte
        php
        rep #$30
        .a16
        .i16
        pha
        phx
        lda #$1234
        ldx #$5678
middle_calls_far:
        jsl f:far_call
        plx
        pla
        plp
        .a8
        .i8
        pla
        pla
        pla
        rtl

slow:   phx
        ldx frames
        inx
        inx
slow_loop:
        cpx frames
        bne slow_loop
        plx
        rtl

        .segment "BANK2": far
inner:  sec
inner_load:
        lda f:WRAM + health
        sbc #DAMAGE
inner_store:
        sta f:WRAM + health
        rtl

        .res (middle_calls_far - middle) - (* - inner), $EA
twin_call:                              ; never runs
        jsl f:other
        rtl
