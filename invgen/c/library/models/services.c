/* Calls whose arguments are checked, but whose effect on the system a run does not follow. A run that fails after
   one shows no bug. */

static int _served(int most) {
    _tell("doubt", "the result of a system call");
    return _checked(_input(-1, most));
}

static int _on_path(const char *path) {
    strlen(path);
    return _served(0);
}

static int _given(const void *data, size_t size, int most) {
    if (size)
        _scan_bytes("read", size, data);
    return _served(most);
}

/* How many of these bytes were moved, or -1. */
static ptrdiff_t _moved(size_t size) {
    if (_served(0) < 0)
        return -1;
    const size_t count = _input((size_t)0, (size_t)PTRDIFF_MAX);
    return count < size ? count : size;
}

static ptrdiff_t _taken(void *target, size_t room) {
    const ptrdiff_t count = _moved(room);
    if (count > 0)
        _scribble(target, count);
    return count;
}

int mkdir(const char *path, unsigned mode) { return _on_path(path); }
int rmdir(const char *path) { return _on_path(path); }
int chdir(const char *path) { return _on_path(path); }
int chmod(const char *path, unsigned mode) { return _on_path(path); }
int unsetenv(const char *name) { return _on_path(name); }

int setenv(const char *name, const char *value, int replaces) {
    _may_allocate();
    strlen(value);
    return _on_path(name);
}

int system(const char *command) {
    if (command)
        strlen(command);
    return _served(INT_MAX);
}

void *popen(const char *command, const char *mode) {
    strlen(mode);
    _on_path(command);
    return tmpfile();
}

int pclose(void *stream) {
    fclose(stream);
    return _served(INT_MAX);
}

int pipe(int *ends) {
    if (_served(0) < 0)
        return -1;
    ends[0] = _input(0, INT_MAX);
    ends[1] = _input(0, INT_MAX);
    return 0;
}

int mkstemp(char *pattern) {
    const size_t length = strlen(pattern);
    if (length >= 6 && !strcmp(pattern + length - 6, "XXXXXX")) {
        _tell("text", "random");
        _receive(pattern + length - 6, 6);
    }
    return _served(INT_MAX);
}

/* Some text, in at most `room` bytes. Without a target it gets a block. */
static char *_path(char *target, size_t room) {
    if (_served(0) < 0 || room < 2)
        return 0;
    const size_t length = _unspecified((size_t)1, (size_t)1, (size_t)PTRDIFF_MAX - 1);
    _guarantee(length < room);
    char *const text = target ? target : _allocate_inside(length + 1);
    if (text) {
        _tell("text", "/");
        _receive(text, length);
        _fill(text + length, 0, 1);
    }
    return text;
}

char *getcwd(char *target, size_t room) { return _path(target, target || room ? room : SIZE_MAX); }

char *realpath(const char *path, char *target) {
    if (!path) {
        _set_errno(1, EINVAL);
        return 0;
    }
    _on_path(path);
    if (target)
        _scribble(target, GLIBC ? 4096 : 1024);
    return _path(target, GLIBC ? 4096 : 1024);
}

ptrdiff_t readlink(const char *path, char *target, size_t room) {
    strlen(path);
    return _taken(target, room);
}

static ptrdiff_t _sent(const void *data, size_t size) {
    if (size)
        _scan_bytes("read", size, data);
    return _moved(size);
}

ptrdiff_t pread(int number, void *target, size_t room, long offset) { return _taken(target, room); }
ptrdiff_t pwrite(int number, const void *data, size_t size, long offset) { return _sent(data, size); }

/* A folder is a block that holds its last entry at some place. The program gets no pointer that it could free. */

void *opendir(const char *path) {
    char *const block = access(path, 0) < 0 || _served(0) < 0 ? 0 : _allocate_inside(1280);
    return block ? block + 16 : 0;
}

static void *_use_folder(void *folder) {
    _scan_bytes("read", 1, folder);
    _tell("doubt", "the result of a system call");
    char *const block = (char *)folder - 16;
    if (_block_size(block) != 1280)
        _refuse("a folder that `opendir` did not give");
    _scribble(block, 1280);
    return block;
}

void *readdir(void *folder) {
    _use_folder(folder);
    if (_served(0) < 0)
        return 0;
    const size_t length = _unspecified((size_t)1, (size_t)1, (size_t)255);
    char *const entry = (char *)folder + 8 * _unspecified(4, 4, 100);
    char *const name = entry + _offset(-1, "d_name");
    _tell("text", ".");
    _receive(name, length);
    _fill(name + length, 0, 1);
    return entry;
}

int closedir(void *folder) {
    free(_use_folder(folder));
    return _served(0);
}

int poll(void *watched, unsigned long count, int timeout) {
    _array(count, 8);
    if (count)
        _scribble(watched, count * 8);
    return _served(INT_MAX);
}

static void _watch(void *set, int count) {
    if (set && count > 0)
        _scribble(set, (count + 8 * sizeof(long) - 1) / (8 * sizeof(long)) * sizeof(long));
}

int select(int count, void *readable, void *writable, void *failing, void *timeout) {
    _watch(readable, count);
    _watch(writable, count);
    _watch(failing, count);
    if (timeout)
        _scribble(timeout, _declared_size(4));
    return _served(INT_MAX);
}

/* The event and what it carries come back as any bytes. */
int epoll_ctl(int watcher, int operation, int number, void *event) { return _given(event, event ? _declared_size(3) : 0, 0); }

int epoll_wait(int watcher, void *events, int room, int timeout) {
    const int count = _served(INT_MAX);
    if (count <= 0 || count > room)
        return count ? -1 : 0;
    _scribble(events, count * _declared_size(1));
    return count;
}

/* A proof reads any one of the parts. */
ptrdiff_t writev(int number, const void *parts, int count) {
    if (_unspecified(0, 0, 1)) {
        const int index = _unspecified(0, 0, INT_MAX);
        _guarantee(index < count);
        const char *const part = (char *)parts + index * _declared_size(1);
        _sent(_get(1, part, "iov_base"), _get(1, part, "iov_len"));
        _guarantee(0);
    }
    return _moved(PTRDIFF_MAX);
}

static int _filled(void *target, size_t size) {
    if (_served(0) < 0)
        return -1;
    _scribble(target, size);
    return 0;
}

int getrusage(int whose, void *usage) { return _filled(usage, _declared_size(1)); }
int getrlimit(int resource, void *limit) { return _filled(limit, _declared_size(1)); }
int setrlimit(int resource, const void *limit) { return _given(limit, _declared_size(1), 0); }
ptrdiff_t getrandom(void *target, size_t room, unsigned flags) { return _taken(target, room); }

int waitpid(int process, int *status, int options) {
    const int found = _served(INT_MAX);
    if (found > 0 && status)
        *status = _input(INT_MIN, INT_MAX);
    return found;
}

/* Logs */

void openlog(const char *name, int options, int facility) {
    if (name && !_is_literal(name))
        _refuse("`openlog` with a name that may not last");
}

void syslog(int priority, const char *format, ...) { fprintf(_standard("stderr"), format); }
void vsyslog(int priority, const char *format, va_list list) { vfprintf(_standard("stderr"), format, list); }
