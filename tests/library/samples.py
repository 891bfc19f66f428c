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
TABLE = """#include <stdlib.h>
#include <string.h>
struct table { int *slots; int size; };
struct place { int index; };
struct table *table_new(void) {
    struct table *t = malloc(sizeof *t);
    if (t && !(t->slots = calloc(t->size = 2, sizeof(int)))) { free(t); return NULL; }
    return t;
}
void table_grow(struct table *t) {
    int *more = calloc(t->size + 2, sizeof(int));
    if (!more) return;
    free(t->slots);
    t->slots = more;
    t->size += 2;
}
void table_end(struct table *t) { free(t->slots); }
void table_free(struct table *t) { free(t->slots); free(t); }
void place_start(struct table *t, struct place *p) { p->index = t->size - 1; }
int place_next(struct table *t, struct place *p) { return p->index < 0 ? -1 : t->slots[p->index--]; }
"""
PHASES = TABLE.replace("{ free(t->slots); free(t); }", "{ free(t); }")
CHAIN = """#include <stdlib.h>
struct link { struct link *next; };
struct chain { struct link *first; };
struct chain *chain_new(void) { return calloc(1, sizeof(struct chain)); }
void chain_add(struct chain *c) { struct link *l = malloc(sizeof *l); if (l) l->next = c->first, c->first = l; }
void chain_end(struct chain *c) { for (struct link *l = c->first, *n; l; l = n) n = l->next, free(l); }
void chain_free(struct chain *c) { chain_end(c); free(c); }
"""
BYTES = """#include <stdlib.h>
#include <string.h>
struct bytes { char *data; size_t size; };
void bytes_init(struct bytes *b) { b->data = NULL; b->size = 0; }
void bytes_end(struct bytes *b) { free(b->data); }
int bytes_add(struct bytes *b, const void *from, size_t size) {
    char *more = realloc(b->data, b->size + size + 1);
    if (!more) return -1;
    b->data = more;
    memcpy(more + b->size, from, size);
    more[b->size += size] = 0;
    return 0;
}
int bytes_set(struct bytes *b, const char *text, size_t index) {
    if (!b->size) return -1;
    return b->data[index] = strlen(text);
}
int bytes_show(struct bytes *b, int (*print)(int, char *)) {
    char room[1];
    int count = print(b->size, room);
    return count ? room[count] : 0;
}
"""
PLACED = """#include <stdlib.h>
struct shelf { void **items; size_t size; };
void shelf_fit(struct shelf *s, size_t size) { s->items = calloc(size, sizeof(void *)); s->size = s->items ? size : 0; }
void shelf_init(struct shelf *s) { s->size = 0; shelf_fit(s, 4); }
void shelf_end(struct shelf *s) { free(s->items); }
void shelf_put(struct shelf *s, void *item, size_t (*place)(void *)) { if (s->size) s->items[place(item)] = item; }
"""
STEPPED = """#include <stdlib.h>
struct stack { int *items; int used, room, step; };
struct stack *stack_new(unsigned char step) {
    struct stack *s = calloc(1, sizeof *s);
    if (!s || !(s->items = calloc(s->room = s->step = 1 + step % 5, sizeof(int)))) abort();
    return s;
}
void stack_free(struct stack *s) { free(s->items); free(s); }
void push(struct stack *s, int item) {
    if (s->used >= s->room && !(s->items = realloc(s->items, (s->room += s->step) * sizeof(int)))) abort();
    s->items[s->used++] = item;
}
"""
TOKENS = (
    TEXT
    + """
void text_drop(char **text) { if (*text) free(*text - sizeof(size_t)); *text = NULL; }
int text_grow(char **text) {
    size_t *block = *text ? (size_t *)(*text - sizeof(size_t)) : NULL;
    if (!block || !(block = realloc(block, sizeof *block + *block + 2))) return -1;
    *text = (char *)(block + 1);
    (*text)[*block] = 'x';
    (*text)[++*block] = 0;
    return 0;
}
void text_cut(char *text, char **rest) { if (!*rest) *rest = text; text[text_size(text)] = 'x'; }
void text_mend(char *text, char **rest) { if (text[text_size(text)]) text[text_size(text)] = **rest = 0; }
size_t text_words(char *text) { return text_size(text) + strlen(text); }
"""
)
STORED = """#include <stdlib.h>
#include <string.h>
struct value { char *data; };
struct value *value_new(void) { return calloc(1, sizeof(struct value)); }
void value_free(struct value *v) { free(v->data); free(v); }
void value_put(struct value *v, const void *data, size_t size) {
    char *copy = size ? malloc(size) : NULL;
    if (copy) free(v->data), v->data = memcpy(copy, data, size);
}
size_t value_length(struct value *v) { return v->data ? strlen(v->data) : 0; }
"""
PARSER = """#include <stdio.h>
#include <stdlib.h>
#include <string.h>
struct pair { char *name; struct pair *next; };
void pairs_free(struct pair *p) { for (struct pair *n; p; p = n) n = p->next, free(p->name), free(p); }
static struct pair *parse(FILE *file) {
    struct pair *first = NULL, *p;
    char line[100], *heading = NULL;
    while (fgets(line, sizeof line, file)) {
        if (line[0] == '[' && strchr(line, ']')) free(heading), heading = strdup(line);
        else if (heading && strchr(line, '=') && (p = malloc(sizeof *p))) {
            p->name = heading, heading = NULL;
            p->next = first;
            first = p;
        }
    }
    free(heading);
    return first;
}
"""
READER = PARSER + "struct pair *pairs_read(FILE *file) { return parse(file); }"
LOADER = (
    PARSER
    + """struct pair *pairs_load(const char *path) {
    FILE *file = fopen(path, "r");
    struct pair *found = file ? parse(file) : NULL;
    if (file) fclose(file);
    return found;
}
"""
)
ROOMY = (
    VECTOR.replace("v->room + 4", "v->room + 100")
    .replace("v->room += 4", "v->room += 100")
    .replace(
        "v->data = NULL; v->size = v->room = 0;",
        "v->size = 0; if (!(v->data = malloc(4 * (v->room = 100)))) abort();",
    )
)
RESULTS = QUEUE[: QUEUE.index("void *queue_back")] + "".join(
    f"void drop{n}(struct queue *q, void **out) {{ void *item = queue_pop(q); if (out) *out = item; }}\n"
    for n in range(4)
)
WARY = QUEUE[: QUEUE.index("void queue_free")] + "".join(
    f"int over{n}(struct queue *q) {{ if (!q) return 0; if (q->size > {n}) return 2; return 1; }}\n"
    for n in range(6)
)
REWOUND = """#include <stdlib.h>
struct cell { int key; struct cell *next; };
struct bag { struct cell *first, *at; unsigned size, seen; };
struct bag *bag_new(void) {
    struct bag *b = malloc(sizeof *b);
    if (b) b->first = b->at = NULL, b->size = 0;
    return b;
}
void bag_put(struct bag *b, int key) {
    struct cell *c = malloc(sizeof *c);
    if (c) c->key = key, c->next = b->first, b->first = c, b->size++;
}
void bag_start(struct bag *b) { b->at = b->first; b->seen = 0; }
int bag_next(struct bag *b, int *key) {
    if (b->seen == b->size) return 0;
    *key = b->at->key;
    b->at = b->at->next;
    return ++b->seen, 1;
}
"""
STOLEN = """#include <stdlib.h>
struct value { int kind; };
struct pair { struct value base; void *left, *right; };
struct value *number_new(void) { return calloc(1, sizeof(struct value)); }
struct value *pair_new(void) {
    struct pair *p = calloc(1, sizeof *p);
    if (p) p->base.kind = 1;
    return (struct value *)p;
}
void value_free(struct value *v) {
    if (v && v->kind) value_free(((struct pair *)v)->left), value_free(((struct pair *)v)->right);
    free(v);
}
int pair_take(struct value *v, struct value *part) {
    struct pair *p = (struct pair *)v;
    if (!v->kind || part->kind || p->right) return 0;
    if (p->left) p->right = part; else p->left = part;
    return 1;
}
"""
APART = """#include <stdlib.h>
#include <string.h>
int open_gap(char **bytes, int *length, int at) {
    char *wider = realloc(*bytes, *length + 1);
    if (!wider) return 0;
    *bytes = wider;
    memmove(wider + at + 1, wider + at, *length - at);
    return ++*length;
}
"""
