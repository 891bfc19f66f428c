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
    if (length >= 6) {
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
    strlen(path);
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

/* A folder is a block that holds its last entry. */

void *opendir(const char *path) { return _on_path(path) < 0 ? 0 : _allocate_inside(1280); }

static void _use_folder(void *folder) {
    if (_block_size(folder) != 1280)
        _refuse("a folder that `opendir` did not give");
    _scribble(folder, 1280);
}

void *readdir(void *folder) {
    _use_folder(folder);
    if (_served(0) < 0)
        return 0;
    const size_t length = _unspecified((size_t)1, (size_t)1, (size_t)255);
    char *const name = (char *)folder + _offset(-1, "d_name");
    _tell("text", ".");
    _receive(name, length);
    _fill(name + length, 0, 1);
    return folder;
}

int closedir(void *folder) {
    _use_folder(folder);
    free(folder);
    return _served(0);
}

/* Sockets */

int socketpair(int family, int type, int protocol, int *ends) { return pipe(ends); }
int bind(int number, const void *address, unsigned size) { return _given(address, size, 0); }
int connect(int number, const void *address, unsigned size) { return _given(address, size, 0); }
int setsockopt(int number, int level, int name, const void *value, unsigned size) { return _given(value, size, 0); }

/* The size that is stored is the one that was needed. */
static int _described(void *target, unsigned *size, int result) {
    if (target) {
        if (*size)
            _scribble(target, *size);
        *size = _unspecified(*size, 0u, ~0u);
    }
    return result;
}

int accept(int number, void *address, unsigned *size) { return _described(address, size, _served(INT_MAX)); }
int getsockname(int number, void *address, unsigned *size) { return _described(address, size, _served(0)); }
int getpeername(int number, void *address, unsigned *size) { return _described(address, size, _served(0)); }

int getsockopt(int number, int level, int name, void *value, unsigned *size) {
    return _described(value, size, _served(0));
}

ptrdiff_t send(int number, const void *data, size_t size, int flags) { return _sent(data, size); }

ptrdiff_t sendto(int number, const void *data, size_t size, int flags, const void *address, unsigned length) {
    if (address)
        _given(address, length, 0);
    return send(number, data, size, flags);
}

ptrdiff_t recv(int number, void *target, size_t room, int flags) {
    if (GLIBC && flags & 0x20)
        _refuse("`MSG_TRUNC`");
    return _taken(target, room);
}

ptrdiff_t recvfrom(int number, void *target, size_t room, int flags, void *address, unsigned *size) {
    _described(address, size, 0);
    return recv(number, target, room, flags);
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

unsigned inet_addr(const char *text) {
    _on_path(text);
    return _input(0u, ~0u);
}

int inet_pton(int family, const char *text, void *target) {
    strlen(text);
    const int result = _served(1);
    if (result > 0)
        _scribble(target, family == 2 ? 4 : 16);
    return result;
}

const char *inet_ntop(int family, const void *address, char *target, unsigned room) {
    _scan_bytes("read", family == 2 ? 4 : 16, address);
    const unsigned most = family == 2 ? 16 : 46;
    _scan_bytes("read", 0, target);
    return _path(target, room < most ? room : most);
}

/* Logs */

void openlog(const char *name, int options, int facility) {
    if (name && !_is_literal(name))
        _refuse("`openlog` with a name that may not last");
}

void syslog(int priority, const char *format, ...) { fprintf(_standard("stderr"), format); }
void vsyslog(int priority, const char *format, va_list list) { vfprintf(_standard("stderr"), format, list); }

/* No handler ever runs, so only the dispositions that have none are modelled. */
void *signal(int number, void *handler) {
    if (handler && handler != (void *)1)
        _refuse("a handler of signals");
    _touch_errno();
    return (void *)_either(0L, 1L, LONG_MIN, LONG_MAX);
}
