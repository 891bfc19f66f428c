// expect: safe
// Recursion that is passed the back link, and a caller that then frees from the tail.
#include <stdlib.h>

int __VERIFIER_nondet_int(void);

struct node {
    struct node *next, *prev;
};

static struct node *append(struct node *list, struct node *before) {
    if (list) {
        list->next = append(list->next, list);
        return list;
    }
    if ((list = malloc(sizeof *list))) {
        list->next = NULL;
        list->prev = before;
    }
    return list;
}

int main(void) {
    struct node *list = NULL;
    while (__VERIFIER_nondet_int()) list = append(list, NULL);
    struct node *tail = list;
    while (tail && tail->next) tail = tail->next;
    while (tail) {
        struct node *before = tail->prev;
        free(tail);
        tail = before;
    }
    return 0;
}
