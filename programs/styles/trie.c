// expect: safe
// A trie with an array of children, filled by a loop and freed by recursion.
#include <stdbool.h>
#include <stdlib.h>

extern int __VERIFIER_nondet_int(void);

struct trie { bool ends; struct trie *child[3]; };

static struct trie *fresh(void) {
    struct trie *t = calloc(1, sizeof *t);
    if (!t) abort();
    return t;
}

static void prune(struct trie *t) {
    for (int i = 0; i < 3; i++) {
        if (t->child[i]) prune(t->child[i]);
    }
    free(t);
}

int main(void) {
    struct trie *root = fresh();
    while (__VERIFIER_nondet_int()) {
        struct trie *at = root;
        while (__VERIFIER_nondet_int()) {
            unsigned letter = (unsigned)__VERIFIER_nondet_int() % 3;
            if (!at->child[letter]) at->child[letter] = fresh();
            at = at->child[letter];
        }
        at->ends = true;
    }
    prune(root);
    return 0;
}
