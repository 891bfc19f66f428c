import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from emitting import PROGRAMS, invgen, written

from invgen.c.frontend import load
from invgen.inference.driver import analyse
from invgen.report.pictures import illustrated
from invgen.settings import Settings

MARKUP = '</code></script><img src="picture.png"> {{ 7 * 6 }}'


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def having(self, name):
        return [found for _, found in self.tags if name in (found.get("class") or "").split()]


def page(*arguments):
    return invgen("infer", *arguments, "--format", "html", "-j1").stdout


def test_each_cell_has_the_colour_of_its_predicate():
    shown = Page(page(PROGRAMS / "list_of_lists.c"))
    boxes = [box["class"].split()[2:] for box in shown.having("box")]
    assert boxes and all(box and box[0].startswith("part") for box in boxes)
    assert ["part0"] in boxes and ["part1"] in boxes and shown.having("nested")
    assert "ls(x, y, P) :=" in shown.text and "while (rows != NULL) {" in shown.text


def test_source_stays_text_and_nothing_is_fetched(tmp_path):
    source = (PROGRAMS / "dispose_bug.c").read_text().replace("\n", f" // {MARKUP}\n")
    shown = Page(page(written(tmp_path, source, "<b>.c"), tmp_path / "<i>.c"))
    assert MARKUP in shown.text and "<b>.c" in shown.text and "<i>.c" in shown.text
    assert [tag for tag, _ in shown.tags if tag in ("img", "link", "script", "i")] == ["script"]
    assert all(found.get("href", "#")[0] == "#" and "src" not in found for _, found in shown.tags)


def test_a_cached_result_gives_the_same_page(tmp_path):
    arguments = PROGRAMS / "concat.c", PROGRAMS / "concat_bug.c", "--cache", tmp_path
    assert page(*arguments) == page(*arguments) and list(tmp_path.iterdir())


def test_each_line_of_source_is_shown_once():
    text = Page(page(PROGRAMS / "library" / "plain_list.c")).text
    lines = (PROGRAMS / "library" / "plain_list.c").read_text().splitlines()
    marked = [line for line in lines if "// expect" in line]
    assert len(marked) > 5 and {text.count(line) for line in marked} == {1}


browser = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")


def after(script, text, folder):
    """The page as a browser holds it once the script has run."""
    path = written(folder, text.replace("</body>", f"<script>{script}</script></body>"), "report.html")
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    command = ["chromium", *flags, f"--user-data-dir={folder / 'profile'}", path.as_uri()]
    return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout


@browser
def test_a_browser_steps_through_the_run(tmp_path):
    text = page(PROGRAMS / "reverse_bug.c")
    count = len(Page(text).having("step"))
    assert count > 5 and Page(text).having("lost")
    dom = after(
        "for (const n of [0, 0, 0, 1]) document.querySelectorAll('button')[n].click()", text, tmp_path
    )
    ((step, line),) = re.findall(r'<div class="step">\s*<p>Step (\d+).*?\.c:(\d+)', dom)
    assert step == str(count - 2) and f'<div class="line current"><span>{line}</span>' in dom


@browser
@pytest.mark.parametrize(("key", "value", "kept"), [("verdict", "unsafe", "3"), ("basis", "written", "1")])
def test_a_browser_filters_the_table_and_the_source(tmp_path, key, value, kept):
    source = "//@ requires n > 0;\nvoid f(int n) {}\nvoid g(void) {}\nvoid h(void) { *(int *)0 = 1; }\n"
    choose = f"""const choice = document.querySelector('[name={key}]');
        choice.value = '{value}'; choice.dispatchEvent(new Event('input', {{bubbles: true}}))"""
    shown = Page(after(choose, page(written(tmp_path, source)), tmp_path))
    for items in ([found for tag, found in shown.tags if "data-verdict" in found], shown.having("part")):
        assert [found["data-results"] for found in items if "hidden" not in found] == [kept]


