"""Which of a build's flags are known to leave the program's meaning as `Target` has it.

Any other `-f`, `-m` or linker flag makes the program `unknown`. A flag that shows in a predefined macro or in a
layout may be listed here, since the preprocessor reports the one and the compiler confirms the other.
"""

from __future__ import annotations

import re
from collections.abc import Sequence


def _either(prefix: str, words: str) -> str:
    """Each word, also after `no-`. A `*` stands for any text."""
    return f"{prefix}(?:no-)?(?:{'|'.join(words.replace('*', '.*').split())})"


_IN_TARGET = """wrapv wrapv-pointer strict-overflow strict-aliasing short-enums short-wchar pack-struct*
    signed-char unsigned-char signed-bitfields unsigned-bitfields single-precision-constant builtin* hosted
    freestanding fast-math unsafe-math-optimizations finite-math-only associative-math reciprocal-math
    signed-zeros trapping-math math-errno rounding-math signaling-nans excess-precision=* fp-contract=*
    fp-model=* fp-exception-behavior=* cx-* finite-loops trivial-auto-var-init=* hardened common
    zero-init-padding-bits=* strict-flex-arrays*"""
_LANGUAGE = """asm gnu89-inline gnu-keywords gnuc-version=* ms-extensions plan9-extensions declspec blocks
    dollars-in-identifiers extended-identifiers permissive lax-vector-conversions* openmp* openacc* trigraphs
    exec-charset=* wide-exec-charset=(?i:utf-32le) input-charset=(?i:utf-?8) tabstop=* track-macro-expansion*
    canonical-system-headers max-include-depth=* bracket-depth=* constexpr-* macro-backtrace-limit=* rtti
    threadsafe-statics operator-names exceptions non-call-exceptions char8_t spell-checking elide-type
    pascal-strings implicit-module* module-* autolink"""
_OPTIMISATION = """inline* unroll-* tree-* ipa-* loop-* graphite* lto* fat-lto-objects thin* whole-program*
    use-linker-plugin align-* reorder-* schedule-* sched* gcse* cse-* ira-* vect* slp-vectorize peel-loops
    peephole* omit-frame-pointer optimize-* delete-null-pointer-checks isolate-erroneous-paths-* jump-tables
    aggressive-loop-optimizations merge-constants merge-all-constants expensive-optimizations strength-reduce
    defer-pop caller-saves conserve-stack crossjumping if-conversion* ivopts move-loop-* partial-inlining
    predictive-commoning prefetch-loop-arrays rename-registers split-* thread-jumps toplevel-reorder tracer web
    unit-at-a-time unswitch-loops guess-branch-probability branch-* auto-profile* auto-inc-dec devirtualize*
    early-inlining indirect-inlining keep-* modulo-sched* shrink-wrap* allow-store-data-races lifetime-dse*
    store-merging dce dse forward-propagate code-hoisting hoist-adjacent-loads section-anchors strict-enums
    strict-volatile-bitfields variable-expansion-in-unroller stack-reuse=* function-cse strict-return
    experimental-new-pass-manager legacy-pass-manager"""
_CODE = """pic PIC pie PIE plt visibility* semantic-interposition function-sections data-sections stack-protector*
    stack-clash-protection stack-check* cf-protection* zero-call-used-regs=* harden-* sanitize* unwind-tables
    asynchronous-unwind-tables dwarf* debug-* var-tracking* standalone-debug limit-debug-info eliminate-unused-*
    emit-* merge-debug-strings file-prefix-map=* macro-prefix-map=* canon-prefix-map record-* random-seed=* ident
    verbose-asm tls-model=* emulated-tls use-ld=* integrated-* addrsig unique-* direct-access-external-data
    zero-initialized-in-bss patchable-function-entry=* min-function-alignment=* embed-bitcode* use-init-array
    reg-struct-return pcc-struct-return fixed-* trampolines condition-coverage path-coverage"""
_MACHINE = """32 64 x32 arch=* tune=* cpu=* fpu=* float-abi=* fpmath=* abi=(?:sysv|aapcs*|i?lp*) thumb* arm
    sse* ssse3 avx* mmx 3dnow* fma* f16c bmi* popcnt lzcnt abm adx aes vaes pclmul vpclmulqdq sha* gfni crc*
    cx16 movbe rdrnd rdseed rtm xsave* fsgsbase prfchw sahf amx-* shstk 80387 fp-ret-in-387 hard-float soft-float
    general-regs-only red-zone cmodel=* code-model=* omit-leaf-frame-pointer preferred-stack-boundary=*
    incoming-stack-boundary=* stack-alignment=* stackrealign stack-protector-* regparm=* align-double
    accumulate-outgoing-args prefer-* vzeroupper indirect-branch* function-return=* retpoline* harden-sls=*
    branch-protection=* branches-within-32B-boundaries outline* little-endian unaligned-access long-calls
    relax* save-restore small-data-limit=* tls-* asm=* inline-* stringop-strategy=* skip-rax-setup fix-*
    *version-min=* threads thread-model dynamic-no-pic"""
_KNOWN = re.compile(
    "|".join((_either("-f", f"{_IN_TARGET} {_LANGUAGE} {_OPTIMISATION} {_CODE}"), _either("-m", _MACHINE)))
    + "|-[fm]no-(?:trapv|writable-strings|ms-bitfields|strict-align|instrument-functions|leading-underscore)"
)
_REDIRECTS = re.compile(r"--?(?:wrap|defsym|entry|init|fini|alias|just-symbols)\b.*|-e|-nostartfiles")
"""With these the linker runs other code than the source calls."""


def redirects(linker_flag: str) -> bool:
    return bool(_REDIRECTS.fullmatch(linker_flag))


def unlisted(flags: Sequence[str]) -> str | None:
    """The first flag that may change what the program does in a way that is not modelled."""
    for flag in flags:
        if flag.startswith(("-f", "-m")) and not _KNOWN.fullmatch(flag):
            return flag
        if any(map(redirects, flag.split(",")[1:] if flag.startswith("-Wl,") else [flag])):
            return flag
    return None
