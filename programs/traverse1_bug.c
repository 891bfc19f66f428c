// expect: unsafe deref
// The walk takes two steps at a time.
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

static void traverse(struct node *lst) {
    struct node *curr = lst;
    while (curr != NULL) curr = curr->next->next;
}

int main(void) {
    struct node *lst = any_list();
    traverse(lst);
    dispose(lst);
    return 0;
}
