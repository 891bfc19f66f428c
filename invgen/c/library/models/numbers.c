/* Numbers from text. */

static void _end_number(const char *text, char **end, ptrdiff_t length, int error) {
    _set_errno(error != 0, error);
    if (end) {
        _guarantee(length >= 0);
        _guarantee(length <= (ptrdiff_t)strlen(text));
        *end = text + length;
    }
}

static long long _integer(const char *text, char **end, int base, long long low, unsigned long long high) {
    if (base < 0 || base == 1 || base > 36)
        _refuse("a base of numbers outside 2 to 36");
    if ((base == 0 || base == 2) && _scan("has_binary_prefix", text))
        _tell("doubt", "the prefix `0b`, which only some libraries know");
    const long long value = _scan_as(0LL, "integer_value", text, base, low, high);
    if (_is_constant(end) && !end && !_watches_errno())
        return value;
    _end_number(text, end, _scan_index("integer_length", text, base, low, high),
        _watches_errno() ? _scan("integer_error", text, base, low, high) : 0);
    return value;
}

long strtol(const char *text, char **end, int base) { return _integer(text, end, base, LONG_MIN, LONG_MAX); }
unsigned long strtoul(const char *text, char **end, int base) { return _integer(text, end, base, 0, ~0ul); }
long long strtoll(const char *text, char **end, int base) { return _integer(text, end, base, -LLONG_MAX - 1, LLONG_MAX); }
unsigned long long strtoull(const char *text, char **end, int base) { return _integer(text, end, base, 0, ~0ull); }
long long strtoimax(const char *text, char **end, int base) { return strtoll(text, end, base); }
unsigned long long strtoumax(const char *text, char **end, int base) { return strtoull(text, end, base); }
int atoi(const char *text) { return strtol(text, 0, 10); }
long atol(const char *text) { return strtol(text, 0, 10); }
long long atoll(const char *text) { return strtoll(text, 0, 10); }

static void _end_real(const char *text, char **end, int size) {
    _end_number(text, end, _scan_index("real_length", text, size), _watches_errno() ? _scan("real_error", text, size) : 0);
}

double strtod(const char *text, char **end) {
    const double value = _from_bits(_scan_as(0ull, "real_value", text, 8));
    _end_real(text, end, 8);
    return value;
}

float strtof(const char *text, char **end) {
    const float value = _from_bits(_scan_as(0u, "real_value", text, 4));
    _end_real(text, end, 4);
    return value;
}

double atof(const char *text) { return strtod(text, 0); }
