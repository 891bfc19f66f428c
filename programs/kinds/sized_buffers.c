// expect: safe
// Each cell owns a buffer and records its size.
#include <stdlib.h>

int __VERIFIER_nondet_int(void);

struct message {
    struct message *next;
    size_t size;
    char *bytes;
};

static void *need(size_t size) {
    void *block = malloc(size);
    if (!block) abort();
    return block;
}

int main(void) {
    struct message *inbox = NULL, *m;
    while (__VERIFIER_nondet_int()) {
        m = need(sizeof *m);
        m->size = (unsigned)__VERIFIER_nondet_int() % 100 + 1;
        m->bytes = need(m->size);
        m->next = inbox;
        inbox = m;
    }
    while ((m = inbox)) {
        inbox = m->next;
        for (size_t i = 0; i < m->size; i++) m->bytes[i] = 0;
        free(m->bytes);
        free(m);
    }
    return 0;
}
