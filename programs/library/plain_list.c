// A singly linked list. Each function's verdict is on its first line.
#include <stdlib.h>

struct node { int key; struct node *next; };

int length(struct node *list) { // expect: safe
    int n = 0;
    for (; list; list = list->next) n++;
    return n;
}

struct node *last(struct node *list) { // expect: safe
    while (list->next) list = list->next;
    return list;
}

int push(struct node **list, int key) { // expect: safe
    struct node *cell = malloc(sizeof *cell);
    if (!cell) return -1;
    cell->key = key;
    cell->next = *list;
    *list = cell;
    return 0;
}

void erase(struct node **link, int key) { // expect: safe
    while (*link && (*link)->key != key) link = &(*link)->next;
    if (*link) {
        struct node *gone = *link;
        *link = gone->next;
        free(gone);
    }
}

struct node *without(struct node *list, struct node *gone) { // expect: safe
    struct node *before = list;
    if (list == gone) list = gone->next;
    else {
        while (before->next != gone) before = before->next;
        before->next = gone->next;
    }
    free(gone);
    return list;
}

void dispose_late(struct node *list) { // expect: unsafe deref
    for (; list; list = list->next) free(list);
}

void drop_second(struct node *list) { // expect: unsafe leak
    if (list && list->next) list->next = list->next->next;
}

int sum_of_pairs(struct node *list) { // expect: unsafe deref
    int sum = 0;
    for (; list; list = list->next->next) sum += list->key + list->next->key;
    return sum;
}
