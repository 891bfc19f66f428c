// expect: safe
// Counts a list, then copies its keys to an array of that size.
#include <stdlib.h>

extern int __VERIFIER_nondet_int(void);

struct sample { struct sample *earlier; int reading; };

int main(void) {
    struct sample *log = NULL;
    while (__VERIFIER_nondet_int()) {
        struct sample *s = malloc(sizeof *s);
        if (!s) abort();
        s->earlier = log;
        s->reading = __VERIFIER_nondet_int();
        log = s;
    }
    size_t count = 0, i = 0;
    for (struct sample *s = log; s; s = s->earlier) count++;
    int *readings = malloc(count * sizeof *readings);
    if (!readings) abort();
    while (log) {
        struct sample *s = log;
        log = s->earlier;
        readings[i++] = s->reading;
        free(s);
    }
    free(readings);
    return 0;
}
