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