WITH_ARRAYS = r"""#include <stdlib.h>
struct word { struct word *next; char text[]; };
struct word *all[70];
/*@ requires a |-> array(char *, n) * each(a, 0, n, \t. t |-> const string) * w |-> {sizeof: k} * k > 9 *
      nul(&w->text, 1) * each(&all, 1, 2, \t. t |-> {});
    ensures emp; */
void f(char **a, struct word *w) { free(a); free(w); free(all[1]); }
"""


def drawn(path, entry):
    unit, settings = load(str(path), Settings()), Settings()
    return illustrated(unit, analyse(unit, str(path), entry, settings).result, settings)


def test_ranges_terminators_constant_strings_and_sizes_are_drawn(tmp_path):
    path = written(tmp_path, WITH_ARRAYS)
    (picture,), _ = drawn(path, "f").contracts[0].pictures
    boxes = {box.id: box for box in picture.boxes}
    array, word, table = (
        boxes[next(to for name, _, to in picture.variables if name == text)] for text in ("a", "w", "&all")
    )
    assert array.type == f"char *[{len(array.fields)}]"
    for text in (boxes[target] for _, _, target in array.fields):
        assert text.type.startswith("const string(") and text.fields[-1][1] == r"'\0'"
        assert text.nested and picture.legend[text.part].startswith("each(a")
    assert [row[0] for row in word.fields] == ["next", "text[0]", "text[1]", "sizeof"]
    assert [row[0] for row in table.fields] == ["[0]", "[1]", "[2..69]"]
    assert picture.legend[boxes[table.fields[1][2]].part].startswith("each(&all")
    assert "[2..69]" in Page(page(path, "--function", "f")).text


def test_the_film_of_a_bug_shows_the_items_of_an_array(tmp_path):
    text = "#include <stdlib.h>\nint main(void) { int **a = calloc(90, sizeof *a); if (!a) return 0;\n"
    text += "a[3] = malloc(sizeof(int));\nfree(a + 1); }\n"
    array, item = drawn(written(tmp_path, text), "main").bug.pictures[-1][1].boxes
    assert array.fields == (("[0..2]", "NULL", ""), ("[3]", "", item.id), ("[4..89]", "NULL", ""))


def test_a_librarys_bug_is_drawn_call_by_call():
    shown = Page(page(PROGRAMS / "library" / "fifo.c"))
    steps = re.findall(r"Step \d+ of \d+, (\w+ \w+)", shown.text)
    assert steps[:4] == ["after fifo_init", "after fifo_put", "after fifo_take", "in fifo_put"]
    assert len(shown.having("freed")) == len(steps) - 2


def test_a_representation_invariant_is_drawn_once(tmp_path):
    source = (
        (PROGRAMS / "library" / "fifo.c")
        .read_text()
        .replace("free(c);", "if (!q->head) q->tail = NULL; free(c);")
    )
    (section,) = re.findall(r"(?s)<h2>Structures</h2>.*?</section>", page(written(tmp_path, source)))
    assert Page(section).text.count("fifo(x)") == 1 and len(Page(section).having("box")) > 3


def test_a_defined_predicate_is_drawn_alone_and_in_an_invariant(tmp_path):
    source = """#include <stdlib.h>
    struct cell { int key; struct cell *next; };
    /*@ predicate rising(struct cell *x, int low) := x == NULL
          || exists k, n. low <= k * x |-> {key: k, next: n} * rising(n, k); */
    /*@ requires rising(x, _); */
    void drop(struct cell *x) {
        /*@ invariant rising(x, _); */
        while (x) { struct cell *n = x->next; free(x); x = n; }
    }"""
    shown = Page(page(written(tmp_path, source, "rising.c")))
    assert "rising(struct cell *x, int low)" in shown.text
    assert len(shown.having("box")) >= 7 and all("part" in box["class"] for box in shown.having("box"))
