static void *_new(size_t size, _Bool zeroed) {
    void *const block = _allocate(size, zeroed);
    _set_errno(!block, ENOMEM);
    return block;
}

void *malloc(size_t size) { return _new(size, 0); }

/* The library calls the program's allocator, if it has one. */
static void _may_allocate(void) {
    if (_defines("malloc") || _defines("calloc") || _defines("realloc") || _defines("free"))
        _refuse("an allocation by the C library in a program with its own `malloc`");
}

static void *_allocate_inside(size_t size) {
    _may_allocate();
    return malloc(size);
}

static void *_too_large(void) {
    _set_errno(1, ENOMEM);
    return 0;
}

/* Dividing by the constant, if there is one, keeps the test linear. */
static _Bool _overflows(size_t count, size_t size) {
    if (_is_constant(count) && !_is_constant(size))
        return count > 1 && size > SIZE_MAX / count;
    return size > 1 && count > SIZE_MAX / size;
}

void *calloc(size_t count, size_t size) {
    if (_is_constant(count) && _is_constant(size) && _overflows(count, size))
        _may_be_deleted();
    if (_overflows(count, size))
        return _too_large();
    return _new(count * size, 1);
}

/* The old pointer always dies. In a run the block moves; a proof lets it keep its address. Size 0 frees it. */
void *realloc(void *old, size_t size) {
    size_t kept = 0;
    if (old) {
        kept = _block_size(old);
        if (size == 0) {
            if (!GLIBC)
                _refuse("`realloc` to size 0 outside glibc");
            free(old);
            return 0;
        }
    }
    void *const block = _new(size, 0);
    if (block && old) {
        if (size < kept)
            kept = size;
        _copy(block, old, kept);
        _free_moved(old);
    }
    return block;
}

/* A proof lets no byte be used that was not asked for. */
size_t malloc_usable_size(void *block) {
    if (!block)
        return 0;
    const size_t size = _block_size(block), usable = _either(size, size + 8, (size_t)0, (size_t)PTRDIFF_MAX);
    _guarantee(usable >= size);
    return usable;
}

void *reallocarray(void *old, size_t count, size_t size) {
    _may_allocate();
    if (_overflows(count, size))
        return _too_large();
    return realloc(old, count * size);
}

void free(void *block) {
    _free(block);
    _touch_errno();
}

/* A function on its own may register a handler, which runs after it. */
int atexit(void (*handler)(void)) {
    if (!handler || (_from_start() && *_exit_handler()))
        _refuse("a second exit handler, or NULL for one,");
    *_exit_handler() = handler;
    return 0;
}

static void _run_exit_handler(void) {
    void (*const handler)(void) = *_exit_handler();
    *_exit_handler() = 0;
    if (handler)
        (*handler)();
    if (*_exit_handler())
        _refuse("a second exit handler");
}

void exit(int status) {
    if (_from_start())
        _run_exit_handler();
    else if (_watches_exit())
        _refuse("`exit` with a handler, in a function on its own,");
    _halt();
}

/* For a function that has no body and does not return. */
static void _end_somehow(void) {
    if (_watches_exit()) {
        if (_unspecified(0, 0, 1))
            exit(0);
    }
    _halt();
}

void _exit(int status) { _halt(); }
void _Exit(int status) { _halt(); }
void quick_exit(int status) { _halt(); }
void abort(void) { _halt(); }

int abs(int number) { return number < 0 ? -number : number; }
long labs(long number) { return number < 0 ? -number : number; }
long long llabs(long long number) { return number < 0 ? -number : number; }
long long imaxabs(long long number) { return llabs(number); }

int rand(void) { return _input(0, INT_MAX); }
long random(void) { return _input(0L, (long)INT_MAX); }
void srand(unsigned seed) { _tell("seed", seed); }

int rand_r(unsigned *seed) {
    _scribble(seed, sizeof *seed);
    _tell("doubt", "the result of `rand_r`");
    return rand();
}

void srandom(unsigned seed) { srand(seed); }
long lrand48(void) { return random(); }
double drand48(void) { return random() / 2147483648.0; }
void srand48(long seed) { srand(seed); }

static void *_aligned(size_t alignment, size_t size) {
    if (!alignment || alignment & alignment - 1)
        _refuse("an alignment that is no power of two");
    void *const block = _allocate_inside(size);
    if (block)
        _tell("align", block, alignment);
    return block;
}

void *aligned_alloc(size_t alignment, size_t size) { return _aligned(alignment, size); }
void *memalign(size_t alignment, size_t size) { return _aligned(alignment, size); }

int posix_memalign(void **result, size_t alignment, size_t size) {
    if (alignment < sizeof *result)
        return EINVAL;
    void *const block = _aligned(alignment, size);
    if (!block)
        return ENOMEM;
    *result = block;
    return 0;
}
