// Small functions over the `LL_` macros of utlist.h.
#include <stdlib.h>

#include "utlist.h"

typedef struct item {
    int key;
    struct item *next;
} item;

static int compare(item *a, item *b) { return (a->key > b->key) - (a->key < b->key); }

item *prepend(item *head, item *added) {
    LL_PREPEND(head, added);
    return head;
}

item *append(item *head, int key) {
    item *added = malloc(sizeof *added);
    if (!added) return head;
    added->key = key;
    LL_APPEND(head, added);
    return head;
}

item *delete(item *head, item *gone) {
    LL_DELETE(head, gone);
    free(gone);
    return head;
}

int count(item *head) {
    item *at;
    int n;
    LL_COUNT(head, at, n);
    return n;
}

int sum(item *head) {
    item *at;
    int total = 0;
    LL_FOREACH(head, at) total += at->key;
    return total;
}

item *search(item *head, int key) {
    item *found;
    LL_SEARCH_SCALAR(head, found, key, key);
    return found;
}

void clear(item **head) {
    item *at, *next;
    LL_FOREACH_SAFE(*head, at, next) {
        LL_DELETE(*head, at);
        free(at);
    }
}

void remove_all(item **head, int key) {
    item *at, *next;
    LL_FOREACH_SAFE(*head, at, next) {
        if (at->key == key) {
            LL_DELETE(*head, at);
            free(at);
        }
    }
}

item *insert_in_order(item *head, item *added) {
    LL_INSERT_INORDER(head, added, compare);
    return head;
}

item *insert_after(item *head, item *at, item *added) {
    LL_APPEND_ELEM(head, at, added);
    return head;
}

item *replace(item *head, item *gone, item *added) {
    LL_REPLACE_ELEM(head, gone, added);
    free(gone);
    return head;
}

item *sort(item *head) {
    LL_SORT(head, compare);
    return head;
}

item *concat(item *one, item *other) {
    LL_CONCAT(one, other);
    return one;
}
