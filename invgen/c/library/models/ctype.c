/* The C locale. The library looks characters up in tables that run from -128 to 255. */

static void _character(int c) {
    if (c < -128 || c > 255)
        _refuse("a character function of a number that is no character");
}

static int _between(int c, unsigned first, unsigned last) { return c - first <= last - first; }

/* True is any number but 0. glibc gives the bit that its table has for the class. */
static int _class(int c, int holds, int bit) {
    _character(c);
    if (holds)
        return _unspecified(GLIBC ? bit : 1, 1, INT_MAX);
    return 0;
}

static int _letter(int c) { return _between(c, 'A', 'Z') + _between(c, 'a', 'z'); }

int isupper(int c) { return _class(c, _between(c, 'A', 'Z'), 0x100); }
int islower(int c) { return _class(c, _between(c, 'a', 'z'), 0x200); }
int isalpha(int c) { return _class(c, _letter(c), 0x400); }
int isdigit(int c) { return _class(c, _between(c, '0', '9'), 0x800); }
int isspace(int c) { return _class(c, _between(c, '\t', '\r') + (c == ' '), 0x2000); }
int isprint(int c) { return _class(c, _between(c, ' ', '~'), 0x4000); }
int isgraph(int c) { return _class(c, _between(c, '!', '~'), 0x8000); }
int isblank(int c) { return _class(c, (c == '\t') + (c == ' '), 1); }
int iscntrl(int c) { return _class(c, _between(c, 0, 31) + (c == 127), 2); }
int ispunct(int c) { return _class(c, _between(c, '!', '~') - _letter(c) - _between(c, '0', '9'), 4); }
int isalnum(int c) { return _class(c, _letter(c) + _between(c, '0', '9'), 8); }

int isxdigit(int c) {
    return _class(c, _between(c, '0', '9') + _between(c, 'A', 'F') + _between(c, 'a', 'f'), 0x1000);
}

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
