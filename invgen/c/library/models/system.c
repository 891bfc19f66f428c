/* A run has one clock, which starts between 2004 and 2038 and never goes back. */
static int _seconds(void) { return _ask("seconds", 0, INT_MAX, _input(1 << 30, INT_MAX)); }

/* A system's clock has 63 bits of nanoseconds. */
long time(long *target) {
    const long now = _unspecified((long)_seconds(), LONG_MAX > INT_MAX ? 0 : LONG_MIN,
        LONG_MAX > INT_MAX ? LONG_MAX >> 29 : LONG_MAX);
    if (target)
        *target = now;
    return now;
}

static long long _wide_time(long long *target) {
    const long long now = _unspecified((long long)_seconds(), 0, LLONG_MAX >> 29);
    if (target)
        *target = now;
    return now;
}

/* The inputs come in any order, so a bug must also show when no time passes. */
long clock(void) { return _either((long)_input(0, INT_MAX), 0L, LONG_MIN, LONG_MAX); }

static int _tell_time(void *target, size_t size, int nanoseconds) {
    _tell("now", size, nanoseconds);
    _receive(target, size);
    return _checked(_unspecified(0, -1, 0));
}

int gettimeofday(void *now, void *zone) {
    if (zone)
        _refuse("`gettimeofday` with a time zone");
    return _tell_time(now, _declared_size(0), 1000);
}

int clock_gettime(int clock, void *now) {
    _tell("within", clock, 0, 7, "this clock");
    _tell("within", clock / 2 == 1, 0, 0, "a clock of the time spent computing");
    return _tell_time(now, _declared_size(1), 1);
}

char *getenv(const char *name) {
    strlen(name);
    if (!_read("variable", 0, 1, name))
        return 0;
    _read("value", -1100, 1100);
    return _borrowed_string();
}

char *secure_getenv(const char *name) { return getenv(name); }

static void _describe_error(int error) {
    _may_allocate();
    if (!GLIBC)
        _tell("doubt", "the text of an error");
    _tell("message", error);
    _touch_errno();
}

/* glibc keeps the text of each number that it knows, and only the last of the others. */
char *strerror(int error) {
    _describe_error(error);
    if (GLIBC && _is_constant(error) && error >= 0 && error <= 40)
        return _borrowed_string();
    return _expiring_string();
}

/* That of POSIX. */
int strerror_r(int error, char *target, size_t room) {
    const int is_known = _ask("is_error", 0, 1, error);
    return strlcpy(target, strerror(error), room) >= room && is_known ? 34 : is_known ? 0 : 22;
}

static char *_gnu_strerror_r(int error, char *target, size_t room) {
    if (_ask("is_error", 0, 1, error)) {
        _describe_error(error);
        return _borrowed_string();
    }
    strlcpy(target, strerror(error), room);
    return target;
}

/* Only the C locale is modelled. */
char *setlocale(int category, const char *name) {
    if (name && strcmp(name, "C") && strcmp(name, "POSIX"))
        _refuse("a locale other than C");
    _tell("text", "C");
    return _unspecified(1, 0, 1) ? _borrowed_string() : 0;
}

void *localeconv(void) {
    char **const texts = _static("__lconv");
    if (!GLIBC)
        _refuse("`localeconv` outside glibc");
    texts[0] = ".";
    texts[1] = texts[2] = texts[3] = texts[4] = texts[5] = texts[6] = texts[7] = texts[8] = texts[9] = "";
    _fill(texts + 10, _either(127, 255, 127, 255), 14);
    return texts;
}

int getpid(void) {
    const int number = _input(1, 1 << 22);
    _tell("process", number);
    return number;
}

/* A bug must show both for the superuser and for another. */
unsigned getuid(void) { return _either(1000u, 0u, 0u, ~0u); }
unsigned geteuid(void) { return getuid(); }
unsigned getgid(void) { return getuid(); }
unsigned getegid(void) { return getuid(); }

int getpagesize(void) { return _either(4096, 16384, 4096, 1 << 18); }

long sysconf(int name) {
    if (GLIBC && name == 30)
        return getpagesize();
    _tell("doubt", "the result of `sysconf`");
    _touch_errno();
    return _input(-1L, LONG_MAX);
}

unsigned sleep(unsigned seconds) {
    _tell("wait", seconds, 0);
    _touch_errno();
    return _unspecified(0u, 0u, ~0u);
}

int usleep(unsigned microseconds) {
    _tell("wait", 0, microseconds * 1000ull);
    _touch_errno();
    return _unspecified(0, -1, 0);
}

unsigned short htons(unsigned short number) { return __builtin_bswap16(number); }
unsigned short ntohs(unsigned short number) { return __builtin_bswap16(number); }
unsigned htonl(unsigned number) { return __builtin_bswap32(number); }
unsigned ntohl(unsigned number) { return __builtin_bswap32(number); }
