// expect: safe
// Recursion that relies on the old first cell having become the last.
#include <stdlib.h>

int __VERIFIER_nondet_int(void);

struct node {
    struct node *next;
};

static void reverse(struct node **list) {
    struct node *first = *list;
    if (!first || !first->next) return;
    struct node *rest = first->next;
    reverse(&rest);
    first->next->next = first;
    first->next = NULL;
    *list = rest;
}

int main(void) {
    struct node *list = NULL, *cell;
    while (__VERIFIER_nondet_int() && (cell = malloc(sizeof *cell))) {
        cell->next = list;
        list = cell;
    }
    reverse(&list);
    while ((cell = list)) {
        list = cell->next;
        free(cell);
    }
    return 0;
}
