"""Random C programs whose output depends only on the target, some with one memory error.

Each program is a function with helpers and globals of its own, so that many share one file.
It reports values through `emit`. Signed overflow occurs, so it must be built and analysed with `-fwrapv`.
Each module adds to the class of the one before: expressions, types, declarations, library, extras, statements.
"""

from benchmarks.c_generator.statements import Generator

__all__ = ["PRELUDE", "Generator"]

PRELUDE = """#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
void emit(char *tag, long long value);
#define E(x) emit("", (long long)(x))
#define SIGN(x) ({ int compared = (x); (compared > 0) - (compared < 0); })
"""
