void *memmove(void *target, const void *source, size_t size) {
    _copy(target, source, size);
    return target;
}

/* Compilers themselves copy an object onto itself. */
void *memcpy(void *target, const void *source, size_t size) {
    _copy(target, source, size);
    _apart_or_same(target, source, size);
    return target;
}

void *mempcpy(void *target, const void *source, size_t size) { return (char *)memcpy(target, source, size) + size; }
void bcopy(const void *source, void *target, size_t size) { _copy(target, source, size); }

void *memset(void *target, int byte, size_t size) {
    _fill(target, (unsigned char)byte, size);
    return target;
}

void bzero(void *target, size_t size) { _fill(target, 0, size); }
void explicit_bzero(void *target, size_t size) { _fill(target, 0, size); }
int memcmp(const void *a, const void *b, size_t size) { return _scan_bytes("compare", size, a, b); }
int bcmp(const void *a, const void *b, size_t size) { return _scan_bytes("differ", size, a, b); }

/* Nothing after the byte may be read. */
void *memchr(const void *start, int byte, size_t size) {
    const unsigned char *const bytes = start;
    _scan_bytes("read", 0, start);
    size_t index = 0;
    while (index < size && bytes[index] != (unsigned char)byte)
        index++;
    return index < size ? bytes + index : 0;
}

size_t strlen(const char *text) { return _measure(text); }
size_t strnlen(const char *text, size_t limit) { return _measure(text, limit); }
int strcmp(const char *a, const char *b) { return _scan("compare", a, b); }
int strcoll(const char *a, const char *b) { return _scan("compare", a, b); }
int strcasecmp(const char *a, const char *b) { return _scan("compare_folded", a, b); }
int strncmp(const char *a, const char *b, size_t limit) { return _scan_prefixes("compare", limit, a, b); }
int strncasecmp(const char *a, const char *b, size_t limit) { return _scan_prefixes("compare_folded", limit, a, b); }

char *stpcpy(char *target, const char *source) {
    const size_t length = strlen(source);
    _copy(target, source, length + 1);
    _apart(target, length + 1, source, length + 1);
    return target + length;
}

char *strcpy(char *target, const char *source) {
    stpcpy(target, source);
    return target;
}

char *strcat(char *target, const char *source) {
    const size_t length = strlen(source), start = strlen(target);
    _copy(target + start, source, length + 1);
    _apart(target + start, length + 1, source, length + 1);
    return target;
}

char *strncat(char *target, const char *source, size_t limit) {
    const size_t length = strnlen(source, limit), start = strlen(target);
    _copy(target + start, source, length);
    _fill(target + start + length, 0, 1);
    _apart(target, start + length + 1, source, length + (length < limit));
    return target;
}

char *strncpy(char *target, const char *source, size_t limit) {
    const size_t length = strnlen(source, limit);
    const size_t taken = length < limit ? length + 1 : limit;
    _copy(target, source, taken);
    _fill(target + taken, 0, limit - taken);
    _apart(target, limit, source, taken);
    return target;
}

char *strdup(const char *source) {
    const size_t length = strlen(source);
    char *const copy = _allocate_inside(length + 1);
    if (copy)
        _copy(copy, source, length + 1);
    return copy;
}

char *strndup(const char *source, size_t limit) {
    const size_t length = strnlen(source, limit);
    char *const copy = _allocate_inside(length + 1);
    if (copy) {
        _copy(copy, source, length);
        _fill(copy + length, 0, 1);
    }
    return copy;
}

/* The checker knows nothing of what a scan gives, so it is told that an index lies in the string. */
static ptrdiff_t _inside(const char *text, ptrdiff_t index, ptrdiff_t least) {
    _guarantee(index >= least);
    _guarantee(index <= (ptrdiff_t)strlen(text));
    return index;
}

static char *_found(const char *text, ptrdiff_t index) {
    const ptrdiff_t known = _inside(text, index, -1);
    return known < 0 ? 0 : text + known;
}

char *strchr(const char *text, int byte) { return _found(text, _scan_index("first", text, byte)); }
char *strrchr(const char *text, int byte) { return _found(text, _scan_index("last", text, byte)); }
char *index(const char *text, int byte) { return strchr(text, byte); }
char *rindex(const char *text, int byte) { return strrchr(text, byte); }
char *strstr(const char *text, const char *part) { return _found(text, _scan_index("find", text, part)); }
char *strpbrk(const char *text, const char *set) { return _found(text, _scan_index("any", text, set)); }
size_t strspn(const char *text, const char *set) { return _inside(text, _scan_index("span", text, set), 0); }
size_t strcspn(const char *text, const char *set) { return _inside(text, _scan_index("gap", text, set), 0); }
