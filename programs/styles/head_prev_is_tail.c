// expect: safe
// The head's back link is the tail, so appending takes no walk.
#include <assert.h>
#include <stdlib.h>

extern int __VERIFIER_nondet_int(void);

struct item { int id; struct item *prev, *next; };

static void append(struct item **head, struct item *add) {
    add->next = NULL;
    if (*head) {
        add->prev = (*head)->prev;
        (*head)->prev->next = add;
        (*head)->prev = add;
    } else {
        *head = add->prev = add;
    }
}

static void unlink_item(struct item **head, struct item *del) {
    assert(del->prev != NULL);
    if (del->prev == del) {
        *head = NULL;
    } else if (del == *head) {
        del->next->prev = del->prev;
        *head = del->next;
    } else {
        del->prev->next = del->next;
        (del->next ? del->next : *head)->prev = del->prev;
    }
}

int main(void) {
    struct item *items = NULL, *it, *spare;
    while (__VERIFIER_nondet_int()) {
        if (!(it = malloc(sizeof *it))) abort();
        append(&items, it);
    }
    for (it = items; it && (spare = it->next, 1); it = spare) {
        if (__VERIFIER_nondet_int()) continue;
        unlink_item(&items, it);
        free(it);
    }
    while ((it = items)) {
        unlink_item(&items, it);
        free(it);
    }
    return 0;
}
