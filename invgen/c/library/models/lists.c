/* The forms of `printf` that take a `va_list`. Their format is read when they run. */

static int _count(unsigned long long length) { return _used() && length <= INT_MAX ? length : -1; }

int vprintf(const char *format, va_list list) { return vfprintf(_standard("stdout"), format, list); }

int vfprintf(void *stream, const char *format, va_list list) {
    _use(stream);
    if (_is_standard(stream, "stdout") || _is_standard(stream, "stderr")) {
        const unsigned long long length = _format(_used(), 1, format, list);
        return _status(stream, _used() ? _count(length) : 0);
    }
    const unsigned long long length = _format(1, 1, format, list);
    _tell("send", stream);
    return _status(stream, _used() ? _count(length) : 0);
}

int vdprintf(int number, const char *format, va_list list) {
    _may_allocate();
    const unsigned long long length = _format(_used(), 1, format, list);
    if (_checked(_ask("write", -1, 0, number)) < 0)
        return -1;
    return _count(length);
}

static void _store_text(char *target, size_t length) {
    _touch_errno();
    _receive(target, length);
    _fill(target + length, 0, 1);
}

int vsprintf(char *target, const char *format, va_list list) {
    const unsigned long long length = _format(1, 1, format, list, target);
    _store_text(target, length < PTRDIFF_MAX ? length : PTRDIFF_MAX);
    return _count(length);
}

int vsnprintf(char *target, size_t room, const char *format, va_list list) {
    const unsigned long long length = _format(1, 1, format, list, room ? target : 0);
    if (room)
        _store_text(target, length < room ? length : room - 1);
    return _count(length);
}

int vasprintf(char **result, const char *format, va_list list) {
    const unsigned long long length = _format(1, 1, format, list);
    char *const text = length > INT_MAX ? 0 : _allocate_inside(length + 1);
    if (!text)
        return _no_text(result);
    _store_text(text, length);
    *result = text;
    return length;
}

static int _fortified_vsnprintf(char *target, size_t room, const char *format, va_list list) {
    const int length = vsnprintf(target, room, format, list);
    _claim(target, room);
    return length;
}
