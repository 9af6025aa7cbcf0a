; Relay for the NES: MMC1, 64 KiB of PRG ROM, CHR RAM, 8 KiB of battery RAM. ca65.

        .include "shared.inc"           ; written by scripts/build-games

PPUCTRL = $2000
PPUMASK = $2001
PPUSTATUS = $2002
OAMADDR = $2003
DMC_FREQ = $4010
OAMDMA = $4014
APU_FRAME = $4017
MMC_CONTROL = $8000
MMC_CHR_BANK = $A000
MMC_PRG_BANK = $E000
dma_target := $2004

; The MMC1 takes A one bit at a time.
.macro mmc_write register
        .repeat 4
        sta register
        lsr
        .endrepeat
        sta register
.endmacro

.macro far_jsr label, routine, bank
        lda mapped_bank
        pha
        lda #bank
        sta mapped_bank
        mmc_write MMC_PRG_BANK
label:  jsr routine
        pla
        sta mapped_bank
        mmc_write MMC_PRG_BANK
.endmacro

.macro idle                             ; the 6502 cannot halt
.endmacro

.macro start_dma label
        lda #0
        sta OAMADDR
        lda #>shadow
label:  sta OAMDMA
.endmacro

.macro illegal
        .byte $02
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
        lda #$0E                        ; $8000 switchable, $C000 fixed
        mmc_write MMC_CONTROL
        txa
        mmc_write MMC_CHR_BANK
        mmc_write MMC_PRG_BANK          ; also enables the battery RAM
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
        jsr new_game
        lda #$80                        ; NMI on
        sta PPUCTRL
        lda #$0A                        ; background on
        sta PPUMASK
        jmp main_calls_wait

vblank: pha
        txa
        pha
vblank_calls_count:
        jsr count_frame
        lda #1
        sta vblank_seen
        pla
        tax
        pla
irq:    rti

far_call:
        far_jsr far_calls_inner, inner, 2
        rts

decoy:  nop                             ; never runs
decoy_call:
        jsr other
        rts

other:  rts

        .include "relay6502.inc"

; The buttons in the order in which a controller sends them.
pad_order:
        .byte BUTTON_A, BUTTON_B, BUTTON_SELECT, BUTTON_START
        .byte BUTTON_UP, BUTTON_DOWN, BUTTON_LEFT, BUTTON_RIGHT
PAD_BITS = * - pad_order

        .segment "BANK1"
middle: lda #>(decoy_call + 2)          ; jsr pushes the address of its own last byte
        pha
        lda #<(decoy_call + 2)
        pha
        txa
        pha
        tya
        pha
middle_calls_far:
        jsr far_call
        pla
        tay
        pla
        tax
        pla
        pla
        rts

slow:   txa
        pha
        ldx frames
        inx
        inx
slow_loop:
        cpx frames
        bne slow_loop
        pla
        tax
        rts

        .segment "BANK2"
inner:  sec
inner_load:
        lda health
        sbc #DAMAGE
inner_store:
        sta health
        rts

        .res (middle_calls_far - middle) - (* - inner), $EA
twin_call:                              ; never runs
        jsr other
        rts
