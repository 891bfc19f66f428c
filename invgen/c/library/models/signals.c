/* The others cannot be caught, or their numbers depend on the system. */
static void _plain_signal(int number) { _tell("signal", number); }

/* No handler ever runs, so only the dispositions that have none are modelled. */
void *signal(int number, void *handler) {
    if (handler && handler != (void *)1)
        _refuse("a handler of signals");
    _plain_signal(number);
    _touch_errno();
    const long old = _ask("disposition", -1, 1, number, handler != 0);
    return (void *)_either((long)(old > 0), (long)(old != 0), LONG_MIN, LONG_MAX);
}

static int _change_set(void *set) {
    _scribble(set, _declared_size(0));
    return _checked(_unspecified(0, -1, 0));
}

int sigemptyset(void *set) { return _change_set(set); }
int sigfillset(void *set) { return _change_set(set); }

int sigaddset(void *set, int number) {
    _plain_signal(number);
    return _change_set(set);
}

int sigdelset(void *set, int number) { return sigaddset(set, number); }

static int _exchange(const void *wanted, void *old) {
    if (wanted)
        _scan_bytes("read", _declared_size(1), wanted);
    return old ? _filled(old, _declared_size(2)) : _checked(_unspecified(0, -1, 0));
}

int sigprocmask(int how, const void *set, void *old) {
    _tell("within", how, !GLIBC, 2 + !GLIBC, "this change of the signal mask");
    return _exchange(set, old);
}

int pthread_sigmask(int how, const void *set, void *old) { return sigprocmask(how, set, old) ? _unspecified(22, 1, INT_MAX) : 0; }

/* The handler is the first member. */
int sigaction(int number, const void *action, void *old) {
    if (!GLIBC)
        _refuse("`sigaction` outside glibc");
    if (action)
        signal(number, *(void **)action);
    _plain_signal(number);
    return _exchange(action, old);
}
