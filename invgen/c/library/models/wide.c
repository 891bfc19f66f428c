/* Wide strings, in the C locale. */

size_t wcslen(const wchar_t *text) { return _measure_wide(text); }
size_t wcsnlen(const wchar_t *text, size_t limit) { return _measure_wide(text, limit); }

static size_t _wide_size(size_t count) {
    _array(count, sizeof(wchar_t));
    return count * sizeof(wchar_t);
}

wchar_t *wmemmove(wchar_t *target, const wchar_t *source, size_t count) { return memmove(target, source, _wide_size(count)); }
wchar_t *wmemcpy(wchar_t *target, const wchar_t *source, size_t count) { return memcpy(target, source, _wide_size(count)); }

wchar_t *wmemset(wchar_t *target, wchar_t character, size_t count) {
    const size_t size = _wide_size(count);
    if (character && count) {
        _tell("repeat", (int)character, count);
        _receive(target, size);
    } else {
        _fill(target, 0, size);
    }
    return target;
}

/* Copies so many characters and ends them, having read `taken`. */
static void _put_wide(wchar_t *target, const wchar_t *source, size_t length, size_t taken) {
    _copy(target, source, length * sizeof *source);
    target[length] = 0;
    _apart(target, (length + 1) * sizeof *target, source, taken * sizeof *source);
}

wchar_t *wcpcpy(wchar_t *target, const wchar_t *source) {
    const size_t length = wcslen(source);
    _put_wide(target, source, length, length + 1);
    return target + length;
}

wchar_t *wcscpy(wchar_t *target, const wchar_t *source) {
    wcpcpy(target, source);
    return target;
}

wchar_t *wcscat(wchar_t *target, const wchar_t *source) {
    wcpcpy(target + wcslen(target), source);
    return target;
}

wchar_t *wcsncat(wchar_t *target, const wchar_t *source, size_t limit) {
    const size_t length = wcsnlen(source, limit), start = wcslen(target);
    _put_wide(target + start, source, length, length + (length < limit));
    return target;
}

wchar_t *wcsncpy(wchar_t *target, const wchar_t *source, size_t limit) {
    const size_t size = _wide_size(limit), length = wcsnlen(source, limit);
    _copy(target, source, length * sizeof *source);
    if (length < limit) {
        _fill(target + length, 0, size - length * sizeof *source);
        target[length] = 0;
    }
    _apart(target, size, source, (length + (length < limit)) * sizeof *source);
    return target;
}

wchar_t *wcsdup(const wchar_t *source) {
    const size_t length = wcslen(source);
    wchar_t *const copy = _allocate_inside((length + 1) * sizeof *source);
    if (copy)
        _put_wide(copy, source, length, length + 1);
    return copy;
}

int wmemcmp(const wchar_t *a, const wchar_t *b, size_t count) {
    const int order = _scan_bytes("compare_wide", _wide_size(count), a, b);
    return _either(order, order * 2u, INT_MIN, INT_MAX);
}

static int _compare_wide(const wchar_t *a, const wchar_t *b, size_t first, size_t second, size_t limit) {
    const size_t shared = first < second ? first : second;
    return wmemcmp(a, b, shared < limit ? shared + 1 : limit);
}

int wcscmp(const wchar_t *a, const wchar_t *b) { return _compare_wide(a, b, wcslen(a), wcslen(b), SIZE_MAX); }

int wcsncmp(const wchar_t *a, const wchar_t *b, size_t limit) {
    _tell("compare_ends_early", a, b, limit);
    return _compare_wide(a, b, wcsnlen(a, limit), wcsnlen(b, limit), limit);
}

static wchar_t *_found_wide(const wchar_t *text, wchar_t wanted, int which) {
    const size_t length = wcslen(text);
    if (!wanted)
        return text + length;
    const ptrdiff_t index = _scan_among("find_wide", length * sizeof *text, text, (int)wanted, which);
    if (index < 0)
        return 0;
    _guarantee((size_t)index < length);
    return text + index;
}

wchar_t *wcschr(const wchar_t *text, wchar_t wanted) { return _found_wide(text, wanted, 0); }
wchar_t *wcsrchr(const wchar_t *text, wchar_t wanted) { return _found_wide(text, wanted, -1); }

/* A run does not follow whether a stream is wide or narrow, which decides whether it takes the output. */
static int _wide_output(void *stream) {
    _use(stream);
    if (!_is_standard(stream, "stdout") && !_is_standard(stream, "stderr"))
        _tell("send_unknown", stream);
    _touch_errno();
    return _used() ? _served(INT_MAX) : 0;
}

int wprintf(const wchar_t *format, ...) { return fwprintf(_standard("stdout"), format); }

int fwprintf(void *stream, const wchar_t *format, ...) {
    if (!_is_literal(format))
        return vfwprintf(stream, format, _list());
    _print_wide(format);
    return _wide_output(stream);
}

int vwprintf(const wchar_t *format, va_list list) { return vfwprintf(_standard("stdout"), format, list); }

int vfwprintf(void *stream, const wchar_t *format, va_list list) {
    _format(0, sizeof *format, format, list);
    return _wide_output(stream);
}

