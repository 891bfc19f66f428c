// expect: safe
// Links one list to the end of another.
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

static struct node *concat(struct node *a, struct node *b) {
    if (a == NULL) return b;
    struct node *curr = a;
    while (curr->next != NULL) curr = curr->next;
    curr->next = b;
    return a;
}

int main(void) {
    struct node *a = any_list();
    struct node *b = any_list();
    dispose(concat(a, b));
    return 0;
}
