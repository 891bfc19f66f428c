// expect: safe
// A queue that trusts its size field, not its pointers.
#include <stddef.h>
#include <stdlib.h>

extern int __VERIFIER_nondet_int(void);

struct ticket { int number; struct ticket *behind; };
struct line { struct ticket *front, *back; size_t size; };

static void join(struct line *q, int number) {
    struct ticket *t = malloc(sizeof *t);
    if (t == NULL) exit(1);
    *t = (struct ticket){.number = number};
    if (q->size++ == 0) q->front = t;
    else q->back->behind = t;
    q->back = t;
}

static int serve(struct line *q) {
    struct ticket *t = q->front;
    int number = t->number;
    q->front = t->behind;
    q->size--;
    free(t);
    return number;
}

int main(void) {
    struct line q = {0};
    while (__VERIFIER_nondet_int()) {
        if (q.size > 0 && __VERIFIER_nondet_int()) serve(&q);
        else join(&q, __VERIFIER_nondet_int());
    }
    while (q.size != 0) serve(&q);
    return 0;
}
