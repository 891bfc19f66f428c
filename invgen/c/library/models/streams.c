/* A stream is a block of a kind of its own. What it holds, and where it stands, is known only to a run. */

static void _use(void *stream) {
    _may_allocate();
    if (!_is_standard(stream, "stdin") && !_is_standard(stream, "stdout") && !_is_standard(stream, "stderr"))
        _scan_bytes("stream", 0, stream);
}

static _Bool _is_given(void *stream) {
    return stream == _standard("stdin") || stream == _standard("stdout") || stream == _standard("stderr");
}

static void *_opened(int works) {
    _may_allocate();
    _set_any_errno(!works);
    if (!works)
        return 0;
    void *const stream = _new_stream();
    _tell("attach", stream);
    return stream;
}

void *fopen(const char *path, const char *mode) {
    strlen(path);
    strlen(mode);
    return _opened(_read("fopen", 0, 1, path, mode));
}

void *fdopen(int number, const char *mode) {
    strlen(mode);
    return _opened(_ask("fdopen", 0, 1, number, mode));
}

void *tmpfile(void) { return _opened(_read("tmpfile", 0, 1)); }

/* A failure closes the stream. A standard one can still be named, and every operation on it fails. */
void *freopen(const char *path, const char *mode, void *stream) {
    if (!path)
        _refuse("`freopen` with no path");
    strlen(path);
    strlen(mode);
    _use(stream);
    _tell("detach", stream);
    const int works = _read("fopen", 0, 1, path, mode);
    _set_any_errno(!works);
    if (works) {
        _tell("attach", stream);
        return stream;
    }
    if (!_is_given(stream))
        _end_stream(stream);
    return 0;
}

int fclose(void *stream) {
    const int result = _ask("detach", -1, 0, stream);
    _use(stream);
    if (!_is_given(stream))
        _end_stream(stream);
    else if (!GLIBC)
        _refuse("closing a standard stream outside glibc");
    return _checked(result);
}

int fflush(void *stream) {
    if (stream)
        _use(stream);
    _tell("flush", stream);
    if (_is_standard(stream, "stdout") || _is_standard(stream, "stderr"))
        return _status(stream, 0);
    return _checked(_unspecified(0, -1, 0));
}

int setvbuf(void *stream, char *buffer, int mode, size_t size) {
    _use(stream);
    if (buffer)
        _refuse("a stream with a buffer of the program's");
    _touch_errno();
    return _unspecified(0 - ((unsigned)mode > 2), INT_MIN, INT_MAX);
}

void setbuf(void *stream, char *buffer) { setvbuf(stream, buffer, 0, 0); }
void setlinebuf(void *stream) { setvbuf(stream, 0, 0, 0); }

/* The input is how many more bytes the file has, if its end is sought. */
static int _seek(void *stream, long long offset, int whence) {
    _use(stream);
    const long long place = _read("seek", -1LL, LLONG_MAX, stream, offset, whence);
    _set_any_errno(place < 0);
    return _used() && place < 0 ? -1 : 0;
}

int fseek(void *stream, long offset, int whence) { return _seek(stream, offset, whence); }
int fseeko(void *stream, long offset, int whence) { return _seek(stream, offset, whence); }
static int _wide_fseeko(void *stream, long long offset, int whence) { return _seek(stream, offset, whence); }

void rewind(void *stream) {
    _seek(stream, 0, 0);
    _tell("clear", stream);
}

long ftell(void *stream) {
    _use(stream);
    const long place = _ask("tell", -1L, LONG_MAX, stream);
    _set_any_errno(place < 0);
    return place;
}

long ftello(void *stream) { return ftell(stream); }

static long long _wide_ftello(void *stream) {
    _use(stream);
    const long long place = _ask("tell", -1LL, LLONG_MAX, stream);
    _set_any_errno(place < 0);
    return place;
}

int feof(void *stream) {
    _use(stream);
    return _read("ended", 0, GLIBC ? 1 : INT_MAX, stream);
}

int ferror(void *stream) {
    _use(stream);
    return _ask("failed", 0, GLIBC ? 1 : INT_MAX, stream);
}

void clearerr(void *stream) {
    _use(stream);
    _tell("clear", stream);
}

void flockfile(void *stream) { _use(stream); }
void funlockfile(void *stream) { _use(stream); }

int fileno(void *stream) {
    _use(stream);
    return _checked(_ask("number", -1, INT_MAX, stream));
}

int remove(const char *path) {
    strlen(path);
    return _checked(_read("remove", 0, 1, path) - 1);
}

int rename(const char *old, const char *name) {
    strlen(old);
    strlen(name);
    return _checked(_read("rename", 0, 1, old, name) - 1);
}
