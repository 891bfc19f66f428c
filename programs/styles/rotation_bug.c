// expect: unsafe leak
// A rotation drops the inner grandchild.
#include <stdlib.h>

extern int __VERIFIER_nondet_int(void);

struct knot { struct knot *side[2]; };

static struct knot *grow(void) {
    struct knot *k = __VERIFIER_nondet_int() ? malloc(sizeof *k) : NULL;
    for (int s = 0; k && s < 2; s++) k->side[s] = grow();
    return k;
}

static struct knot *rotate(struct knot *k, int s) {
    struct knot *top = k->side[s];
    k->side[s] = NULL;
    top->side[!s] = k;
    return top;
}

int main(void) {
    struct knot *k = grow();
    while (k) {
        if (k->side[0]) {
            k = rotate(k, 0);
        } else {
            struct knot *rest = k->side[1];
            free(k);
            k = rest;
        }
    }
    return 0;
}
