PPUCTRL = $2000
PPUMASK := $2001
.macro put v
    lda #v
    sta PPUCTRL
.endmacro
.struct Point
 xx .byte
 yy .byte
.endstruct
.segment "HEADER"
.byte "NES", $1A, 2
.zeropage
health: .res 2
.bss
buffer: .res 16
.segment "BANK0"
.proc draw
    put 1
loop: dex
    bne loop
@again: jmp @again
.endproc
.segment "BANK1"
.proc erase
loop: dex
    bne loop
alias = loop + 1
.endproc
.export reset
reset: nop
@wait: bne @wait
nmi: nop
@wait: bne @wait
: bne :-
here = *
table: .byte 1, 2, 3
.segment "RAMCODE"
fast: inc health
    rts
