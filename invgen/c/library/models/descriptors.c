/* To a proof a descriptor is any number from 0 up. A run takes the lowest that is free. */

int open(const char *path, int flags, ...) {
    strlen(path);
    if (GLIBC && !_variables() && flags & 0x400040)
        _refuse("`open` that may create a file, with no mode,");
    return _checked(_read("open", -1, INT_MAX, path, flags, GLIBC));
}

int creat(const char *path, unsigned mode) { return open(path, 01101, mode); }
int close(int number) { return _checked(_ask("close", -1, 0, number)); }

ptrdiff_t read(int number, void *target, size_t room) {
    const ptrdiff_t count = _read("bytes", (ptrdiff_t)-1, PTRDIFF_MAX, number, room);
    _set_any_errno(count < 0);
    if (count > 0) {
        _guarantee((size_t)count <= room);
        _receive(target, count);
    }
    return count;
}

ptrdiff_t write(int number, const void *data, size_t size) {
    if (size)
        _scan_bytes("read", size, data);
    const ptrdiff_t count = _ask("write", (ptrdiff_t)-1, PTRDIFF_MAX, number, data, size);
    _set_any_errno(count < 0);
    if (_used())
        _guarantee(count <= (ptrdiff_t)size);
    return count;
}

long lseek(int number, long offset, int whence) {
    const long place = _read("lseek", -1L, LONG_MAX, number, offset, whence);
    _set_any_errno(place < 0);
    return place;
}

static long long _wide_lseek(int number, long long offset, int whence) {
    const long long place = _read("lseek", -1LL, LLONG_MAX, number, offset, whence);
    _set_any_errno(place < 0);
    return place;
}

int fsync(int number) { return _checked(_ask("is_open", -1, 0, number)); }

int fchmod(int number, unsigned mode) {
    if ((mode & 0600) != 0600)
        _tell("doubt", "the permissions of a file");
    _tell("change", number);
    return fsync(number);
}

unsigned umask(unsigned mask) {
    const int old = _ask("mask", -1, 0777, mask);
    return old < 0 ? _either(022u, 0u, 0u, 0777u) : old;
}
int unlink(const char *path) { return remove(path); }

int access(const char *path, int mode) {
    strlen(path);
    return _checked(_read("exists", 0, 1, path, mode) - 1);
}

/* A proof allows for a terminal. A run has none. */

int isatty(int number) { return _checked(_ask("terminal", -1, 0, number)) + 1; }

static int _describe_terminal(int number, void *target, size_t size) {
    if (_checked(_ask("terminal", -1, 0, number)) < 0)
        return -1;
    _receive(target, size);
    return 0;
}

int tcgetattr(int number, void *settings) { return _describe_terminal(number, settings, _declared_size(1)); }

int tcsetattr(int number, int when, const void *settings) {
    _scan_bytes("read", _declared_size(2), settings);
    return _checked(_ask("terminal", -1, 0, number));
}

int ioctl(int number, unsigned long request, ...) {
    if (!GLIBC || request != 0x5413)
        _refuse("an `ioctl` other than `TIOCGWINSZ`");
    return _describe_terminal(number, _variable(0), 8);
}

/* A run's files are plain ones. A bug must not hang on what it does not follow. */
static int _describe_file(void *target, long long size) {
    _set_any_errno(size < 0);
    if (size < 0)
        return -1;
    _scribble(target, _declared_size(1));
    _set(1, target, "st_mode", _unspecified(0100644, 0, 0177777));
    _set(1, target, "st_nlink", _unspecified(1u, 0u, ~0u));
    _set(1, target, "st_blksize", _unspecified(4096, 0, INT_MAX));
    _set(1, target, "st_size", size);
    return 0;
}

int stat(const char *path, void *target) {
    strlen(path);
    return _describe_file(target, _read("file_size", -1LL, LLONG_MAX, path));
}

int lstat(const char *path, void *target) { return stat(path, target); }
int fstat(int number, void *target) { return _describe_file(target, _read("open_size", -1LL, LLONG_MAX, number)); }
