// expect: safe
// Walks a list that is not empty to its last cell.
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
    while (curr->next != NULL) curr = curr->next;
}

int main(void) {
    struct node *lst = push(any_list());
    traverse(lst);
    dispose(lst);
    return 0;
}
