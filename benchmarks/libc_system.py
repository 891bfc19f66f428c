"""Calls about jumps, options, dates, locks, paths and sockets, for the comparison with glibc."""

from __future__ import annotations

from benchmarks.libc_cases import Case, makes, quoted

_INTEGERS = [
    "int",
    "unsigned",
    "long",
    "unsigned long",
    "long long",
    "unsigned long long",
    "short",
    "unsigned char",
]
_WORDS = "-a -ab -ba -b -bx -c -cx -x -- - one two --all --al --a --also=1 --all=1 --big --big=2 --cut --cut=3 --no"
_DATE = ["sec", "min", "hour", "mday", "mon", "year", "wday", "yday"]


# Numbers


@makes("__builtin_add_overflow __builtin_sub_overflow __builtin_mul_overflow")
def _overflows(c: Case, name: str) -> None:
    for kind in c.rng.sample(_INTEGERS, 3):
        own = c.rng.choice([kind, kind, "unsigned short"])
        a, b, result = (
            c.variable(kind, c.integer(kind)),
            c.variable(own, c.integer(own)),
            c.variable(kind, "0"),
        )
        if kind == "unsigned char" or "unsigned" not in kind or "unsigned" in own:
            c.look(f"{name}({a}, {b}, &{result})")
            c.look(result)


_TYPED = {"": "int", "l": "long", "ll": "long long"}


@makes(
    " ".join(f"__builtin_{s}{op}{n}_overflow" for s in "su" for op in ("add", "sub", "mul") for n in _TYPED)
)
def _typed_overflows(c: Case, name: str) -> None:
    operation = name.split("_")[3]
    result = c.variable("unsigned " * (operation[0] == "u") + _TYPED[operation[4:]], "0")
    c.look(f"{name}({c.integer('long long')}, {c.integer('int')}, &{result})")
    c.look(result)


@makes("__builtin_parity __builtin_parityl __builtin_parityll ffs ffsl ffsll")
@makes(" ".join(f"__builtin_{name}{size}" for name in ("clz", "ctz", "popcount") for size in ("", "l", "ll")))
def _bits(c: Case, name: str) -> None:
    c.look(f"{name}({c.integer('long long')} | {(name[-3:].count('z')) << c.rng.randrange(32)}u)")


# Memory and strings


@makes("aligned_alloc memalign posix_memalign")
def _aligned(c: Case, name: str) -> None:
    block, alignment = c.variable("void *", "0"), c.rng.choice([8, 16, 64, 4096])
    args = f"{alignment}, {alignment * c.rng.randint(1, 2)}"
    c.look(f"{name}(&{block}, {args})" if name == "posix_memalign" else f"!({block} = {name}({args}))")
    c.look(f"(uintptr_t){block} % {alignment}")
    c.do(f"free({block});")


@makes("memmem memccpy")
def _bytes(c: Case, name: str) -> None:
    text, target = c.variable("const char *", c.text("ab\0aab:")), c.buffer(8)
    if name == "memmem":
        c.place(
            f"memmem({text}, {c.size(8)}, {c.text(c.rng.choice(['aab', 'b:', 'ba']))}, {c.size(2)})", text
        )
    else:
        c.place(f"memccpy({target}, {text}, {c.number(c.rng.choice([0, 58, 98, 99]))}, {c.size(8)})", target)
        c.show(target, 8)


@makes("basename __xpg_basename dirname")
def _paths(c: Case, name: str) -> None:
    for _ in range(3):
        path = c.buffer(7, "".join(c.rng.choices("//a", k=c.rng.randint(0, 6))))
        result = c.variable("const char *", f"{name}({path})")
        c.look(f"strlen({result})")
        c.look(f"*{result}")
        c.look(f"strlen({path})")


@makes("qsort_r")
def _sorting(c: Case, name: str) -> None:
    items, sign = (
        c.buffer(7, "".join(c.rng.choices("abcdefghijkl", k=6))),
        c.variable("int", c.rng.choice(["1", "-1"])),
    )
    c.do(f"qsort_r({items}, {c.rng.randint(0, 6)}, 1, ascending_by, &{sign});")
    c.show(items, 7)


