// expect: safe
// A doubly linked list between two dummy cells that a header points to.
#include <stdlib.h>

int __VERIFIER_nondet_int(void);

struct node {
    struct node *prev, *next;
};

struct list {
    struct node *head, *tail;
};

static void *need(size_t size) {
    void *block = malloc(size);
    if (!block) abort();
    return block;
}

static void drop(struct node *cell) {
    cell->prev->next = cell->next;
    cell->next->prev = cell->prev;
    free(cell);
}

int main(void) {
    struct list *list = need(sizeof *list);
    list->head = need(sizeof(struct node));
    list->tail = need(sizeof(struct node));
    *list->head = (struct node){NULL, list->tail};
    *list->tail = (struct node){list->head, NULL};
    while (__VERIFIER_nondet_int()) {
        struct node *at = list->head->next;
        while (at != list->tail && __VERIFIER_nondet_int()) at = at->next;
        struct node *cell = need(sizeof *cell);
        *cell = (struct node){at->prev, at};
        at->prev = at->prev->next = cell;
    }
    while (list->tail->prev != list->head) drop(list->tail->prev);
    free(list->head);
    free(list->tail);
    free(list);
    return 0;
}
