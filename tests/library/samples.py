"""Small libraries with no bug, from which the tests make broken twins."""

HEADER = """#include <stddef.h>
struct queue;
struct cursor { struct queue *queue; struct cell *at, *last; };
struct queue *queue_new(void);
void queue_free(struct queue *q);
int queue_put(struct queue *q, void *item);
void *queue_pop(struct queue *q);
void *queue_back(struct queue *q);
void *queue_nth(struct queue *q, int n);
void cursor_start(struct cursor *c, struct queue *q);
int cursor_next(struct cursor *c, void **item);
void cursor_replace(struct cursor *c, void *item);
"""
QUEUE = """#include <stdlib.h>
#include "queue.h"
struct cell { void *item; struct cell *next; };
struct queue { struct cell *head, *tail; size_t size; };
struct queue *queue_new(void) {
    struct queue *q = malloc(sizeof *q);
    if (!q) return NULL;
    q->head = NULL;
    q->tail = NULL;
    q->size = 0;
    return q;
}
void queue_free(struct queue *q) {
    while (q->head) queue_pop(q);
    free(q);
}
int queue_put(struct queue *q, void *item) {
    struct cell *c = malloc(sizeof *c);
    if (!c) return -1;
    c->item = item;
    c->next = NULL;
    if (q->tail) q->tail->next = c;
    else q->head = c;
    q->tail = c;
    q->size++;
    return 0;
}
void *queue_pop(struct queue *q) {
    struct cell *c = q->head;
    if (!c) return NULL;
    void *item = c->item;
    q->head = c->next;
    if (!q->head) q->tail = NULL;
    q->size--;
    free(c);
    return item;
}
void *queue_back(struct queue *q) { return q->tail->item; }
void *queue_nth(struct queue *q, int n) {
    struct cell *c = q->head;
    for (int i = 0; i < n; i++) c = c->next;
    return c->item;
}
void cursor_start(struct cursor *c, struct queue *q) {
    c->queue = q;
    c->at = q->head;
    c->last = NULL;
}
int cursor_next(struct cursor *c, void **item) {
    if (!c->at) return 0;
    c->last = c->at;
    c->at = c->at->next;
    *item = c->last->item;
    return 1;
}
void cursor_replace(struct cursor *c, void *item) { c->last->item = item; }
"""
VECTOR = """#include <stdlib.h>
#include <string.h>
struct vec { int *data; size_t size, room; };
void vec_init(struct vec *v) { v->data = NULL; v->size = v->room = 0; }
void vec_close(struct vec *v) { free(v->data); }
int vec_push(struct vec *v, int n) {
    if (v->size >= v->room) {
        int *more = realloc(v->data, (v->room + 4) * sizeof *more);
        if (!more) return -1;
        v->data = more;
        v->room += 4;
    }
    v->data[v->size++] = n;
    return 0;
}
void vec_drop(struct vec *v) { v->size--; }
int vec_at(struct vec *v, size_t index) { return v->data[index]; }
"""
TEXT = """#include <stdlib.h>
#include <string.h>
char *text_new(const char *from) {
    size_t size = strlen(from), *block = malloc(sizeof *block + size + 1);
    if (!block) return NULL;
    *block = size;
    return strcpy((char *)(block + 1), from);
}
size_t text_size(char *text) { return *(size_t *)(text - sizeof(size_t)); }
char text_end(char *text) { return text[text_size(text)]; }
void text_free(char *text) { free(text - sizeof(size_t)); }
"""
BOX = """#include <stdlib.h>
struct box { int *content; };
void *box_new(void) { struct box *b = calloc(1, sizeof *b); return b; }
void box_fill(void *box) { struct box *b = box; free(b->content); b->content = malloc(sizeof(int)); }
void box_free(void *box) { struct box *b = box; free(b->content); free(b); }
"""