@makes("strerror_r")
def _messages(c: Case, name: str) -> None:
    target = c.buffer(12)
    text = c.variable(
        "char *", f"strerror_r({c.rng.choice([2, 22, 4000])}, {target}, {c.rng.randint(1, 12)})"
    )
    c.look(f"{text} == {target}")
    c.look(f"strlen({text})")


@makes("setlocale localeconv")
def _locale(c: Case, name: str) -> None:
    c.look(f"*setlocale(LC_ALL, {c.rng.choice(['0', quoted('C')])})")
    for member in ("decimal_point[0]", "thousands_sep[0]", "negative_sign[0]", "frac_digits"):
        c.look(f"localeconv()->{member}", "free" if member == "frac_digits" else "exact")


# Jumps and options


@makes("setjmp longjmp sigsetjmp siglongjmp")
def _jumps(c: Case, name: str) -> None:
    kind, mask = ("sig", ", 1") if name.startswith("sig") else ("", "")
    buffer, count = c.variable(f"{kind}jmp_buf", "{0}"), c.variable("volatile int", "0")
    value = c.variable("const int", str(c.rng.choice([0, 1, 7, -1])))
    result = c.variable("int", f"{kind}setjmp({buffer}{mask})")
    c.do(f"if (++{count} < 3) {kind}longjmp({buffer}, {value});")
    c.look(result)
    c.look(count)


@makes("getopt getopt_long")
def _options(c: Case, name: str) -> None:
    rng, words = c.rng, ["self", *c.rng.choices(_WORDS.split(), k=c.rng.randint(0, 4))]
    vector = c.variable("char *", f"{{{', '.join(map(quoted, words))}, 0}}", "[]")
    flag, index = c.variable("static int", "0"), c.variable("int", "-1")
    entries = (
        f'{{"all", 0, 0, 97}}, {{"also", 1, &{flag}, 5}}, {{"big", 1, 0, 98}}, {{"cut", 2, 0, 300}}, {{0}}'
    )
    table = c.variable(rng.choice(["static ", ""]) + "struct option", f"{{{entries}}}", "[]")
    letters = quoted(rng.choice(["", "", "", ":", "+", "-"]) + "ab:c::")
    c.do("opterr = 0;")
    for _ in range(len(words)):
        c.look(f"{name}({len(words)}, {vector}, {letters}{f', {table}, &{index}' * (name != 'getopt')})")
        for value in ("optind", "optarg ? *optarg : -1", "optopt", flag, index):
            c.look(value)
    c.look(f"{vector}[{len(words) - 1}][1]")


# Dates


@makes("gmtime gmtime_r localtime localtime_r ctime ctime_r strftime mktime difftime")
def _dates(c: Case, name: str) -> None:
    now, date = c.variable("time_t", str(c.rng.randrange(2**31))), c.variable("struct tm", "{0}")
    c.do(f"{date} = *{name if 'time_r' not in name and name[0] in 'gl' else 'gmtime'}(&{now});")
    text = c.buffer(26)
    if name in ("gmtime_r", "localtime_r"):
        c.look(f"{name}(&{now}, &{date}) == &{date}")
    elif name.startswith("ctime"):
        spelled = c.variable("char *", f"{name}(&{now}{f', {text}' * (name != 'ctime')})")
        c.show(spelled, 26)
    elif name == "strftime":
        format = quoted(c.rng.choice(["%F %T", "%a %b %e", "%Y%m%d%%", "", "%j %I%p"]))
        length = c.variable("size_t", f"strftime({text}, {c.rng.choice([4, 20, 26])}, {format}, &{date})")
        c.look(length)
        c.look(f"{length} ? {text}[{length} - 1] + {text}[{length}] : 0")
    elif name == "difftime":
        c.look(f"difftime({now}, 5)")
    for member in _DATE:
        c.look(f"{date}.tm_{member}")
    if name == "mktime":
        c.look(f"mktime(&{date})")


@makes("nanosleep")
def _pause(c: Case, name: str) -> None:
    c.look(f"nanosleep(&{c.variable('struct timespec', '{0, 1}')}, 0)")


