// expect: safe
// A ring from which every few cells one is removed.
#include <stdlib.h>

extern int __VERIFIER_nondet_int(void);

struct player { struct player *left; };

int main(void) {
    struct player *turn = malloc(sizeof *turn);
    if (!turn) return 1;
    turn->left = turn;
    while (__VERIFIER_nondet_int()) {
        struct player *p = malloc(sizeof *p);
        if (!p) break;
        p->left = turn->left;
        turn = turn->left = p;
    }
    while (turn->left != turn) {
        for (int step = __VERIFIER_nondet_int(); step > 1; step--) turn = turn->left;
        struct player *out = turn->left;
        turn->left = out->left;
        free(out);
    }
    free(turn);
    return 0;
}
