// Lists with a dummy first cell, lists of lists, and arrays beside their sizes.
#include <stdlib.h>

struct item { int key; struct item *next; };
struct bag { struct item *head; int count; };
struct row { struct item *items; struct row *next; };

struct bag *bag_new(void) { // expect: safe
    struct bag *bag = malloc(sizeof *bag);
    if (!bag || !(bag->head = calloc(1, sizeof *bag->head))) abort();
    bag->count = 0;
    return bag;
}

int bag_first(struct bag *bag) { // expect: safe
    return bag->count > 0 ? bag->head->next->key : -1;
}

void rows_free(struct row *rows) { // expect: safe
    while (rows) {
        struct row *next = rows->next;
        while (rows->items) {
            struct item *rest = rows->items->next;
            free(rows->items);
            rows->items = rest;
        }
        free(rows);
        rows = next;
    }
}

void rows_free_shallow(struct row *rows) { // expect: unsafe leak
    while (rows) {
        struct row *next = rows->next;
        free(rows);
        rows = next;
    }
}

struct item *from_array(const int *keys, int n) { // expect: safe
    struct item *list = NULL;
    for (int i = 0; i < n; i++) {
        struct item *item = malloc(sizeof *item);
        if (!item) abort();
        item->key = keys[i];
        item->next = list;
        list = item;
    }
    return list;
}
