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

static void *_among(const void *start, size_t size, ptrdiff_t index) {
    if (index < 0)
        return 0;
    _guarantee((size_t)index < size);
    return (char *)start + index;
}

/* A run reads nothing after the byte. A proof needs all `size` bytes, unless it looks for a zero. */
void *memchr(const void *start, int byte, size_t size) {
    if (_is_constant(byte) && byte == 0) {
        const size_t length = strnlen(start, size);
        return length < size ? (char *)start + length : 0;
    }
    return _among(start, size, _scan_among("byte", size, start, byte));
}

void *memrchr(const void *start, int byte, size_t size) {
    return _among(start, size, _scan_among("last_byte", size, start, byte));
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

char *stpncpy(char *target, const char *source, size_t limit) {
    const size_t length = strnlen(source, limit);
    const size_t taken = length < limit ? length + 1 : limit;
    _copy(target, source, taken);
    _fill(target + taken, 0, limit - taken);
    _apart(target, limit, source, taken);
    return target + length;
}

char *strncpy(char *target, const char *source, size_t limit) {
    stpncpy(target, source, limit);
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

/* The checker knows nothing of what a scan gives, so it is told where an index lies. */
static size_t _prefix(const char *text, ptrdiff_t index) {
    _guarantee(index >= 0);
    _guarantee(index <= (ptrdiff_t)strlen(text));
    return index;
}

/* A place at which `length` characters start, or NULL. */
static char *_found(const char *text, ptrdiff_t index, size_t length) {
    if (index < 0)
        return 0;
    _guarantee(index <= (ptrdiff_t)strlen(text) - (ptrdiff_t)length);
    return text + index;
}

static char *_found_byte(const char *text, int byte, const char *which) {
    if ((char)byte == 0)
        return text + strlen(text);
    return _found(text, _scan_index(which, text, byte), 1);
}

char *strchr(const char *text, int byte) { return _found_byte(text, byte, "first"); }
char *strrchr(const char *text, int byte) { return _found_byte(text, byte, "last"); }
char *index(const char *text, int byte) { return strchr(text, byte); }
char *rindex(const char *text, int byte) { return strrchr(text, byte); }

char *strchrnul(const char *text, int byte) {
    char *const found = strchr(text, byte);
    return found ? found : text + strlen(text);
}

char *strstr(const char *text, const char *part) { return _found(text, _scan_index("find", text, part), strlen(part)); }

char *strcasestr(const char *text, const char *part) {
    return _found(text, _scan_index("find_folded", text, part), strlen(part));
}

char *strpbrk(const char *text, const char *set) { return _found(text, _scan_index("any", text, set), 1); }
size_t strspn(const char *text, const char *set) { return _prefix(text, _scan_index("span", text, set)); }
size_t strcspn(const char *text, const char *set) { return _prefix(text, _scan_index("gap", text, set)); }

char *strsep(char **next, const char *set) {
    char *const text = *next;
    if (!text)
        return 0;
    char *const end = strpbrk(text, set);
    if (end) {
        _fill(end, 0, 1);
        *next = end + 1;
    } else {
        *next = 0;
    }
    return text;
}

/* At the end of the text glibc keeps a pointer to it. Others may keep NULL. */
static char *_rest(char *end) { return GLIBC || _either(0, 1, 0, 1) ? end : 0; }

char *strtok_r(char *first, const char *set, char **next) {
    char *const text = first ? first : *next;
    if (!GLIBC && !text)
        return 0;
    const size_t length = strlen(text);
    const size_t start = strspn(text, set);
    if (start >= length) {
        *next = _rest(text + length);
        return 0;
    }
    const ptrdiff_t size = _scan_index("gap", text + start, set);
    _guarantee(size > 0);
    _guarantee(size <= (ptrdiff_t)(length - start));
    if (size < (ptrdiff_t)(length - start)) {
        _fill(text + start + size, 0, 1);
        *next = text + start + size + 1;
    } else {
        *next = _rest(text + length);
    }
    return text + start;
}

char *strtok(char *first, const char *set) { return strtok_r(first, set, _strtok_next()); }

void *memmem(const void *start, size_t size, const void *part, size_t length) {
    _scan_bytes("read", size, start);
    _scan_bytes("read", length, part);
    const ptrdiff_t index = _ask("find_bytes", (ptrdiff_t)-1, PTRDIFF_MAX, start, size, part, length);
    if (index < 0)
        return 0;
    _guarantee(length <= size);
    _guarantee((size_t)index <= size - length);
    return (char *)start + index;
}

void *memccpy(void *target, const void *source, int byte, size_t size) {
    const char *const found = memchr(source, byte, size);
    const size_t count = found ? found - (char *)source + 1 : size;
    memcpy(target, source, count);
    return found ? (char *)target + count : 0;
}

size_t strlcpy(char *target, const char *source, size_t room) {
    const size_t length = strlen(source);
    if (room) {
        const size_t count = length < room ? length : room - 1;
        _copy(target, source, count);
        _fill(target + count, 0, 1);
        _apart(target, count + 1, source, length + 1);
    }
    return length;
}

size_t strlcat(char *target, const char *source, size_t room) {
    const size_t start = strnlen(target, room);
    return start + strlcpy(target + start, source, room - start);
}

/* GNU's, from `<string.h>`. */
char *basename(const char *path) {
    if (!GLIBC)
        _refuse("`basename` outside glibc");
    char *const slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Ends the path there, unless it ends there already. */
static void _cut(char *path, const char *where) {
    const size_t length = _prefix(path, _scan_index(where, path));
    if (path[length])
        _fill(path + length, 0, 1);
}

/* That of POSIX, from glibc's `<libgen.h>`. */
char *__xpg_basename(char *path) {
    if (!path || !*path)
        return ".";
    _cut(path, "name_end");
    return path + _prefix(path, _scan_index("name_start", path));
}

char *dirname(char *path) {
    if (!GLIBC)
        _refuse("`dirname` outside glibc");
    if (!path || !_scan("folder_end", path))
        return ".";
    _cut(path, "folder_end");
    return path;
}
