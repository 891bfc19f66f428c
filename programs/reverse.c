// expect: safe
// Reverses a list in place.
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

static struct node *reverse(struct node *lst) {
    struct node *done = NULL;
    while (lst != NULL) {
        struct node *rest = lst->next;
        lst->next = done;
        done = lst;
        lst = rest;
    }
    return done;
}

int main(void) {
    dispose(reverse(any_list()));
    return 0;
}
