"""Annotated functions whose proofs need each kind of ghost step, for the tests of the proof exports."""

from emitting import PROGRAMS, written

from invgen.c import frontend
from invgen.inference import annotated, driver
from invgen.settings import Settings

STRUCTS = """#include <stdlib.h>
struct node { struct node *next; int key; };
struct twin { struct twin *next, *prev; };
struct tree { struct tree *left, *right, *parent; };
struct row { struct row *next; struct node *cells; };
"""
PROVED = {
    "backwards": """
        //@ requires dll(first, NULL, last, NULL); ensures emp;
        void f(struct twin *first, struct twin *last) {
            //@ invariant exists end. dll(first, NULL, last, end);
            while (last) { struct twin *before = last->prev; free(last); last = before; }
        }""",
    "forgets_back_links": """
        //@ requires dll(x, NULL, _, NULL); ensures ls(x, NULL);
        void f(struct twin *x) {}""",
    "counts": """
        //@ requires ls(x, NULL, len: n) * n <= 1000; ensures ls(x, NULL, len: n) * result == n;
        int f(struct node *x) {
            int count = 0;
            struct node *at = x;
            /*@ invariant exists m. ls(x, at, len: count) * ls(at, NULL, len: m)
                                    * n == count + m * n <= 1000; */
            for (; at; at = at->next) count++;
            return count;
        }""",
    "measures": """
        //@ requires ls(x, NULL) * x != NULL; ensures exists n. ls(x, NULL, len: n) * n >= 1;
        void f(struct node *x) {}""",
    "weakens_a_body": r"""
        /*@ requires ls(x, NULL, \t. exists u, v. t |-> {next: u} * u |-> {next: NULL});
            ensures ls(x, NULL, \t. t == NULL * emp || exists u. t |-> {next: u} * ls(u, NULL)); */
        void f(struct row *x) {}""",
    "descends": """
        //@ requires ptree(root, NULL); ensures tree(root);
        void f(struct tree *root, int side) {
            struct tree *at = root;
            //@ invariant exists above. ptree(root, NULL, above, at) * ptree(at, above);
            while (at) at = side ? at->left : at->right;
        }""",
    "variables": """
        struct node *top;
        //@ requires ls(top, NULL); ensures ls(top, NULL) * top != NULL;
        void push(void) {
            struct node *cell = calloc(1, sizeof *cell);
            if (!cell) abort();
            cell->next = top;
            top = cell;
        }
        //@ requires ls(top, NULL); ensures top == NULL;
        void f(void) {
            struct node empty = {0}, header = empty;
            push();
            header.next = top;
            top = empty.next;
            //@ invariant ls(header.next, NULL) * top == NULL;
            while (header.next) { struct node *cell = header.next; header.next = cell->next; free(cell); }
        }""",
    "keywords": """
        struct field { struct field *open; unsigned char real; long result; };
        //@ requires ls(fold, NULL); ensures emp;
        void f(struct field *fold, unsigned requires, long Int) {
            //@ invariant ls(fold, NULL);
            while (fold) {
                struct field *predicate = fold, *path = fold->open;
                fold->real = (fold->real + requires * 3) / 2 % 7 ^ 1u << 3;
                fold->result = Int - fold->result + Int * Int / 3;
                requires = Int < 0;
                free(predicate);
                fold = path;
            }
        }""",
    "loop_after_loop": """
        //@ requires ls(x, NULL); ensures ls(x, NULL);
        int f(struct node *x) {
            struct node *at = x;
            //@ invariant ls(x, at) * ls(at, NULL);
            while (at && at->key != 1) at = at->next;
            //@ invariant ls(x, at) * ls(at, NULL);
            while (at && at->key == 1) at = at->next;
            if (at && at->key > 2) abort();
            //@ invariant ls(x, NULL);
            while (rand()) {}
            return 0;
        }""",
    "sentinel": """
        //@ requires ptree(root, nil, leaf: nil) * nil |-> {}; ensures ptree(root, nil, leaf: nil) * nil |-> {};
        void f(struct tree *root, struct tree *nil) {
            struct tree *at = root, *above = nil;
            //@ invariant ptree(root, nil, above, at, leaf: nil) * ptree(at, above, leaf: nil) * nil |-> {};
            while (at != nil) { above = at; at = rand() ? at->left : at->right; }
        }""",
    "hole_at_a_leaf": """
        //@ requires ptree(root, NULL); ensures exists above. ptree(root, NULL, above, NULL);
        void f(struct tree *root) {}""",
    "pairs": """
        //@ requires exists n. ls(x, NULL, len: n) * even(n); ensures emp;
        void f(struct node *x) {
            //@ invariant exists n. ls(x, NULL, len: n) * even(n);
            while (x) { struct node *second = x->next; free(x); x = second->next; free(second); }
        }""",
    "shared_is_not_null": r"""
        /*@ requires ls(x, NULL, {cells: one}) * one |-> {};
            ensures ls(x, NULL, \{cells: t}. t != NULL) * one |-> {}; */
        void f(struct row *x, struct node *one) {}""",
    "never_returns": """
        //@ requires emp; ensures false;
        static void spin(void) {
            //@ invariant emp;
            while (1) {}
        }
        //@ requires ls(x, NULL); ensures ls(x, NULL);
        int f(struct node *x) { if (!x) spin(); return x->key; }""",
    "promised": """
        //@ requires emp; ensures ls(result, NULL);
        struct node *make(void);
        //@ requires emp; ensures result == NULL * emp || exists t. result |-> {next: t} * ls(t, NULL);
        struct node *f(void) { return make(); }""",
}
FLAT = {
    "links_to_links": """
        //@ requires at |-> lent struct row {cells: NULL}; ensures at |-> lent struct row {cells: NULL};
        void f(struct row *at) {
            struct node **link = &at->cells;
            *link = malloc(sizeof **link);
            free(*link);
            *link = NULL;
        }""",
    "embedded": """
        struct hook { struct hook *next; };
        struct item { int key; struct hook hook; };
        /*@ requires head |-> lent struct hook {next: t} * ls[struct item: hook.next](t, head);
            ensures head |-> lent struct hook {next: head}; */
        void f(struct hook *head) {
            //@ invariant exists u. head |-> lent struct hook {next: u} * ls[struct item: hook.next](u, head);
            while (head->next != head) {
                struct item *first = (struct item *)((char *)head->next - __builtin_offsetof(struct item, hook));
                head->next = first->hook.next;
                free(first);
            }
        }""",
    "unrolled": """
        static const int sizes[] = {3, 1, 2};
        //@ requires emp; ensures emp;
        void f(void) {
            char *names[3];
            //@ unroll;
            for (int i = 0; i < 3; i++) if ((names[i] = malloc(sizes[i]))) names[i][sizes[i] - 1] = 0;
            //@ unroll;
            for (int i = 0; i < 3; i++) free(names[i]);
        }""",
}
"""These need a memory of values at addresses."""
PROVED["function_pointers"] = """
    static void drop(struct node *cell) { free(cell); }
    static void clear(struct node *cell) { cell->next = NULL; free(cell); }
    static void (*const ways[])(struct node *) = {drop, clear};
    //@ requires x |-> {}; ensures emp;
    void f(struct node *x, int gently) { (gently ? ways[1] : ways[0])(x); }"""
