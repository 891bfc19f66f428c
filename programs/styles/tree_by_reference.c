// expect: safe
// Recursion through a pointer to the link, with deletion of the least key.
#include <stdlib.h>

extern int __VERIFIER_nondet_int(void);

typedef struct bst { int key; struct bst *lo, *hi; } bst;

static void add(bst **link, int key) {
    if (*link != NULL) {
        add(key < (*link)->key ? &(*link)->lo : &(*link)->hi, key);
    } else if ((*link = malloc(sizeof(bst))) != NULL) {
        **link = (bst){key, NULL, NULL};
    }
}

static void drop_least(bst **link) {
    while ((*link)->lo) link = &(*link)->lo;
    bst *least = *link;
    *link = least->hi;
    free(least);
}

int main(void) {
    bst *root = NULL;
    while (__VERIFIER_nondet_int()) add(&root, __VERIFIER_nondet_int());
    while (root) drop_least(&root);
    return 0;
}
