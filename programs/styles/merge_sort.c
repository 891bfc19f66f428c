// expect: safe
// Recursive merge sort with slow and fast pointers and a dummy cell on the stack.
#include <stdlib.h>

extern int __VERIFIER_nondet_int(void);

typedef struct card { int rank; struct card *under; } Card;

static Card *merge(Card *x, Card *y) {
    Card dummy, *last = &dummy;
    while (x && y) {
        Card **lower = x->rank <= y->rank ? &x : &y;
        last = last->under = *lower;
        *lower = last->under;
    }
    last->under = x ? x : y;
    return dummy.under;
}

static Card *sort(Card *deck) {
    if (!deck || !deck->under) return deck;
    Card *slow = deck;
    for (Card *fast = deck->under; fast && fast->under; fast = fast->under->under) slow = slow->under;
    Card *half = slow->under;
    slow->under = NULL;
    Card *sorted = sort(deck);
    return merge(sorted, sort(half));
}

int main(void) {
    Card *deck = NULL;
    while (__VERIFIER_nondet_int()) {
        Card *c = malloc(sizeof(Card));
        if (!c) abort();
        c->rank = __VERIFIER_nondet_int();
        c->under = deck;
        deck = c;
    }
    for (Card *c = sort(deck), *under; c; c = under) {
        under = c->under;
        free(c);
    }
    return 0;
}
