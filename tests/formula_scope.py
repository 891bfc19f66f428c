"""A scope with every kind of name and type that a formula can meet."""

from dataclasses import replace

from invgen.layout import CHAR, INT, POINTER, Array, Field, Layout, Layouts
from invgen.logic.scope import Scope


def struct(name, *fields, members=()):
    """Each field is a name with the type that it points to, or with `int`."""
    return Layout(
        name,
        8 * len(fields),
        tuple(
            Field(field, 8 * index, INT) if to is int else Field(field, 8 * index, POINTER, to)
            for index, (field, to) in enumerate(fields)
        ),
        members,
    )


NODE = struct("struct node", ("next", "struct node"), ("data", int))
ROW = struct("struct row", ("cells", "struct node"), ("below", "struct row"))
TWO_WAY = struct("item", ("prev", "item"), ("next", "item"), ("owner", "struct list"), ("text", "char"))
TREE = struct("struct tree", ("lo", "struct tree"), ("hi", "struct tree"), ("up", "struct tree"))
LIST = struct("struct list", ("head", "item"), ("count", int))
LINK = struct("struct list_head", ("next", "struct list_head"), ("prev", "struct list_head"))
TASK = struct(
    "struct task",
    ("id", int),
    ("link.next", "struct list_head"),
    ("link.prev", "struct list_head"),
    members=(("link", 8, "struct list_head"),),
)
SLOT = struct("struct node *", ("[0]", "struct node"))
ODD = struct("struct <odd `one`>", ("this", "struct <odd `one`>"), ("a b", None), ("len", None))
LAYOUTS = [NODE, ROW, TWO_WAY, TREE, LIST, LINK, TASK, SLOT, ODD, SLOT.array(2)]
NUMBER = Layout("int", 4, (Field("[0]", 0, INT),))
NAMED = replace(
    struct("struct named", ("next", "struct named"), ("count", int)),
    size=32,
    arrays=(Array("name", 16, CHAR, 8), Array("marks", 24, NUMBER, None)),
)
WITH_ARRAYS = [NUMBER, CHAR, NAMED, NAMED.array(100)]

POINTERS = {
    **dict.fromkeys(["x", "y", "t", "tree", "len", "main::p", "x'", "old(x)", "result", "$t3"], NODE.name),
    **dict.fromkeys(["tab[2].next", "string", "even", "exists_", "emptied", "xx"], NODE.name),
    **dict.fromkeys(["a", "b", "list.head"], TWO_WAY.name),
    **dict.fromkeys(["any", "é é", "NULL"]),
    "rows": ROW.name,
    "root": TREE.name,
    "&list": LIST.name,
    "&main::queue": LINK.name,
    "pos": LINK.name,
    "task": TASK.name,
    "pp": SLOT.name,
    **dict.fromkeys(["each", "nul", "array"], NAMED.name),
    "ints": NUMBER.name,
    "&all": NAMED.array(100).name,
    "&one": NAMED.name,
}
SCOPE = Scope(
    {name: Field(name, 0, POINTER, to) for name, to in POINTERS.items()}
    | {name: Field(name, 0, INT) for name in ("i", "n", "list.count")},
    Layouts([*LAYOUTS, *WITH_ARRAYS]),
)
