/* Sockets. A run follows those that `run/sockets.py` describes. */

int socketpair(int family, int type, int protocol, int *ends) { return pipe(ends); }
int socket(int family, int type, int protocol) { return _checked(_read("socket", -1, INT_MAX, family, type, protocol, GLIBC)); }

static int _socket_step(const char *name, int number, const void *address, unsigned size) {
    if (size)
        _scan_bytes("read", size, address);
    return _checked(_read("socket_step", -1, 0, name, number, address, size));
}

int bind(int number, const void *address, unsigned size) { return _socket_step("bind", number, address, size); }
int connect(int number, const void *address, unsigned size) { return _socket_step("connect", number, address, size); }
int listen(int number, int backlog) { return _socket_step("listen", number, 0, 0); }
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

int accept(int number, void *address, unsigned *size) {
    return _described(address, size, _checked(_read("accept", -1, INT_MAX, number, address)));
}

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
    const ptrdiff_t count = _read("received", (ptrdiff_t)-1, PTRDIFF_MAX, number, room, flags);
    _set_any_errno(count < 0);
    if (count > 0) {
        _guarantee((size_t)count <= room);
        _receive(target, count);
    }
    return count;
}

ptrdiff_t recvfrom(int number, void *target, size_t room, int flags, void *address, unsigned *size) {
    if (address)
        _described(address, size, _served(0));
    return recv(number, target, room, flags);
}

unsigned inet_addr(const char *text) {
    strlen(text);
    return _ask("internet_address", 0u, ~0u, text);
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
