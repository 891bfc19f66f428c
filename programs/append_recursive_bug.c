// expect: unsafe leak
// The result of the recursive call is ignored.
#include <stdlib.h>

int __VERIFIER_nondet_int(void);

struct node {
    struct node *next;
    int data;
};

static struct node *push(struct node *rest) {
    struct node *cell = malloc(sizeof *cell);
    if (cell == NULL) abort();
    cell->next = rest;
    cell->data = __VERIFIER_nondet_int();
    return cell;
}

static struct node *any_list(void) {
    struct node *built = NULL;
    while (__VERIFIER_nondet_int()) built = push(built);
    return built;
}

static void dispose(struct node *lst) {
    while (lst != NULL) {
        struct node *head = lst;
        lst = lst->next;
        free(head);
    }
}

static struct node *append(struct node *a, struct node *b) {
    if (a == NULL) return b;
    append(a->next, b);
    return a;
}

int main(void) {
    struct node *a = any_list();
    struct node *b = any_list();
    dispose(append(a, b));
    return 0;
}
