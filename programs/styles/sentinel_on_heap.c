// expect: safe
// A search tree whose sentinel is a heap cell. Removal writes the sentinel's parent, as in CLRS.
#include <stdlib.h>

int __VERIFIER_nondet_int(void);

struct node { struct node *left, *right, *parent; int key; };

static struct node *nil, *root;

static struct node *make(int key, struct node *parent) {
    struct node *z = malloc(sizeof *z);
    if (!z) abort();
    *z = (struct node){nil, nil, parent, key};
    return z;
}

static void insert(int key) {
    struct node *y = nil;
    for (struct node *x = root; x != nil; x = key < x->key ? x->left : x->right) y = x;
    if (y == nil) root = make(key, y);
    else if (key < y->key) y->left = make(key, y);
    else y->right = make(key, y);
}

static void remove_least(void) {
    struct node *z = root;
    while (z->left != nil) z = z->left;
    if (z->parent == nil) root = z->right;
    else if (z == z->parent->left) z->parent->left = z->right;
    else z->parent->right = z->right;
    z->right->parent = z->parent;
    free(z);
}

static void drop(struct node *x) {
    if (x == nil) return;
    drop(x->left);
    drop(x->right);
    free(x);
}

int main(void) {
    root = nil = make(0, NULL);
    while (__VERIFIER_nondet_int()) {
        if (__VERIFIER_nondet_int()) insert(__VERIFIER_nondet_int());
        else if (root != nil) remove_least();
    }
    drop(root);
    free(nil);
    return 0;
}
