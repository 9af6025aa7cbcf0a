; The part of Tiny Quest that the NES and the SNES share: 6502 code, with 8-bit registers.
; The including file supplies:
;   CART_RAM, VRAM_DATA             addresses; each write to VRAM_DATA puts one tile on screen
;   seek ROW, COLUMN                a macro that says where the next tile goes
;   call_heal, call_take_damage     macros
;   pad_order, PAD_BITS             a table of the buttons that a controller sends, and its length

BUTTON_A = 1
BUTTON_B = 2
BUTTON_SELECT = 4
BUTTON_START = 8
BUTTON_RIGHT = 16
BUTTON_LEFT = 32
BUTTON_UP = 64
BUTTON_DOWN = 128
MARGIN = 3
SCRATCH = $B2
JOY1 = $4016

.macro print_at row, text
        seek row, MARGIN
        ldx #<(text - title_text)
        jsr print
.endmacro

.macro skip_unless buttons, button, target
        lda buttons
        and #button
        beq target
.endmacro

.macro set16 variable, value
        lda #<value
        sta variable
        lda #>value
        sta variable + 1
.endmacro

; Expects cleared RAM and a screen that is off.
new_game:
        lda #START_HEALTH
        sta health
        lda #START_COINS
        sta coins
        set16 score, START_SCORE
        set16 rng, RNG_SEED
        print_at TITLE_TEXT_ROW, title_text
        print_at HEALTH_TEXT_ROW, health_text
        print_at ROLL_TEXT_ROW, roll_text
        print_at STORY_TEXT_ROW, story_text
        jmp draw

; Sets pad, pad2 and pressed.
read_pad:
        ldx #1
        stx JOY1
        lda #0
        sta JOY1
        jsr read_port
        sta pad2
        dex
        jsr read_port
        tax
        lda pad
        stx pad
        eor #$FF
        and pad
        sta pressed
        rts

; Returns controller X's buttons in A.
read_port:
        ldy #0
        sty SCRATCH
@button:
        lda JOY1, x
        lsr
        lda SCRATCH
        bcc @released
        ora pad_order, y
        sta SCRATCH
@released:
        iny
        cpy #PAD_BITS
        bne @button
        rts

; Counts the frame and steps rng.
tick:   inc frames
        bne @step_rng
        inc frames + 1
@step_rng:
        lda rng + 1
        lsr
        ror rng
        bcc @no_taps
        eor #>RNG_TAPS
@no_taps:
        sta rng + 1
        rts

handle_buttons:
        skip_unless pressed, BUTTON_A, :+
        call_take_damage
:       skip_unless pressed, BUTTON_B, :+
        call_heal
:       skip_unless pressed, BUTTON_SELECT, :+
        jsr roll_dice
:       skip_unless pressed, BUTTON_START, :+
        jsr save_game
:       skip_unless pressed, BUTTON_UP, :+
        jsr add_score
:       skip_unless pressed, BUTTON_DOWN, :+
        jsr add_coin
:       skip_unless pad, BUTTON_RIGHT, :+
        inc x_
:       skip_unless pad, BUTTON_LEFT, :+
        dec x_
:       skip_unless pad2, BUTTON_RIGHT, :+
        inc x2
:       skip_unless pad2, BUTTON_LEFT, :+
        dec x2
:       rts

roll_dice:
        lda rng
        sta roll
        rts

save_game:
        lda #'T'
        sta CART_RAM
        lda #'Q'
        sta CART_RAM + 1
        lda health
        sta CART_RAM + 2
        inc saves
        lda saves
        sta CART_RAM + 3
        rts

add_score:
        clc
        lda score
        adc #<SCORE_STEP
        sta score
        lda score + 1
        adc #>SCORE_STEP
        sta score + 1
        rts

; The NES has no decimal mode.
add_coin:
        ldx coins
        inx
        txa
        and #$0F
        cmp #10
        txa
        bcc @store
        adc #6 - 1                      ; carry is set
        cmp #$A0
        bcc @store
        lda #0
@store: sta coins
        rts

; Redraws the numbers and the bar. All of it fits in vblank.
draw:   seek ROLL_TEXT_ROW, MARGIN + 5
        lda roll
        jsr print_number
        seek HEALTH_TEXT_ROW, MARGIN + 7
        lda health
        pha
        jsr print_number
        seek BAR_ROW, MARGIN
        pla
        lsr                             ; pixels left to fill
        ldy #BAR_CELLS
@cell:  ldx #BAR_TILE + 8
        sec
        sbc #8
        bcs @put_cell
        adc #BAR_TILE + 8               ; A is negative: the pixels that this cell lacks
        tax
        lda #0
@put_cell:
        stx VRAM_DATA
        dey
        bne @cell
        rts

; Prints A as three digits.
print_number:
        ldx #100
        jsr print_digit
        ldx #10
        jsr print_digit
        ora #DIGIT_TILE
        sta VRAM_DATA
        rts

; Prints A / X and leaves the remainder in A.
print_digit:
        stx SCRATCH
        ldx #DIGIT_TILE - 1
        sec
@subtract:
        inx
        sbc SCRATCH
        bcs @subtract
        adc SCRATCH
        stx VRAM_DATA
        rts

; Prints the text that starts X bytes after title_text.
print:  lda title_text, x
        cmp #TEXT_END
        beq @done
        sta VRAM_DATA
        inx
        bne print
@done:  rts

never_called:
        lda #0
        sta health
        rts

        .include "text.inc"
font:   .incbin "font.bin"
