/* A buffer holds any bytes. The way back to its `setjmp` is found by its address. */

int setjmp(void *buffer) {
    _scribble(buffer, _declared_size(0));
    return _arm(buffer);
}

int sigsetjmp(void *buffer, int saves_mask) { return setjmp(buffer); }

void longjmp(void *buffer, int value) {
    _scan_bytes("read", _declared_size(0), buffer);
    _leap(buffer, value + (value == 0));
}

void siglongjmp(void *buffer, int value) { longjmp(buffer, value); }
