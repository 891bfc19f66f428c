/* What `<math.h>` has beside the functions of `ir/floats.py`. A `float` is classified as the `double` that it equals. */

double __builtin_inf(void) { return _from_bits(0x7ff0000000000000ull); }
float __builtin_inff(void) { return _from_bits(0x7f800000u); }

static void _no_payload(const char *payload) {
    if (!_is_empty(payload))
        _refuse("a NaN with a payload");
}

double nan(const char *payload) {
    _no_payload(payload);
    return _from_bits(0x7ff8000000000000ull);
}

float nanf(const char *payload) {
    _no_payload(payload);
    return _from_bits(0x7fc00000u);
}

int isnan(double x) { return x != x; }
int __builtin_isfinite(double x) { return fabs(x) < __builtin_inf(); }

/* Libraries give the sign, and some compilers do not. */
int isinf(double x) {
    const int sign = (x == __builtin_inf()) - (x == -__builtin_inf());
    return _either(sign, sign * sign, -1, 1);
}

int signbit(double x) {
    if (x != x)
        _tell("doubt", "the sign of a NaN");
    if (copysign(1, x) < 0)
        return _either(1, INT_MIN, INT_MIN, INT_MAX);
    return 0;
}

int __builtin_isgreater(double x, double y) { return x > y; }
int __builtin_isgreaterequal(double x, double y) { return x >= y; }
int __builtin_isless(double x, double y) { return x < y; }
int __builtin_islessequal(double x, double y) { return x <= y; }
int __builtin_islessgreater(double x, double y) { return (x < y) | (x > y); }
int __builtin_isunordered(double x, double y) { return (x != x) | (y != y); }

long lround(double x) { return round(x); }
long lroundf(float x) { return roundf(x); }
long long llround(double x) { return round(x); }
long long llroundf(float x) { return roundf(x); }
long lrint(double x) { return rint(x); }
long lrintf(float x) { return rintf(x); }
long long llrint(double x) { return rint(x); }
long long llrintf(float x) { return rintf(x); }

double ldexp(double x, int exponent) { return _compute("scale", x, exponent); }
float ldexpf(float x, int exponent) { return _compute("scale", x, exponent); }

double frexp(double x, int *exponent) {
    *exponent = _compute("exponent", x);
    return _compute("mantissa", x);
}

float frexpf(float x, int *exponent) { return frexp(x, exponent); }

double modf(double x, double *whole) {
    *whole = trunc(x);
    return copysign(x == trunc(x) ? 0 : x - trunc(x), x);
}

float modff(float x, float *whole) {
    *whole = truncf(x);
    return copysignf(x == truncf(x) ? 0 : x - truncf(x), x);
}
