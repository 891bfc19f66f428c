/* `getopt`. `options.py` lists the results that its letters and its table allow. */

static void _check_words(int count, char *const *words) {
    if (_unspecified(0, 0, 1)) {
        const int index = _unspecified(0, 0, INT_MAX);
        _guarantee(index < count);
        _scan("lasting", words[index]);
        _guarantee(0);
    }
}

static int _next_option(int count, char *const *words, const char *letters, const void *table, int *found) {
    int *const next = _library_variable("optind");
    if (!GLIBC)
        _refuse("`getopt` outside glibc");
    if (count < 1 || *next < 0 || *next > count)
        _refuse("`optind` outside the arguments");
    _check_words(count, words);
    _touch_errno();
    const int result = _option(count, words, letters, table, found, *next);
    _permute(words, count, sizeof *words);
    const int place = _ask("next_word", 1, INT_MAX);
    _guarantee(place <= count);
    *next = place;
    *(int *)_library_variable("optopt") = _ask("bad_option", INT_MIN, INT_MAX);
    return result;
}

int getopt(int count, char *const *words, const char *letters) { return _next_option(count, words, letters, 0, 0); }

int getopt_long(int count, char *const *words, const char *letters, const void *table, int *found) {
    return _next_option(count, words, letters, table, found);
}
