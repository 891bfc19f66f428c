// expect: unsafe leak
// The table is freed, and all its chains but the last.
#include <stdlib.h>

int __VERIFIER_nondet_int(void);

struct entry {
    struct entry *next;
};

int main(void) {
    struct entry **table = calloc(3, sizeof *table), *entry;
    if (!table) return 1;
    while (__VERIFIER_nondet_int() && (entry = malloc(sizeof *entry))) {
        unsigned slot = (unsigned)__VERIFIER_nondet_int() % 3;
        entry->next = table[slot];
        table[slot] = entry;
    }
    for (int slot = 0; slot < 2; slot++) {
        while ((entry = table[slot])) {
            table[slot] = entry->next;
            free(entry);
        }
    }
    free(table);
    return 0;
}
