// expect: safe
// TAILQ from sys/queue.h, with removal in the middle and a walk backwards.
#include <stdlib.h>
#include <sys/queue.h>

extern int __VERIFIER_nondet_int(void);

struct timer { int due; TAILQ_ENTRY(timer) peers; };
TAILQ_HEAD(timers, timer);

int main(void) {
    struct timers pending = TAILQ_HEAD_INITIALIZER(pending);
    struct timer *t;
    while (__VERIFIER_nondet_int()) {
        if ((t = malloc(sizeof *t)) == NULL) abort();
        t->due = __VERIFIER_nondet_int();
        if (__VERIFIER_nondet_int()) TAILQ_INSERT_TAIL(&pending, t, peers);
        else TAILQ_INSERT_HEAD(&pending, t, peers);
    }
    TAILQ_FOREACH(t, &pending, peers) {
        if (t->due < 0) {
            TAILQ_REMOVE(&pending, t, peers);
            free(t);
            break;
        }
    }
    while ((t = TAILQ_FIRST(&pending)) != NULL) {
        TAILQ_REMOVE(&pending, t, peers);
        free(t);
    }
    return 0;
}
