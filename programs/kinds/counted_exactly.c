// expect: safe
// A bounded count builds, walks and frees the list; no pointer is tested.
#include <stdlib.h>

int __VERIFIER_nondet_int(void);

struct node {
    struct node *next;
};

static void *need(size_t size) {
    void *block = malloc(size);
    if (!block) abort();
    return block;
}

int main(void) {
    int n = __VERIFIER_nondet_int();
    if (n < 1 || n > 1000000) return 0;
    struct node *list = NULL, *at;
    for (int i = 0; i < n; i++) {
        at = need(sizeof *at);
        at->next = list;
        list = at;
    }
    at = list;
    for (int i = 0; i < n / 2; i++) at = at->next;
    for (int i = 0; i < n; i++) {
        at = list;
        list = list->next;
        free(at);
    }
    return 0;
}
