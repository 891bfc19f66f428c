// expect: unsafe leak
// The cells after the new one are dropped.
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

static struct node *insert(struct node *lst, struct node *elt) {
    if (lst == NULL) return elt;
    struct node *curr = lst;
    while (curr->next != NULL && __VERIFIER_nondet_int()) curr = curr->next;
    curr->next = elt;
    return lst;
}

int main(void) {
    struct node *lst = any_list();
    struct node *elt = push(NULL);
    dispose(insert(lst, elt));
    return 0;
}
