int *__errno_location(void) { return _errno(); }

/* A call that succeeds may change errno too (C11 7.5p3). */
static void _touch_errno(void) {
    if (_watches_errno())
        *_errno() = _unspecified(*_errno(), INT_MIN, INT_MAX);
}

static void _set_errno(_Bool failed, int code) {
    if (_watches_errno()) {
        if (failed)
            *_errno() = code;
        else
            _touch_errno();
    }
}

/* The system decides why a stream fails. */
static void _set_any_errno(_Bool failed) {
    if (_watches_errno())
        _set_errno(failed, _ask("error", 1, INT_MAX));
}

/* A negative result is a failure. */
static int _checked(int result) {
    if (_watches_errno())
        _set_any_errno(result < 0);
    return result;
}
