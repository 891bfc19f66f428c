// A ring of links that are embedded in their items, headed by a bare link.
#include <stddef.h>
#include <stdlib.h>

struct link { struct link *next, *prev; };
struct task { int id; struct link link; };
struct pool { int limit; struct link tasks; };
#define TASK(at) ((struct task *)((char *)(at) - offsetof(struct task, link)))

void ring_init(struct link *head) { // expect: safe
    head->next = head;
    head->prev = head;
}

void ring_add(struct link *added, struct link *head) { // expect: safe
    added->next = head->next;
    added->prev = head;
    head->next->prev = added;
    head->next = added;
}

void ring_unlink(struct link *gone) { // expect: safe
    gone->prev->next = gone->next;
    gone->next->prev = gone->prev;
    gone->next = gone->prev = NULL;
}

struct task *find(struct link *head, int id) { // expect: safe
    for (struct link *at = head->next; at != head; at = at->next)
        if (TASK(at)->id == id) return TASK(at);
    return NULL;
}

void drain(struct pool *pool) { // expect: safe
    while (pool->tasks.next != &pool->tasks) {
        struct link *at = pool->tasks.next;
        ring_unlink(at);
        free(TASK(at));
    }
}

void drain_late(struct pool *pool) { // expect: unsafe deref
    for (struct link *at = pool->tasks.next; at != &pool->tasks; at = at->next) {
        at->prev->next = at->next;
        at->next->prev = at->prev;
        free(TASK(at));
    }
}
