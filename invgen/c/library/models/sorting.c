/* Each round compares any items. `comparators.py` takes the loop away from a proof, where it can. */

static size_t _item(int side, size_t count) {
    const size_t index = _ask("item", (size_t)0, SIZE_MAX, side);
    _guarantee(index < count);
    return index;
}

static void _array(size_t count, size_t size) {
    if (_overflows(count, size))
        _refuse("an array whose size overflows");
}

/* A library other than glibc may put equal items in either order. */
void qsort(void *start, size_t count, size_t size, int (*compare)(const void *, const void *)) {
    _may_allocate();
    _array(count, size);
    _tell("sort", count);
    for (;;) {
        _permute(start, count, size);
        if (!_ask("comparing", 0, 1))
            break;
        const size_t first = _item(0, count), second = _item(1, count);
        const int order = (*compare)((char *)start + first * size, (char *)start + second * size);
        _tell("compared", GLIBC ? order : _either(order, order ? order : 1, INT_MIN, INT_MAX));
    }
    _touch_errno();
}

void qsort_r(void *start, size_t count, size_t size, int (*compare)(const void *, const void *, void *), void *context) {
    if (!GLIBC)
        _refuse("`qsort_r` outside glibc");
    _may_allocate();
    _array(count, size);
    _tell("sort", count);
    for (;;) {
        _permute(start, count, size);
        if (!_ask("comparing", 0, 1))
            break;
        const size_t first = _item(0, count), second = _item(1, count);
        _tell("compared", (*compare)((char *)start + first * size, (char *)start + second * size, context));
    }
    _touch_errno();
}

void *bsearch(const void *key, const void *start, size_t count, size_t size, int (*compare)(const void *, const void *)) {
    _array(count, size);
    _scan_bytes("read", 0, start);
    _tell("search", count);
    for (;;) {
        if (!_ask("comparing", 0, 1))
            return 0;
        char *const item = (char *)start + _item(0, count) * size;
        const int order = (*compare)(key, item);
        if (order == 0) {
            _tell("finish");
            return item;
        }
        _tell("compared", order);
    }
}
