/* Builds and frees a list of lists. */
#include <stdlib.h>

struct cell { struct cell *next; };
struct row { struct row *below; struct cell *cells; };

int main(void) {
    struct row *rows = NULL;
    for (int i = 0; i < 4; i++) {
        struct row *row = malloc(sizeof *row);
        row->below = rows;
        row->cells = NULL;
        rows = row;
        for (int j = 0; j < i; j++) {
            struct cell *cell = malloc(sizeof *cell);
            cell->next = row->cells;
            row->cells = cell;
        }
    }
    while (rows) {
        struct row *row = rows;
        while (row->cells) {
            struct cell *cell = row->cells;
            row->cells = cell->next;
            free(cell);
        }
        rows = row->below;
        free(row);
    }
    return 0;
}
