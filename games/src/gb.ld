OUTPUT_ARCH(gbz80)
/* scripts/build-games takes the number in a section's name as its ROM bank. */
SECTIONS {
    .bank0 0x0000 : { *(.bank0) }
    .bank1 0x4000 : { *(.bank1) }
    .bank2 0x4000 : { *(.bank2) }
}
