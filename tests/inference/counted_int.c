// A signed counter bounds a walk, and may overflow.
#include <stdlib.h>

extern int __VERIFIER_nondet_int(void);

struct bead { struct bead *next; long weight; };

int main(void) {
    struct bead *string = NULL;
    int n = 0;
    while (__VERIFIER_nondet_int()) {
        struct bead *b = malloc(sizeof *b);
        if (!b) break;
        b->next = string;
        string = b;
        n++;
    }
    struct bead *p = string;
    while (n--) {
        p->weight = 0;
        p = p->next;
    }
    while (string) {
        p = string->next;
        free(string);
        string = p;
    }
    return 0;
}
