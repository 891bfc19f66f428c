/* The checking forms of `_FORTIFY_SOURCE`. Each is told the size of its target, and ends the program on an overrun. */

static void _within(size_t needed, size_t size) {
    if (size < needed)
        _overrun("a `_chk` function needs more room than it is told that its target has");
}

void *__memcpy_chk(void *target, const void *source, size_t count, size_t size) {
    _within(count, size);
    return memcpy(target, source, count);
}

void *__memmove_chk(void *target, const void *source, size_t count, size_t size) {
    _within(count, size);
    return memmove(target, source, count);
}

void *__mempcpy_chk(void *target, const void *source, size_t count, size_t size) {
    _within(count, size);
    return mempcpy(target, source, count);
}

void *__memset_chk(void *target, int byte, size_t count, size_t size) {
    _within(count, size);
    return memset(target, byte, count);
}

char *__strcpy_chk(char *target, const char *source, size_t size) {
    _within(strlen(source) + 1, size);
    return strcpy(target, source);
}

char *__stpcpy_chk(char *target, const char *source, size_t size) {
    _within(strlen(source) + 1, size);
    return stpcpy(target, source);
}

char *__strncpy_chk(char *target, const char *source, size_t limit, size_t size) {
    _within(limit, size);
    return strncpy(target, source, limit);
}

char *__strcat_chk(char *target, const char *source, size_t size) {
    _within(strlen(target) + strlen(source) + 1, size);
    return strcat(target, source);
}

char *__strncat_chk(char *target, const char *source, size_t limit, size_t size) {
    _within(strlen(target) + strnlen(source, limit) + 1, size);
    return strncat(target, source, limit);
}

/* The word of an `fd_set` that holds a descriptor. */
long __fdelt_chk(long number) {
    if (number < 0 || number >= 1024)
        _overrun("a descriptor lies outside an `fd_set`");
    return number / (8 * sizeof(long));
}

int __printf_chk(int flag, const char *format, ...) { return printf(format); }
int __fprintf_chk(void *stream, int flag, const char *format, ...) { return fprintf(stream, format); }
int __dprintf_chk(int number, int flag, const char *format, ...) { return dprintf(number, format); }
int __asprintf_chk(char **result, int flag, const char *format, ...) { return asprintf(result, format); }

int __sprintf_chk(char *target, int flag, size_t size, const char *format, ...) {
    const int length = sprintf(target, format);
    _within(length + (size_t)1, size);
    return length;
}

int __snprintf_chk(char *target, size_t room, int flag, size_t size, const char *format, ...) {
    _within(room, size);
    return _fortified_snprintf(target, room, format);
}

/* These stand for the definitions in a system header. They object to room that is claimed, even if it is not used. */

static void _claim(void *target, size_t room) {
    if (room)
        _scan_bytes("claim", room, target);
}

static int _fortified_snprintf(char *target, size_t room, const char *format, ...) {
    const int length = snprintf(target, room, format);
    _claim(target, room);
    return length;
}

static ptrdiff_t _fortified_read(int number, void *target, size_t room) {
    const ptrdiff_t count = read(number, target, room);
    _claim(target, room);
    return count;
}

static size_t _fortified_fread(void *target, size_t size, size_t count, void *stream) {
    _array(count, size);
    const size_t items = fread(target, size, count, stream);
    _claim(target, size * count);
    return items;
}

static char *_fortified_fgets(char *target, int room, void *stream) {
    char *const line = fgets(target, room, stream);
    _claim(target, room);
    return line;
}

static size_t _fortified_strlcpy(char *target, const char *source, size_t room) {
    const size_t length = strlcpy(target, source, room);
    _claim(target, room);
    return length;
}

static size_t _fortified_strlcat(char *target, const char *source, size_t room) {
    const size_t length = strlcat(target, source, room);
    _claim(target, room);
    return length;
}

static const char *_fortified_inet_ntop(int family, const void *address, char *target, unsigned room) {
    const char *const text = inet_ntop(family, address, target, room);
    _claim(target, room);
    return text;
}

static size_t _fortified_mbstowcs(wchar_t *target, const char *source, size_t room) {
    const size_t count = mbstowcs(target, source, room);
    if (target)
        _claim(target, _wide_size(room));
    return count;
}

static size_t _fortified_wcstombs(char *target, const wchar_t *source, size_t room) {
    const size_t count = wcstombs(target, source, room);
    if (target)
        _claim(target, room);
    return count;
}
