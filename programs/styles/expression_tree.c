// expect: safe
// A tag says which children a node has; mutual recursion builds and frees it.
#include <stdlib.h>

extern int __VERIFIER_nondet_int(void);

enum kind { NUMBER, NEGATE, ADD };
struct expr { enum kind kind; int value; struct expr *a, *b; };

static struct expr *make(enum kind kind, struct expr *a, struct expr *b) {
    struct expr *e = malloc(sizeof *e);
    if (!e) abort();
    e->kind = kind;
    e->value = 1;
    e->a = a;
    e->b = b;
    return e;
}

static struct expr *sum(void);

static struct expr *term(void) {
    return __VERIFIER_nondet_int() ? make(NEGATE, sum(), NULL) : make(NUMBER, NULL, NULL);
}

static struct expr *sum(void) {
    struct expr *left = term();
    return __VERIFIER_nondet_int() ? make(ADD, left, sum()) : left;
}

static unsigned evaluate(const struct expr *e) {
    switch (e->kind) {
    case NEGATE: return -evaluate(e->a);
    case ADD: return evaluate(e->a) + evaluate(e->b);
    default: return e->value;
    }
}

static void release(struct expr *e) {
    if (!e) return;
    release(e->a);
    release(e->b);
    free(e);
}

int main(void) {
    struct expr *e = sum();
    unsigned result = evaluate(e);
    release(e);
    return result & 1;
}
