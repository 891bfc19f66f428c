// expect: safe
// Searches a binary search tree and inserts into it, with loops.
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

static int contains(struct tree *root, int key) {
    struct tree *at = root;
    while (at != NULL && at->key != key) at = key < at->key ? at->left : at->right;
    return at != NULL;
}

static struct tree *insert(struct tree *root, int key) {
    if (root == NULL) return leaf(key);
    struct tree *at = root;
    for (;;) {
        struct tree *below = key < at->key ? at->left : at->right;
        if (below == NULL) break;
        at = below;
    }
    if (key < at->key) at->left = leaf(key);
    else at->right = leaf(key);
    return root;
}

int main(void) {
    struct tree *root = NULL;
    while (__VERIFIER_nondet_int()) {
        int key = __VERIFIER_nondet_int();
        if (!contains(root, key)) root = insert(root, key);
    }
    destroy(root);
    return 0;
}
