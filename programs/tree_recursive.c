// expect: safe
// Inserts into a binary search tree and deletes from it, by recursion.
#include <stdlib.h>

int __VERIFIER_nondet_int(void);

struct tree {
    struct tree *left;
    struct tree *right;
    int key;
};

static struct tree *leaf(int key) {
    struct tree *made = malloc(sizeof *made);
    if (made == NULL) abort();
    made->left = NULL;
    made->right = NULL;
    made->key = key;
    return made;
}

static void destroy(struct tree *t) {
    if (t == NULL) return;
    destroy(t->left);
    destroy(t->right);
    free(t);
}

static struct tree *insert(struct tree *t, int key) {
    if (t == NULL) return leaf(key);
    if (key < t->key) t->left = insert(t->left, key);
    else t->right = insert(t->right, key);
    return t;
}

static struct tree *join(struct tree *low, struct tree *high) {
    if (low == NULL) return high;
    low->right = join(low->right, high);
    return low;
}

static struct tree *delete_key(struct tree *t, int key) {
    if (t == NULL) return NULL;
    if (key == t->key) {
        struct tree *rest = join(t->left, t->right);
        free(t);
        return rest;
    }
    if (key < t->key) t->left = delete_key(t->left, key);
    else t->right = delete_key(t->right, key);
    return t;
}

int main(void) {
    struct tree *root = NULL;
    while (__VERIFIER_nondet_int()) {
        int key = __VERIFIER_nondet_int();
        root = __VERIFIER_nondet_int() ? insert(root, key) : delete_key(root, key);
    }
    destroy(root);
    return 0;
}
