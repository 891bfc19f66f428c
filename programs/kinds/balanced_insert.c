// expect: safe
// Rotations and heights: many paths, few of which matter to the shape.
#include <stdlib.h>

int __VERIFIER_nondet_int(void);

struct tree {
    int key, height;
    struct tree *left, *right;
};

static void *need(size_t size) {
    void *block = malloc(size);
    if (!block) abort();
    return block;
}

static int height(struct tree *t) { return t ? t->height : 0; }

static struct tree *measured(struct tree *t) {
    t->height = 1 + (height(t->left) > height(t->right) ? height(t->left) : height(t->right));
    return t;
}

static struct tree *to_right(struct tree *t) {
    struct tree *top = t->left;
    if (!top) return t;
    t->left = top->right;
    top->right = measured(t);
    return measured(top);
}

static struct tree *to_left(struct tree *t) {
    struct tree *top = t->right;
    if (!top) return t;
    t->right = top->left;
    top->left = measured(t);
    return measured(top);
}

static struct tree *insert(struct tree *t, int key) {
    if (!t) {
        t = need(sizeof *t);
        *t = (struct tree){key, 1, NULL, NULL};
        return t;
    }
    if (key < t->key)
        t->left = insert(t->left, key);
    else
        t->right = insert(t->right, key);
    int lean = height(t->left) - height(t->right);
    return lean > 1 ? to_right(t) : lean < -1 ? to_left(t) : measured(t);
}

static void destroy(struct tree *t) {
    if (!t) return;
    destroy(t->left);
    destroy(t->right);
    free(t);
}

int main(void) {
    struct tree *root = NULL;
    while (__VERIFIER_nondet_int()) root = insert(root, __VERIFIER_nondet_int());
    destroy(root);
    return 0;
}
