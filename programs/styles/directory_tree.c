// expect: safe
// First child and next sibling, built and freed by recursion inside loops.
#include <stdlib.h>

extern int __VERIFIER_nondet_int(void);

struct dir { struct dir *child, *sibling; };

static struct dir *grow(void) {
    struct dir *d = calloc(1, sizeof *d);
    if (!d) exit(2);
    while (__VERIFIER_nondet_int()) {
        struct dir *sub = grow();
        sub->sibling = d->child;
        d->child = sub;
    }
    return d;
}

static void wipe(struct dir *d) {
    struct dir *sub = d->child;
    while (sub) {
        struct dir *following = sub->sibling;
        wipe(sub);
        sub = following;
    }
    free(d);
}

int main(void) {
    wipe(grow());
    return 0;
}
