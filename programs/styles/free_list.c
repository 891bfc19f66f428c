// expect: safe
// A pool keeps released cells for reuse; both lists are still reachable at exit.
#include <stdlib.h>

extern int __VERIFIER_nondet_int(void);

struct event { struct event *next; double time; };

static struct event *obtain(struct event *recycled) {
    static struct event *pool;
    if (recycled) {
        recycled->next = pool;
        pool = recycled;
        return NULL;
    }
    struct event *e = pool;
    if (e) pool = e->next;
    else e = malloc(sizeof *e);
    return e;
}

static struct event *agenda;

int main(void) {
    for (;;) {
        switch (__VERIFIER_nondet_int()) {
        case 1: {
            struct event *e = obtain(NULL), **at = &agenda;
            if (!e) continue;
            e->time = __VERIFIER_nondet_int() / 2.0;
            while (*at && (*at)->time < e->time) at = &(*at)->next;
            e->next = *at;
            *at = e;
            break;
        }
        case 2:
            if (agenda) {
                struct event *e = agenda;
                agenda = e->next;
                obtain(e);
            }
            break;
        default:
            return 0;
        }
    }
}
