/* Read before each file, so that the preprocessor describes its target. An undefined macro stays as it is. */
__invgen_target(
    __SIZEOF_POINTER__, __SIZEOF_LONG__, __SIZEOF_INT__, __SIZEOF_SHORT__, __SIZEOF_LONG_LONG__,
    __CHAR_BIT__, __SIZEOF_DOUBLE__, __SIZEOF_LONG_DOUBLE__, __BYTE_ORDER__, __CHAR_UNSIGNED__,
    __SIZE_TYPE__, __PTRDIFF_TYPE__, __WCHAR_TYPE__, __BIGGEST_ALIGNMENT__, __STDC_VERSION__,
    __STRICT_ANSI__, __STDC_HOSTED__, __GNUC__, __clang__, __i386__, __x86_64__, __aarch64__, __arm__,
    __ARM_SIZEOF_MINIMAL_ENUM, __APPLE__, __gnu_linux__, __FLT_EVAL_METHOD__, __FAST_MATH__, __OPTIMIZE__,
    __clang_major__, _FORTIFY_SOURCE
)
