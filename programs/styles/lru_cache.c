// expect: safe
// Global head and tail pointers; a hit moves its cell to the front.
#include <stdlib.h>

extern int __VERIFIER_nondet_int(void);

static struct page { struct page *newer, *older; int id; } *newest, *oldest;

static void detach(struct page *p) {
    *(p->newer ? &p->newer->older : &newest) = p->older;
    *(p->older ? &p->older->newer : &oldest) = p->newer;
}

static void attach(struct page *p) {
    p->newer = NULL;
    p->older = newest;
    if (newest) newest->newer = p;
    else oldest = p;
    newest = p;
}

static void touch(int id) {
    struct page *p = newest;
    while (p && p->id != id) p = p->older;
    if (p) detach(p);
    else if (!(p = malloc(sizeof *p))) return;
    p->id = id;
    attach(p);
}

static void evict(void) {
    struct page *p = oldest;
    detach(p);
    free(p);
}

int main(void) {
    while (__VERIFIER_nondet_int()) {
        touch(__VERIFIER_nondet_int());
        if (oldest && __VERIFIER_nondet_int()) evict();
    }
    while (oldest) evict();
    return 0;
}
