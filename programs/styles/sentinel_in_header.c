// expect: safe
// A search tree whose header embeds the sentinel, with parent pointers, a walk in order and a rotation.
#include <stdlib.h>

int __VERIFIER_nondet_int(void);

struct node { int key; struct node *low, *high, *up; };
struct tree { struct node *top; struct node none; };

static void insert(struct tree *t, int key) {
    struct node *above = &t->none, **at = &t->top;
    while (*at != &t->none) {
        above = *at;
        at = key < above->key ? &above->low : &above->high;
    }
    if ((*at = malloc(sizeof **at)) == NULL) abort();
    **at = (struct node){key, &t->none, &t->none, above};
}

static struct node *least(struct tree *t, struct node *x) {
    while (x->low != &t->none) x = x->low;
    return x;
}

static struct node *after(struct tree *t, struct node *x) {
    if (x->high != &t->none) return least(t, x->high);
    while (x->up != &t->none && x == x->up->high) x = x->up;
    return x->up;
}

static void rotate_top(struct tree *t) {
    struct node *x = t->top, *y = x->high;
    x->high = y->low;
    y->low->up = x; // This may be the sentinel's.
    y->low = x;
    y->up = &t->none;
    x->up = t->top = y;
}

static void drop(struct tree *t, struct node *x) {
    if (x == &t->none) return;
    drop(t, x->low);
    drop(t, x->high);
    free(x);
}

int main(void) {
    struct tree t;
    t.top = &t.none;
    while (__VERIFIER_nondet_int()) insert(&t, __VERIFIER_nondet_int());
    if (t.top != &t.none) {
        if (t.top->high != &t.none) rotate_top(&t);
        for (struct node *x = least(&t, t.top); x != &t.none; x = after(&t, x)) x->key = 0;
    }
    drop(&t, t.top);
    return 0;
}
