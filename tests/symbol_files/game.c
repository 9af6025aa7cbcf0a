unsigned char score;
static unsigned char lives = 3;
void helper(void);
static void bump(void) {
    static unsigned char calls;
    if (++calls)
        score += lives;
}
void unused(void) {
    score = 0;
}
void main(void) {
    for (;;) {
        bump();
        helper();
    }
}
