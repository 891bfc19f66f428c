// expect: safe
// The predecessor is uninitialised until the first key is known not to match.
#include <stdlib.h>

int __VERIFIER_nondet_int(void);

struct node {
    int key;
    struct node *next;
};
static struct node *head;

static void delete_key(int key) {
    struct node *at = head, *before;
    if (at && at->key == key) {
        head = at->next;
        free(at);
        return;
    }
    while (at && at->key != key) {
        before = at;
        at = at->next;
    }
    if (!at) return;
    before->next = at->next;
    free(at);
}

int main(void) {
    while (__VERIFIER_nondet_int()) {
        struct node *cell = malloc(sizeof *cell);
        if (!cell) break;
        cell->key = __VERIFIER_nondet_int();
        cell->next = head;
        head = cell;
        if (__VERIFIER_nondet_int()) delete_key(__VERIFIER_nondet_int());
    }
    return 0;
}
