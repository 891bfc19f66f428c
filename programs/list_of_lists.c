// expect: safe
// Builds and frees a list of lists.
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

struct row {
    struct row *next;
    struct node *cells;
};

int main(void) {
    struct row *rows = NULL;
    while (__VERIFIER_nondet_int()) {
        struct node *cells = any_list();
        struct row *row = malloc(sizeof *row);
        if (row == NULL) abort();
        row->cells = cells;
        row->next = rows;
        rows = row;
    }
    while (rows != NULL) {
        struct row *row = rows;
        struct node *cells = row->cells;
        rows = row->next;
        free(row);
        dispose(cells);
    }
    return 0;
}
