// expect: safe
// A chained hash table on the heap: put, get, remove and clear.
#include <stdlib.h>

extern int __VERIFIER_nondet_int(void);

#define BUCKETS 4

typedef struct binding {
    unsigned key;
    int value;
    struct binding *chain;
} binding;

typedef struct {
    size_t count;
    binding *slots[BUCKETS];
} map;

static binding **locate(map *m, unsigned key) {
    binding **link = &m->slots[key % BUCKETS];
    while (*link && (*link)->key != key) link = &(*link)->chain;
    return link;
}

static void put(map *m, unsigned key, int value) {
    binding **link = locate(m, key);
    if (!*link) {
        *link = calloc(1, sizeof **link);
        if (!*link) return;
        (*link)->key = key;
        m->count++;
    }
    (*link)->value = value;
}

static void erase(map *m, unsigned key) {
    binding **link = locate(m, key), *gone = *link;
    if (!gone) return;
    *link = gone->chain;
    free(gone);
    m->count--;
}

int main(void) {
    map *m = calloc(1, sizeof *m);
    if (!m) return 1;
    while (__VERIFIER_nondet_int()) {
        if (__VERIFIER_nondet_int()) put(m, __VERIFIER_nondet_int(), 1);
        else erase(m, __VERIFIER_nondet_int());
    }
    for (int b = 0; b < BUCKETS; b++) {
        while (m->slots[b]) {
            binding *first = m->slots[b];
            m->slots[b] = first->chain;
            free(first);
        }
    }
    free(m);
    return 0;
}
