// expect: safe
// All cells point to one block, which is freed with the last of them.
#include <stdlib.h>

int __VERIFIER_nondet_int(void);

struct user {
    struct user *next;
    int *shared;
};

static void *need(size_t size) {
    void *block = malloc(size);
    if (!block) abort();
    return block;
}

int main(void) {
    struct user *users = NULL;
    do {
        struct user *user = need(sizeof *user);
        user->shared = users ? users->shared : need(sizeof(int));
        user->next = users;
        users = user;
    } while (__VERIFIER_nondet_int());
    while (users) {
        struct user *user = users;
        users = user->next;
        if (!users) free(user->shared);
        free(user);
    }
    return 0;
}
