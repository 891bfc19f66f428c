long time(long *target) {
    const long now = _input(LONG_MIN, LONG_MAX);
    if (target)
        *target = now;
    return now;
}

long clock(void) { return _input(-1L, LONG_MAX); }
int getpid(void) { return _input(1, 1 << 22); }

unsigned sleep(unsigned seconds) {
    _touch_errno();
    return _unspecified(0u, 0u, ~0u);
}

int usleep(unsigned microseconds) {
    _touch_errno();
    return _unspecified(0, -1, 0);
}

unsigned short htons(unsigned short number) { return __builtin_bswap16(number); }
unsigned short ntohs(unsigned short number) { return __builtin_bswap16(number); }
unsigned htonl(unsigned number) { return __builtin_bswap32(number); }
unsigned ntohl(unsigned number) { return __builtin_bswap32(number); }
