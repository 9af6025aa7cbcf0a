first_table:
        .byte 1, 2, 3, 4, 5, 6, 7, 8
second_table:
        .byte 17, 18, 19, 20, 21, 22, 23, 24
