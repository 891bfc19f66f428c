/* The compiler's built-in functions. */

void __builtin_trap(void) { _halt(); }
void __builtin_unreachable(void) { _refuse("reaching `__builtin_unreachable`"); }
long __builtin_expect(long value, long expected) { return value; }
void __builtin_prefetch(const void *address, ...) {}

unsigned short __builtin_bswap16(unsigned short number) { return number % 256u * 256 + number / 256u; }

unsigned __builtin_bswap32(unsigned number) {
    return __builtin_bswap16(number) * 0x10000u + __builtin_bswap16(number >> 16);
}

unsigned long long __builtin_bswap64(unsigned long long number) {
    return __builtin_bswap32(number) * 0x100000000 + __builtin_bswap32(number >> 32);
}

_Bool __builtin_add_overflow(...) { return _with_overflow("+"); }
_Bool __builtin_sub_overflow(...) { return _with_overflow("-"); }
_Bool __builtin_mul_overflow(...) { return _with_overflow("*"); }
_Bool __builtin_uadd_overflow(unsigned int a, unsigned int b, unsigned int *r) { return __builtin_add_overflow(a, b, r); }
_Bool __builtin_uaddl_overflow(unsigned long a, unsigned long b, unsigned long *r) { return __builtin_add_overflow(a, b, r); }
_Bool __builtin_uaddll_overflow(unsigned long long a, unsigned long long b, unsigned long long *r) { return __builtin_add_overflow(a, b, r); }
_Bool __builtin_usub_overflow(unsigned int a, unsigned int b, unsigned int *r) { return __builtin_sub_overflow(a, b, r); }
_Bool __builtin_usubl_overflow(unsigned long a, unsigned long b, unsigned long *r) { return __builtin_sub_overflow(a, b, r); }
_Bool __builtin_usubll_overflow(unsigned long long a, unsigned long long b, unsigned long long *r) { return __builtin_sub_overflow(a, b, r); }
_Bool __builtin_umul_overflow(unsigned int a, unsigned int b, unsigned int *r) { return __builtin_mul_overflow(a, b, r); }
_Bool __builtin_umull_overflow(unsigned long a, unsigned long b, unsigned long *r) { return __builtin_mul_overflow(a, b, r); }
_Bool __builtin_umulll_overflow(unsigned long long a, unsigned long long b, unsigned long long *r) { return __builtin_mul_overflow(a, b, r); }
_Bool __builtin_sadd_overflow(int a, int b, int *r) { return __builtin_add_overflow(a, b, r); }
_Bool __builtin_saddl_overflow(long a, long b, long *r) { return __builtin_add_overflow(a, b, r); }
_Bool __builtin_saddll_overflow(long long a, long long b, long long *r) { return __builtin_add_overflow(a, b, r); }
_Bool __builtin_ssub_overflow(int a, int b, int *r) { return __builtin_sub_overflow(a, b, r); }
_Bool __builtin_ssubl_overflow(long a, long b, long *r) { return __builtin_sub_overflow(a, b, r); }
_Bool __builtin_ssubll_overflow(long long a, long long b, long long *r) { return __builtin_sub_overflow(a, b, r); }
_Bool __builtin_smul_overflow(int a, int b, int *r) { return __builtin_mul_overflow(a, b, r); }
_Bool __builtin_smull_overflow(long a, long b, long *r) { return __builtin_mul_overflow(a, b, r); }
_Bool __builtin_smulll_overflow(long long a, long long b, long long *r) { return __builtin_mul_overflow(a, b, r); }

static int _counted(const char *which, unsigned long long number, int width, int most) {
    const int count = _scan(which, number, width);
    _guarantee((unsigned)count <= most);
    return count;
}

static int _zeros(const char *which, unsigned long long number, int width) {
    if (!number)
        _refuse("counting the zeros at one end of 0");
    return _counted(which, number, width, width - 1);
}

int __builtin_clz(unsigned number) { return _zeros("leading", number, 32); }
int __builtin_clzl(unsigned long number) { return _zeros("leading", number, 8 * sizeof number); }
int __builtin_clzll(unsigned long long number) { return _zeros("leading", number, 64); }
int __builtin_ctz(unsigned number) { return _zeros("trailing", number, 32); }
int __builtin_ctzl(unsigned long number) { return _zeros("trailing", number, 8 * sizeof number); }
int __builtin_ctzll(unsigned long long number) { return _zeros("trailing", number, 64); }
int __builtin_popcount(unsigned number) { return _counted("ones", number, 32, 32); }
int __builtin_popcountl(unsigned long number) { return _counted("ones", number, 64, 8 * sizeof number); }
int __builtin_popcountll(unsigned long long number) { return _counted("ones", number, 64, 64); }
int __builtin_parity(unsigned number) { return __builtin_popcount(number) & 1; }
int __builtin_parityl(unsigned long number) { return __builtin_popcountl(number) & 1; }
int __builtin_parityll(unsigned long long number) { return __builtin_popcountll(number) & 1; }
int ffs(int number) { return number ? __builtin_ctz(number) + 1 : 0; }
int ffsl(long number) { return number ? __builtin_ctzl(number) + 1 : 0; }
int ffsll(long long number) { return number ? __builtin_ctzll(number) + 1 : 0; }
