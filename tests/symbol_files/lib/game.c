#ifdef __SDCC
#pragma bank 2
#endif
extern unsigned char score;
void helper(void) {
    score ^= 1;
}
