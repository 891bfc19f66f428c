// expect: safe
// Cells own copies of strings, which are compared and printed.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern int __VERIFIER_nondet_int(void);

struct word { char *text; int seen; struct word *more; };

static struct word *note(struct word *words, const char *text) {
    for (struct word *w = words; w; w = w->more) {
        if (strcmp(w->text, text) == 0) {
            w->seen++;
            return words;
        }
    }
    struct word *w = malloc(sizeof *w);
    if (!w) return words;
    if (!(w->text = strdup(text))) {
        free(w);
        return words;
    }
    w->seen = 1;
    w->more = words;
    return w;
}

int main(void) {
    struct word *words = NULL;
    while (__VERIFIER_nondet_int()) words = note(words, __VERIFIER_nondet_int() ? "tea" : "coffee");
    while (words) {
        struct word *w = words;
        words = w->more;
        printf("%s %d\n", w->text, w->seen);
        free(w->text);
        free(w);
    }
    return 0;
}
