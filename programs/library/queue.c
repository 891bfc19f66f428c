// A header with a head, a tail, a length and allocator hooks, over opaque payloads.
#include <stdlib.h>

struct cell { void *item; struct cell *next, *prev; };
struct queue {
    struct cell *head, *tail;
    size_t len;
    void *(*alloc)(size_t);
    void (*release)(void *);
};

void queue_init(struct queue *q) { // expect: safe
    q->head = q->tail = NULL;
    q->len = 0;
    q->alloc = malloc;
    q->release = free;
}

int queue_put(struct queue *q, void *item) { // expect: safe
    struct cell *c = q->alloc(sizeof *c);
    if (!c) return -1;
    c->item = item;
    c->next = NULL;
    c->prev = q->tail;
    if (q->len++) q->tail->next = c;
    else q->head = c;
    q->tail = c;
    return 0;
}

void queue_remove(struct queue *q, struct cell *c) { // expect: safe
    if (c->prev) c->prev->next = c->next;
    else q->head = c->next;
    if (c->next) c->next->prev = c->prev;
    else q->tail = c->prev;
    q->len--;
    q->release(c);
}

void *queue_find(struct queue *q, int (*matches)(void *)) { // expect: safe
    for (struct cell *c = q->head; c; c = c->next)
        if (matches(c->item)) return c->item;
    return NULL;
}

void queue_release_twice(struct queue *q) { // expect: unsafe free
    struct cell *c = q->head;
    if (!c) return;
    queue_remove(q, c);
    q->release(c);
}

void queue_free_header(struct queue *q) { // expect: unsafe leak
    free(q);
}

void queue_put_first(struct queue *q, void *item) { // expect: unsafe leak
    struct cell *c = q->alloc(sizeof *c);
    if (!c) return;
    c->item = item;
    c->next = c->prev = NULL;
    q->head = q->tail = c;
}
