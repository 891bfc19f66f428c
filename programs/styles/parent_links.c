// expect: safe
// A search tree with parent pointers, walked in order and freed bottom up with no stack.
#include <stdlib.h>

extern int __VERIFIER_nondet_int(void);

struct vertex { struct vertex *up, *less, *more; int key; };

static struct vertex *first(struct vertex *v) {
    while (v->less) v = v->less;
    return v;
}

static struct vertex *successor(struct vertex *v) {
    if (v->more) return first(v->more);
    while (v->up && v == v->up->more) v = v->up;
    return v->up;
}

int main(void) {
    struct vertex *root = NULL;
    while (__VERIFIER_nondet_int()) {
        int key = __VERIFIER_nondet_int();
        struct vertex *up = NULL, **slot = &root;
        while (*slot) {
            up = *slot;
            slot = key < up->key ? &up->less : &up->more;
        }
        if (!(*slot = calloc(1, sizeof **slot))) break;
        (*slot)->up = up;
        (*slot)->key = key;
    }
    for (struct vertex *v = root ? first(root) : NULL; v; v = successor(v)) v->key = 0;
    for (struct vertex *v = root; v;) {
        if (v->less) {
            v = v->less;
        } else if (v->more) {
            v = v->more;
        } else {
            struct vertex *up = v->up;
            if (up) *(up->less == v ? &up->less : &up->more) = NULL;
            free(v);
            v = up;
        }
    }
    return 0;
}
