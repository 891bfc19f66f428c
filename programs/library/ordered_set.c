// A search tree whose header holds a sentinel and a count. `set_least` trusts the count.
#include <stdlib.h>

struct node { struct node *left, *right, *parent; int key; };
struct set { struct node *root, *nil; size_t count; };

struct set *set_new(void) { // expect: safe
    struct set *s = malloc(sizeof *s);
    if (!s || !(s->nil = calloc(1, sizeof *s->nil))) abort();
    s->root = s->nil;
    s->count = 0;
    return s;
}

void set_add(struct set *s, int key) { // expect: safe
    struct node *above = s->nil, **at = &s->root;
    while (*at != s->nil) {
        above = *at;
        if (key == above->key) return;
        at = key < above->key ? &above->left : &above->right;
    }
    if (!(*at = malloc(sizeof **at))) abort();
    **at = (struct node){s->nil, s->nil, above, key};
    s->count++;
}

static struct node *least(const struct set *s, struct node *x) { // expect: safe
    while (x->left != s->nil) x = x->left;
    return x;
}

int set_least(const struct set *s) { // expect: safe
    return s->count ? least(s, s->root)->key : 0;
}

void set_each(const struct set *s, void (*visit)(int)) { // expect: safe
    struct node *x = s->root == s->nil ? s->nil : least(s, s->root);
    while (x != s->nil) {
        visit(x->key);
        if (x->right != s->nil) {
            x = least(s, x->right);
        } else {
            while (x->parent != s->nil && x == x->parent->right) x = x->parent;
            x = x->parent;
        }
    }
}

static void drop(struct node *x, struct node *nil) { // expect: safe
    if (x == nil) return;
    drop(x->left, nil);
    drop(x->right, nil);
    free(x);
}

void set_free(struct set *s) { // expect: safe
    drop(s->root, s->nil);
    free(s->nil);
    free(s);
}
