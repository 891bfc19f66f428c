// expect: safe
// A tag says whether a union holds a number or owns a buffer.
#include <stdlib.h>

extern int __VERIFIER_nondet_int(void);

struct value {
    enum { INTEGER, BLOB } tag;
    union { long integer; char *blob; } as;
    struct value *next;
};

int main(void) {
    struct value *stack = NULL;
    do {
        struct value *v = malloc(sizeof *v);
        if (!v) abort();
        if (__VERIFIER_nondet_int()) {
            v->tag = BLOB;
            v->as.blob = malloc(16);
            if (!v->as.blob) abort();
        } else {
            v->tag = INTEGER;
            v->as.integer = __VERIFIER_nondet_int();
        }
        v->next = stack;
        stack = v;
    } while (__VERIFIER_nondet_int());
    while (stack) {
        struct value *v = stack;
        stack = v->next;
        if (v->tag == BLOB) {
            v->as.blob[3] = 0;
            free(v->as.blob);
        }
        free(v);
    }
    return 0;
}