ARRAYS = {
    "table": (
        """
        //@ requires emp; ensures emp;
        int f(void) {
            int table[100];
            //@ invariant i >= 0;
            for (int i = 0; i < 100; i++) table[i] = i;
            return table[7];
        }""",
        "i < 100",
        "i <= 100",
    ),
    "duplicate": (
        """
        #include <string.h>
        //@ requires text |-> string; ensures text |-> string * result |-> string;
        char *f(const char *text) {
            size_t size = strlen(text) + 1;
            char *copy = malloc(size);
            if (!copy) abort();
            memcpy(copy, text, size);
            return copy;
        }""",
        "copy, text, size",
        "copy, text, 1",
    ),
    "cursor": (
        """
        //@ requires text |-> string; ensures text |-> string;
        void f(const char *text) {
            const char *cursor = text;
            //@ invariant exists n, i. cursor == text + i * 0 <= i * i <= n * text |-> bytes(_) * nul(text, n);
            while (*cursor) cursor++;
        }""",
        "cursor + 1",
        "cursor + 2",
    ),
}
"""Each with a part of its export, and a mistake to put there."""
REFUSED = {
    "two types": """
        //@ requires emp; ensures emp;
        int f(void) { union { int number; char bytes[4]; } both; both.number = 1; return both.bytes[1]; }""",
    "a range of items": r"""
        /*@ requires all |-> array(struct node *, n) * each(all, 0, n, \t. ls(t, NULL));
            ensures all |-> array(struct node *, n) * each(all, 0, n, \t. ls(t, NULL)); */
        void f(struct node **all, int n) {}""",
    "a stream": """
        #include <stdio.h>
        //@ requires emp; ensures emp;
        void f(void) { FILE *file = fopen("a", "r"); if (file) fclose(file); }""",
}


def _export(target, path, entry, analyse):
    unit = frontend.load(str(path), Settings())
    analysis = analyse(unit, str(path), entry, Settings())
    assert analysis.proof, analysis.result.reason
    found = target.emit(unit, str(path), [analysis], Settings())
    return found if isinstance(found, str) else found.single()


def function(target, folder, text, name="a.c"):
    return _export(target, written(folder, STRUCTS + text + "\n", name), "f", annotated.analyse)


def sample(target, name):
    return _export(target, PROGRAMS / f"{name}.c", "main", driver.analyse)
