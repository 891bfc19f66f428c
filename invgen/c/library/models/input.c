/* Input is any text. A call that meets the end of the input, or an error, stores nothing. */

static void _source(void *stream) {
    _use(stream);
    if (_watches_errno())
        *_errno() = _ask("read_error", INT_MIN, INT_MAX, stream, *_errno());
}

int getchar(void) { return fgetc(_standard("stdin")); }

int fgetc(void *stream) {
    _source(stream);
    return _read("character", -1, 255, stream);
}

int ungetc(int c, void *stream) {
    _source(stream);
    if (c == -1)
        return -1;
    if (_ask("push", -1, 0, stream, c & 255) < 0)
        return -1;
    return (unsigned char)c;
}

/* With room for the terminator alone, the checking form gives NULL. */
char *fgets(char *target, int room, void *stream) {
    _source(stream);
    if (room < 2) {
        if (!GLIBC)
            _refuse("`fgets` with room for no character");
        if (room < 1 || _either(0, 1, 0, 1))
            return 0;
        _fill(target, 0, 1);
        return target;
    }
    if (!_read("more", 0, 1, stream))
        return 0;
    const size_t most = _is_constant(room) ? room - 1 : INT_MAX;
    const size_t count = _read("line", (size_t)1, most, stream, room - 1, '\n');
    _guarantee(count < room);
    _receive(target, count);
    _fill(target + count, 0, 1);
    return target;
}

char *gets(char *target) {
    void *const stream = _standard("stdin");
    _source(stream);
    if (!_read("more", 0, 1, stream))
        return 0;
    _read("line", (size_t)1, (size_t)PTRDIFF_MAX, stream, SIZE_MAX, '\n');
    const size_t count = _ask("trimmed", (size_t)0, (size_t)PTRDIFF_MAX);
    _receive(target, count);
    _fill(target + count, 0, 1);
    return target;
}

/* After an error glibc does nothing. Otherwise it makes a block, even at the end, and drops one said to have no room. */
ptrdiff_t getdelim(char **line, size_t *room, int delimiter, void *stream) {
    if (!line || !room) {
        _set_errno(1, EINVAL);
        return -1;
    }
    _source(stream);
    if (_ask("failed", 0, 1, stream))
        return -1;
    if (!*line || !*room) {
        if (!GLIBC && *line)
            _refuse("`getline` with a block that has no room");
        const size_t first = _unspecified((size_t)120, (size_t)1, (size_t)PTRDIFF_MAX);
        char *const block = malloc(first);
        *room = first;
        *line = block;
        if (!block)
            return -1;
    }
    if (!_read("more", 0, 1, stream))
        return -1;
    const size_t count = _read("line", (size_t)1, (size_t)PTRDIFF_MAX - 1, stream, SIZE_MAX, delimiter);
    if (count >= *room) {
        const size_t size = _ask("grown", (size_t)2, (size_t)PTRDIFF_MAX, *room);
        _guarantee(count < size);
        _receive(*line, *room);
        char *const larger = realloc(*line, size);
        if (!larger)
            return -1;
        *line = larger;
        *room = size;
    }
    char *const text = *line;
    _receive(text, count);
    _fill(text + count, 0, 1);
    return count;
}

ptrdiff_t getline(char **line, size_t *room, void *stream) { return getdelim(line, room, '\n', stream); }

/* The bytes of an incomplete item are stored too. */
size_t fread(void *target, size_t size, size_t count, void *stream) {
    _source(stream);
    const size_t room = size * count;
    if (room == 0)
        return 0;
    const size_t items = _read("items", (size_t)0, _is_constant(count) ? count : SIZE_MAX, stream, size, count);
    _guarantee(items <= count);
    if (_is_constant(size) && size == 1) {
        _receive(target, items);
        return items;
    }
    const size_t length = _ask("length", (size_t)0, SIZE_MAX);
    _guarantee(length <= room);
    _receive(target, length);
    return items;
}

int scanf(const char *format, ...) { return fscanf(_standard("stdin"), format); }

int fscanf(void *stream, const char *format, ...) {
    _source(stream);
    return _scan_stream(format, stream);
}

int sscanf(const char *text, const char *format, ...) {
    _touch_errno();
    return _scan_text(format, text, 1);
}
