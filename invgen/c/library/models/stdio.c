/* Output is checked and dropped, and may fail. Input is any text. */

static void _output(void *stream) {
    if (stream != _standard("stdout") && stream != _standard("stderr"))
        _refuse("output to a stream other than `stdout` and `stderr`");
}

static void _source(void *stream) {
    _may_allocate();
    if (stream != _standard("stdin"))
        _refuse("input from a stream other than `stdin`");
    _touch_errno();
}

/* Whether output fails is one of a run's inputs, if the program can tell. */
static int _status(int success) {
    _may_allocate();
    if (!_used() && !_watches_errno())
        return success;
    const int status = _read("status", -1, INT_MAX);
    _set_any_errno(status < 0);
    return status < 0 ? -1 : success;
}

int printf(const char *format, ...) { return _status(_print(format)); }

int fprintf(void *stream, const char *format, ...) {
    _output(stream);
    return _status(_print(format));
}

int sprintf(char *target, const char *format, ...) {
    _touch_errno();
    return _print(format, target);
}

int snprintf(char *target, size_t room, const char *format, ...) {
    _touch_errno();
    return _print(format, target, room);
}

int puts(const char *text) {
    const size_t length = strlen(text);
    return _status(_used() ? _unspecified((int)(GLIBC ? length + 1 : 0), 0, INT_MAX) : 0);
}

int fputs(const char *text, void *stream) {
    strlen(text);
    _output(stream);
    return _status(_used() ? _unspecified(GLIBC, 0, INT_MAX) : 0);
}

int putchar(int c) { return _status((unsigned char)c); }

int fputc(int c, void *stream) {
    _output(stream);
    return putchar(c);
}

void perror(const char *text) {
    if (text)
        strlen(text);
    _may_allocate();
    _touch_errno();
}

int fflush(void *stream) {
    if (stream && stream != _standard("stdin"))
        _output(stream);
    return _status(0);
}

size_t fwrite(const void *data, size_t size, size_t count, void *stream) {
    _output(stream);
    _may_allocate();
    _scan_bytes("read", size * count, data);
    if (!_used() && !_watches_errno())
        return count;
    if (size * count == 0)
        return 0;
    const size_t done = _read("status", (size_t)0, SIZE_MAX);
    _set_any_errno(done < count);
    return done < count ? done : count;
}

int getchar(void) { return fgetc(_standard("stdin")); }

int fgetc(void *stream) {
    _source(stream);
    return _read("character", -1, 255);
}

char *fgets(char *target, int room, void *stream) {
    _source(stream);
    if (room < 2)
        _refuse("`fgets` with room for no character");
    if (!_read("more", 0, 1))
        return 0;
    const size_t count = _read("line", (size_t)1, (size_t)(_is_constant(room) ? room - 1 : INT_MAX), room - 1);
    _guarantee(count < room);
    _receive(target, count);
    _fill(target + count, 0, 1);
    return target;
}

int scanf(const char *format, ...) { return fscanf(_standard("stdin"), format); }

int fscanf(void *stream, const char *format, ...) {
    _source(stream);
    return _scan_input(format);
}
