// expect: unsafe deref
// Removing the last cell leaves the tail pointer dangling, but only after a rare command.
#include <stdlib.h>

extern int __VERIFIER_nondet_int(void);

struct job { struct job *next; };
static struct job *head, *tail;

int main(void) {
    int command, armed = 0;
    while ((command = __VERIFIER_nondet_int())) {
        if (command * 7 == 86415) {
            armed = 1;
        } else if (command > 0) {
            struct job *j = calloc(1, sizeof *j);
            if (!j) break;
            if (tail) tail->next = j;
            else head = j;
            tail = j;
        } else if (head) {
            struct job *j = head;
            if (!(head = j->next) && !armed) tail = NULL;
            free(j);
        }
    }
    return 0;
}
