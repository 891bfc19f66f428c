/* Output is checked, and may fail. A run keeps what goes to a file, and drops what goes to a standard stream. */

/* Whether output fails is one of a run's inputs, if the program can tell. */
static int _status(void *stream, int success) {
    _may_allocate();
    if (!_used() && !_watches_errno())
        return success;
    const int status = _read("status", -1, INT_MAX, stream);
    _set_any_errno(status < 0);
    return status < 0 ? -1 : success;
}

int printf(const char *format, ...) { return fprintf(_standard("stdout"), format); }

int fprintf(void *stream, const char *format, ...) {
    if (!_is_literal(format))
        return vfprintf(stream, format, _list());
    _use(stream);
    if (_is_standard(stream, "stdout") || _is_standard(stream, "stderr"))
        return _status(stream, _print(format));
    return _status(stream, _print_to(format, stream));
}

int dprintf(int number, const char *format, ...) {
    _may_allocate();
    const int length = _print(format);
    if (_checked(_ask("write", -1, 0, number)) < 0)
        return -1;
    return length;
}

int sprintf(char *target, const char *format, ...) {
    if (!_is_literal(format))
        return vsprintf(target, format, _list());
    _touch_errno();
    return _print(format, target);
}

int snprintf(char *target, size_t room, const char *format, ...) {
    if (!_is_literal(format))
        return vsnprintf(target, room, format, _list());
    _touch_errno();
    return _print(format, target, room);
}

/* After a failure some libraries store NULL, and others nothing. */
static int _no_text(char **result) {
    if (_either(0, 1, 0, 1))
        *result = 0;
    return -1;
}

int asprintf(char **result, const char *format, ...) {
    const int length = snprintf(0, 0, format);
    char *const text = length < 0 ? 0 : _allocate_inside(length + (size_t)1);
    if (!text)
        return _no_text(result);
    snprintf(text, length + (size_t)1, format);
    _fill(text + length, 0, 1);
    *result = text;
    return length;
}

static void _send(void *stream, const void *data, size_t size) {
    _use(stream);
    if (!_is_standard(stream, "stdout") && !_is_standard(stream, "stderr"))
        _tell("send", stream, data, size);
}

int puts(const char *text) {
    const size_t length = strlen(text);
    return _status(_standard("stdout"), _used() ? _unspecified((int)(GLIBC ? length + 1 : 0), 0, INT_MAX) : 0);
}

int fputs(const char *text, void *stream) {
    _send(stream, text, strlen(text));
    return _status(stream, _used() ? _unspecified(GLIBC, 0, INT_MAX) : 0);
}

int putchar(int c) { return fputc(c, _standard("stdout")); }

int fputc(int c, void *stream) {
    _use(stream);
    if (!_is_standard(stream, "stdout") && !_is_standard(stream, "stderr"))
        _tell("send_byte", stream, c);
    return _status(stream, (unsigned char)c);
}

size_t fwrite(const void *data, size_t size, size_t count, void *stream) {
    _scan_bytes("read", size * count, data);
    _send(stream, data, size * count);
    if (!_used() && !_watches_errno())
        return count;
    if (size * count == 0)
        return 0;
    const size_t done = _read("status", (size_t)0, SIZE_MAX, stream);
    _set_any_errno(done < count);
    return done < count ? done : count;
}

void perror(const char *text) {
    if (text)
        strlen(text);
    _may_allocate();
    _touch_errno();
}

void warnx(const char *format, ...) {
    if (format)
        fprintf(_standard("stderr"), format);
}

void warn(const char *format, ...) { warnx(format); }

void errx(int status, const char *format, ...) {
    warnx(format);
    exit(status);
}

void err(int status, const char *format, ...) { errx(status, format); }
