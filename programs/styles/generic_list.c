// expect: safe
// Payloads behind void pointers, with a destructor and a visitor passed as function pointers.
#include <stdlib.h>

extern int __VERIFIER_nondet_int(void);

struct link { void *item; struct link *next; };
struct bag { struct link *first; void (*destroy)(void *); };
struct point { int x, y; };

static int add(struct bag *bag, void *item) {
    struct link *link = malloc(sizeof *link);
    if (link == NULL) return -1;
    link->item = item;
    link->next = bag->first;
    bag->first = link;
    return 0;
}

static void each(struct bag *bag, void (*visit)(void *, void *), void *context) {
    for (struct link *link = bag->first; link; link = link->next) visit(link->item, context);
}

static void clear(struct bag *bag) {
    struct link *link;
    while ((link = bag->first)) {
        bag->first = link->next;
        if (bag->destroy) bag->destroy(link->item);
        free(link);
    }
}

static void rightmost(void *item, void *context) {
    struct point *p = item;
    int *best = context;
    if (p->x > *best) *best = p->x;
}

int main(void) {
    struct bag bag = {NULL, free};
    int best = 0;
    while (__VERIFIER_nondet_int()) {
        struct point *p = malloc(sizeof *p);
        if (p == NULL) goto done;
        p->x = p->y = __VERIFIER_nondet_int();
        if (add(&bag, p) < 0) {
            free(p);
            goto done;
        }
    }
    each(&bag, rightmost, &best);
done:
    clear(&bag);
    return best;
}
