/* The C locale. The library looks characters up in tables that run from -128 to 255. */

static void _character(int c) {
    if (c < -128 || c > 255)
        _refuse("a character function of a number that is no character");
}

static int _between(int c, unsigned first, unsigned last) { return c - first <= last - first; }

/* True is any number but 0. glibc gives the bit that its table has for the class, and compilers give 1 for a digit. */
static int _class(int c, int holds, int bit) {
    _character(c);
    if (holds)
        return _either(GLIBC ? bit : 1, GLIBC && bit != 0x800 ? bit : GLIBC ? 1 : bit, 1, INT_MAX);
    return 0;
}

static int _letter(int c) { return _between(c, 'A', 'Z') + _between(c, 'a', 'z'); }
static int _punctuation(int c) { return _between(c, '!', '~') - _letter(c) - _between(c, '0', '9'); }
static int _hexadecimal(int c) { return _between(c, '0', '9') + _between(c, 'A', 'F') + _between(c, 'a', 'f'); }

int isupper(int c) { return _class(c, _between(c, 'A', 'Z'), 0x100); }
int islower(int c) { return _class(c, _between(c, 'a', 'z'), 0x200); }
int isalpha(int c) { return _class(c, _letter(c), 0x400); }
int isdigit(int c) { return _class(c, _between(c, '0', '9'), 0x800); }
int isspace(int c) { return _class(c, _between(c, '\t', '\r') + (c == ' '), 0x2000); }
int isprint(int c) { return _class(c, _between(c, ' ', '~'), 0x4000); }
int isgraph(int c) { return _class(c, _between(c, '!', '~'), 0x8000); }
int isblank(int c) { return _class(c, (c == '\t') + (c == ' '), 1); }
int iscntrl(int c) { return _class(c, _between(c, 0, 31) + (c == 127), 2); }
int ispunct(int c) { return _class(c, _punctuation(c), 4); }
int isalnum(int c) { return _class(c, _letter(c) + _between(c, '0', '9'), 8); }
int isxdigit(int c) { return _class(c, _hexadecimal(c), 0x1000); }
int isascii(int c) { return _between(c, 0, 127); }
int toascii(int c) { return c & 127; }

/* glibc takes a negative `char` for the same byte. Elsewhere the result is not defined. */
static int _converted(int c, int changed) {
    if (GLIBC && _between(c, -128, -2))
        return c + 256;
    if (!GLIBC && !_between(c, -1, 255))
        return _unspecified(c, INT_MIN, INT_MAX);
    return changed;
}

int tolower(int c) { return _converted(c, c + 32 * _between(c, 'A', 'Z')); }
int toupper(int c) { return _converted(c, c - 32 * _between(c, 'a', 'z')); }

/* FreeBSD's macros call these, with a bit for each class. */
static int _has(unsigned long classes, unsigned long bit, int holds) { return classes & bit ? holds : 0; }

int __sbistype(int c, unsigned long classes) {
    if (classes & ~0x47ff00ul)
        _refuse("this class of characters");
    return _has(classes, 0x100, _letter(c)) + _has(classes, 0x200, _between(c, 0, 31) + (c == 127))
        + _has(classes, 0x400400, _between(c, '0', '9')) + _has(classes, 0x800, _between(c, '!', '~'))
        + _has(classes, 0x1000, _between(c, 'a', 'z')) + _has(classes, 0x2000, _punctuation(c))
        + _has(classes, 0x4000, _between(c, '\t', '\r') + (c == ' ')) + _has(classes, 0x8000, _between(c, 'A', 'Z'))
        + _has(classes, 0x10000, _hexadecimal(c)) + _has(classes, 0x20000, (c == '\t') + (c == ' '))
        + _has(classes, 0x40000, _between(c, ' ', '~')) != 0;
}

int __isctype(int c, unsigned long classes) { return __sbistype(c, classes); }
int __sbtolower(int c) { return c + 32 * _between(c, 'A', 'Z'); }
int __sbtoupper(int c) { return c - 32 * _between(c, 'a', 'z'); }