# Locks

_LOCKS = {
    "mutex": "init lock unlock trylock unlock destroy",
    "mutexattr": "init settype destroy",
    "rwlock": "init rdlock tryrdlock unlock unlock wrlock unlock trywrlock unlock destroy",
    "spin": "init lock unlock destroy",
    "cond": "init signal broadcast destroy",
}


@makes(" ".join(f"pthread_{kind}_{step}" for kind, steps in _LOCKS.items() for step in steps.split()))
def _locks(c: Case, name: str) -> None:
    kind = name.split("_")[1]
    lock = c.variable(f"pthread_{kind.replace('spin', 'spinlock')}_t", "{0}")
    for step in _LOCKS[kind].split():
        has_more = step == "settype" or (step == "init" and kind != "mutexattr")
        c.look(f"pthread_{kind}_{step}(&{lock}{', 0' * has_more})")


# The system


@makes("stat lstat fstat")
def _status(c: Case, name: str) -> None:
    c.reads, status = True, c.variable("struct stat", "{0}")
    first = c.variable("int", 'open("a", O_RDONLY)') if name == "fstat" else quoted(c.rng.choice("aab"))
    for value in (f"{name}({first}, &{status})", f"{status}.st_size", f"S_ISREG({status}.st_mode)"):
        c.look(value)
    c.do(f"close({first});" * (name == "fstat"))


_CALLS = {
    "mkdir": '"d", 0700',
    "rmdir": '"d"',
    "chdir": '"."',
    "chmod": '"input", 0600',
    "setenv": '"A", "b", 1',
    "unsetenv": '"A"',
    "system": '"exit 3"',
    "readlink": '"input", {text}, 8',
    "pread": "0, {text}, 8, 0",
    "pwrite": "99, {text}, 8, 0",
    "getrandom": "{text}, 4, 0",
    "getrusage": "RUSAGE_SELF, &(struct rusage){{0}}",
    "getrlimit": "RLIMIT_CORE, &(struct rlimit){{0}}",
    "setrlimit": "RLIMIT_CORE, &(struct rlimit){{0}}",
    "waitpid": "-1, &(int){{0}}, WNOHANG",
    "writev": "1, &(struct iovec){{{text}, 2}}, 1",
    "epoll_ctl": "99, EPOLL_CTL_ADD, 0, &(struct epoll_event){{0}}",
    "epoll_wait": "99, &(struct epoll_event){{0}}, 1, 0",
    "sched_yield": "",
    "getpagesize": "",
    "__fdelt_chk": "700",
    "rand_r": "&(unsigned){{7}}",
    "mkstemp": "{text}",
    "inet_addr": '"1.2.3.4"',
    "inet_pton": 'AF_INET, "1.2.3.4", {text}',
}


@makes(" ".join(_CALLS))
def _services(c: Case, name: str) -> None:
    text = c.buffer(9, "aXXXXXX")
    c.look(f"{name}({_CALLS[name].format(text=text)})")
    c.show(text, 9)


@makes("getuid geteuid getgid getegid sysconf malloc_usable_size drand48")
def _surroundings(c: Case, name: str) -> None:
    block = c.variable("char *", f"malloc({c.size(40)})")
    args = {"sysconf": c.rng.choice(["_SC_PAGESIZE", "_SC_OPEN_MAX"]), "malloc_usable_size": block}
    c.look(f"{name}({args.get(name, '')})", "free")
    c.do(f"free({block});")


@makes("sigemptyset sigfillset sigaddset sigdelset sigprocmask pthread_sigmask sigaction")
def _signals(c: Case, name: str) -> None:
    action = c.variable("struct sigaction", "{.sa_handler = SIG_IGN}")
    mask = f"&{action}.sa_mask"
    for call in (
        f"sigfillset({mask})",
        f"sigdelset({mask}, 2)",
        f"sigemptyset({mask})",
        f"sigaddset({mask}, 2)",
    ):
        c.look(call)
    c.look(f"sigaction(SIGUSR1, &{action}, 0)")
    c.look(f"{name if 'mask' in name else 'sigprocmask'}(SIG_BLOCK, {mask}, {c.rng.choice(['0', mask])})")