unsigned fputwc(wchar_t character, void *stream) { return _wide_output(stream) < 0 ? -1 : character; }
unsigned putwc(wchar_t character, void *stream) { return fputwc(character, stream); }
unsigned putwchar(wchar_t character) { return fputwc(character, _standard("stdout")); }

int fputws(const wchar_t *text, void *stream) {
    wcslen(text);
    return _wide_output(stream);
}

static int _wide_count(unsigned long long length, size_t room) {
    if (!_used())
        return 0;
    return length > INT_MAX || length >= room || _unspecified(0, 0, 1) ? -1 : length;
}

int swprintf(wchar_t *target, size_t room, const wchar_t *format, ...) {
    if (!_is_literal(format))
        return vswprintf(target, room, format, _list());
    _touch_errno();
    return _wide_count(_print_wide(format, target, room), room);
}

int vswprintf(wchar_t *target, size_t room, const wchar_t *format, va_list list) {
    const unsigned long long length = _format(1, sizeof *format, format, list, room ? target : 0);
    _touch_errno();
    if (room) {
        const size_t count = length < room ? length : room - 1;
        _tell("widen");
        _receive(target, _wide_size(count));
        target[count] = length < room ? 0 : _unspecified(0, INT_MIN, INT_MAX);
    }
    return _wide_count(length, room);
}

static int _fortified_vswprintf(wchar_t *target, size_t room, const wchar_t *format, va_list list) {
    const int length = vswprintf(target, room, format, list);
    _claim(target, _wide_size(room));
    return length;
}

static int _fortified_swprintf(wchar_t *target, size_t room, const wchar_t *format, ...) {
    const int length = swprintf(target, room, format);
    _claim(target, _wide_size(room));
    return length;
}

wchar_t *fgetws(wchar_t *target, int room, void *stream) {
    _source(stream);
    if (room < 2)
        _refuse("`fgetws` with room for no character");
    if (!_read("more", 0, 1, stream))
        return 0;
    const size_t count = _read("line", (size_t)1, (size_t)INT_MAX, stream, room - 1, '\n');
    _guarantee(count < room);
    _tell("widen");
    _receive(target, count * sizeof *target);
    target[count] = 0;
    return target;
}

static wchar_t *_fortified_fgetws(wchar_t *target, int room, void *stream) {
    wchar_t *const line = fgetws(target, room, stream);
    _claim(target, _wide_size(room));
    return line;
}

int wscanf(const wchar_t *format, ...) { return fwscanf(_standard("stdin"), format); }

int fwscanf(void *stream, const wchar_t *format, ...) {
    _source(stream);
    return _scan_stream(_narrowed(format), stream);
}

int swscanf(const wchar_t *text, const wchar_t *format, ...) {
    _touch_errno();
    return _scan_text(_narrowed(format), text, sizeof *text);
}

/* A character outside ASCII stops a conversion, with the target in any state. */
static size_t _converted_text(void *target, size_t unit, size_t length, size_t room) {
    _touch_errno();
    const size_t count = length < room ? length : room;
    if (target) {
        _array(count, unit);
        _receive(target, count * unit);
    }
    if (_unspecified(0, 0, 1))
        return -1;
    if (!target)
        return length;
    if (count < room && unit == 1)
        _fill((char *)target + count, 0, 1);
    else if (count < room)
        ((wchar_t *)target)[count] = 0;
    return count;
}

/* glibc measures its source up to the room, or else all of it. */
size_t mbstowcs(wchar_t *target, const char *source, size_t room) {
    const size_t length = target ? strnlen(source, room) : strlen(source);
    _tell("widen", source, length);
    return _converted_text(target, sizeof *target, length, room);
}

size_t wcstombs(char *target, const wchar_t *source, size_t room) {
    const size_t length = target ? wcsnlen(source, room) : wcslen(source);
    _tell("narrow", source, length);
    return _converted_text(target, 1, length, room);
}

/* What lies outside ASCII is in no class. */
static int _wide_class(unsigned c, int holds) {
    if (!GLIBC && c > 127)
        _refuse("the class of a wide character outside glibc");
    return holds ? _either(1, 2, 1, INT_MAX) : 0;
}

int iswalpha(unsigned c) { return _wide_class(c, _letter(c)); }
int iswdigit(unsigned c) { return _wide_class(c, _between(c, '0', '9')); }
int iswxdigit(unsigned c) { return _wide_class(c, _hexadecimal(c)); }
int iswalnum(unsigned c) { return _wide_class(c, _letter(c) + _between(c, '0', '9')); }
int iswupper(unsigned c) { return _wide_class(c, _between(c, 'A', 'Z')); }
int iswlower(unsigned c) { return _wide_class(c, _between(c, 'a', 'z')); }
int iswspace(unsigned c) { return _wide_class(c, _between(c, '\t', '\r') + (c == ' ')); }
unsigned towlower(unsigned c) { return iswupper(c) ? c + 32 : c; }
unsigned towupper(unsigned c) { return iswlower(c) ? c - 32 : c; }
