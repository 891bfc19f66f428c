// A search tree that owns its keys, under a global root.
#include <stdlib.h>
#include <string.h>

struct entry { char *key; struct entry *left, *right; };
static struct entry *root;

struct entry *entry_new(const char *key) { // expect: safe
    struct entry *e = calloc(1, sizeof *e);
    if (!e) return NULL;
    e->key = strdup(key);
    if (!e->key) abort();
    return e;
}

int contains(const char *key) { // expect: safe
    struct entry *e = root;
    while (e) {
        int order = strcmp(key, e->key);
        if (!order) return 1;
        e = order < 0 ? e->left : e->right;
    }
    return 0;
}

void entry_free(struct entry *e) { // expect: safe
    if (!e) return;
    entry_free(e->left);
    entry_free(e->right);
    free(e->key);
    free(e);
}

void entry_free_without_keys(struct entry *e) { // expect: unsafe leak
    if (!e) return;
    entry_free_without_keys(e->left);
    entry_free_without_keys(e->right);
    free(e);
}

struct entry *rotate_right(struct entry *e) { // expect: safe
    struct entry *top = e->left;
    e->left = top->right;
    top->right = e;
    return top;
}
