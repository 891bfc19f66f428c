// expect: safe
// Embedded links move between two rings on the stack, through GNU macros.
#include <stddef.h>
#include <stdlib.h>

int __VERIFIER_nondet_int(void);

struct hook {
    struct hook *next, *prev;
};

struct task {
    int id;
    struct hook state __attribute__((aligned(8)));
};

#define TASK_OF(link)                                                                              \
    ({                                                                                             \
        __typeof__(link) at_ = (link);                                                             \
        (struct task *)((char *)at_ - offsetof(struct task, state));                               \
    })

static void put(struct hook *link, struct hook *ring) {
    *link = (struct hook){ring->next, ring};
    ring->next = ring->next->prev = link;
}

static struct hook *take(struct hook *link) {
    link->prev->next = link->next;
    link->next->prev = link->prev;
    return link;
}

int main(void) {
    struct hook ready = {&ready, &ready}, done = {&done, &done};
    struct task *task;
    while (__VERIFIER_nondet_int() && (task = malloc(sizeof *task))) put(&task->state, &ready);
    while (ready.next != &ready) put(take(ready.prev), &done);
    while (__builtin_expect(done.next != &done, 1)) free(TASK_OF(take(done.next)));
    return 0;
}
