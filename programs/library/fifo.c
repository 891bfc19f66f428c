// A queue with a fault that only a sequence of calls shows.
#include <stdlib.h>

struct cell { struct cell *next; int key; };
struct fifo { struct cell *head, *tail; };

void fifo_init(struct fifo *q) { // expect: safe
    q->head = q->tail = NULL;
}

void fifo_put(struct fifo *q, int key) { // expect: safe
    struct cell *c = malloc(sizeof *c);
    if (!c) abort();
    c->key = key;
    c->next = NULL;
    if (q->tail) q->tail->next = c;
    else q->head = c;
    q->tail = c;
}

int fifo_take(struct fifo *q) { // expect: unsafe deref
    struct cell *c = q->head;
    if (!c) return -1;
    int key = c->key;
    q->head = c->next;
    free(c);
    return key;
}
