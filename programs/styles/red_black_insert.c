// expect: safe
// Insertion as in CLRS. A red cell has a grandparent only because the root and the sentinel are black.
#include <stdlib.h>

int __VERIFIER_nondet_int(void);

enum colour { RED, BLACK };
struct node { struct node *left, *right, *parent; enum colour colour; int key; };

static struct node nil = {.colour = BLACK};
static struct node *root = &nil;

static void rotate_left(struct node *x) {
    struct node *y = x->right;
    x->right = y->left;
    if (y->left != &nil) y->left->parent = x;
    y->parent = x->parent;
    if (x->parent == &nil) root = y;
    else if (x == x->parent->left) x->parent->left = y;
    else x->parent->right = y;
    y->left = x;
    x->parent = y;
}

static void rotate_right(struct node *x) {
    struct node *y = x->left;
    x->left = y->right;
    if (y->right != &nil) y->right->parent = x;
    y->parent = x->parent;
    if (x->parent == &nil) root = y;
    else if (x == x->parent->right) x->parent->right = y;
    else x->parent->left = y;
    y->right = x;
    x->parent = y;
}

static void fix(struct node *z) {
    while (z->parent->colour == RED) {
        struct node *p = z->parent, *g = p->parent;
        struct node *uncle = p == g->left ? g->right : g->left;
        if (uncle->colour == RED) {
            p->colour = uncle->colour = BLACK;
            g->colour = RED;
            z = g;
        } else if (p == g->left) {
            if (z == p->right) rotate_left(z = p);
            z->parent->colour = BLACK;
            g->colour = RED;
            rotate_right(g);
        } else {
            if (z == p->left) rotate_right(z = p);
            z->parent->colour = BLACK;
            g->colour = RED;
            rotate_left(g);
        }
    }
    root->colour = BLACK;
}

static void insert(int key) {
    struct node *y = &nil;
    for (struct node *x = root; x != &nil; x = key < x->key ? x->left : x->right) y = x;
    struct node *z = malloc(sizeof *z);
    if (!z) abort();
    z->left = z->right = &nil;
    z->parent = y;
    z->colour = RED;
    z->key = key;
    if (y == &nil) root = z;
    else if (key < y->key) y->left = z;
    else y->right = z;
    fix(z);
}

static void drop(struct node *x) {
    if (x == &nil) return;
    drop(x->left);
    drop(x->right);
    free(x);
}

int main(void) {
    while (__VERIFIER_nondet_int()) insert(__VERIFIER_nondet_int());
    drop(root);
    return 0;
}