@makes("pthread_once")
def _once(c: Case, name: str) -> None:
    control = c.variable("pthread_once_t", "PTHREAD_ONCE_INIT")
    for _ in range(2):
        c.look(f"pthread_once(&{control}, nothing)")
        c.look(control)


@makes("pthread_self pthread_equal flockfile funlockfile")
def _one_thread(c: Case, name: str) -> None:
    thread = c.variable("pthread_t", "pthread_self()")
    c.do("flockfile(stdout);")
    c.look(f"pthread_equal({thread}, pthread_self())")
    c.look(f"pthread_equal({thread}, {thread} + 64)")
    c.do("funlockfile(stdout);")


@makes("socket listen")
def _new_socket(c: Case, name: str) -> None:
    """It is never bound or connected."""
    c.replays = True
    c.look(f"socket(AF_INET, SOCK_STREAM, {c.rng.choice([0, 6])})")
    c.look("listen(99, 1)")


@makes("getcwd realpath inet_ntop")
def _texts(c: Case, name: str) -> None:
    target = c.variable("char", '""', "[4096]")
    args = {"getcwd": f"{target}, {c.rng.choice([2, 4096])}", "realpath": f'".", {target}'}
    text = c.variable(
        "const char *", f"{name}({args.get(name, f'AF_INET, {quoted(chr(200) * 4)}, {target}, 16')})"
    )
    c.look(f"{text} ? strlen({text}) : -1")


@makes("popen pclose opendir readdir closedir signal")
def _handles(c: Case, name: str) -> None:
    if name == "signal":
        c.look("signal(SIGUSR1, SIG_IGN) == SIG_DFL")
        return
    is_folder = "dir" in name
    handle = c.variable("void *", 'opendir(".")' if is_folder else 'popen("echo a", "r")')
    c.look(f"!{handle}")
    c.do(f"if (!{handle}) return;")
    entry = c.variable("struct dirent *", f"readdir({handle})" if is_folder else "0")
    c.look(f"{entry} ? strlen({entry}->d_name) : -1" if is_folder else f"fgetc({handle})")
    c.look(f"{'closedir' if is_folder else 'pclose'}({handle})")


@makes("pipe socketpair send sendto recv recvfrom poll select bind connect accept")
@makes("setsockopt getsockopt getsockname getpeername")
def _sockets(c: Case, name: str) -> None:
    """They are a local pair with no address."""
    ends, text, size = c.variable("int", "{0}", "[2]"), c.buffer(8), c.variable("socklen_t", "8")
    c.look(f"pipe({ends})" if name == "pipe" else f"socketpair(AF_UNIX, SOCK_STREAM, 0, {ends})")
    c.look(f'send({ends}[1], "abc", 3, 0)')
    address = "&" + c.variable("struct sockaddr", "{0}")
    args = {
        "sendto": f"{text}, 2, 0, 0, 0",
        "recv": f"{text}, {c.rng.randint(1, 8)}, 0",
        "recvfrom": f"{text}, 8, 0, 0, 0",
        "setsockopt": f"SOL_SOCKET, SO_KEEPALIVE, &{size}, 4",
        "getsockopt": f"SOL_SOCKET, SO_TYPE, {text}, &{size}",
        **dict.fromkeys(["bind", "connect"], f"{address}, 0"),
        **dict.fromkeys(["accept", "getsockname", "getpeername"], f"{address}, &{size}"),
    }
    if name == "poll":
        watched = c.variable("struct pollfd", f"{{{ends}[0], POLLIN}}")
        c.look(f"poll(&{watched}, 1, 0)")
        c.look(f"{watched}.revents")
    elif name == "select":
        ready = c.variable("fd_set", "{0}")
        c.do(f"*(long *)&{ready} = 1L << ({ends}[0] & 15);")
        c.look(f"select(16, &{ready}, 0, 0, &{c.variable('struct timeval', '{0}')})")
    elif name in args:
        c.look(f"{name}({ends}[0], {args[name]})")
    c.look(size)
    c.show(text, 3)
