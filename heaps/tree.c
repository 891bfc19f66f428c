/* Inserts keys into a search tree. */
#include <stdlib.h>

struct node { struct node *left, *right; int key; };
struct node *root;

int main(void) {
    for (int i = 0; i < 7; i++) {
        int key = (3 * i + 4) % 7;
        struct node **slot = &root;
        while (*slot)
            slot = key < (*slot)->key ? &(*slot)->left : &(*slot)->right;
        *slot = calloc(1, sizeof **slot);
        (*slot)->key = key;
    }
    return 0;
}
