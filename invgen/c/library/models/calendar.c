/* A run lives in UTC. A proof knows the range of each member of a `struct tm`. */

static int _part(const char *name, long long seconds, int low, int high) {
    return _ask("date", low, high, name, seconds);
}

/* Far from now the year overflows. */
static void *_split(long long seconds, void *date, int position, const char *zone) {
    _touch_errno();
    if (seconds < -(1LL << 35) || seconds > 1LL << 37) {
        _tell("doubt", "a date that is thousands of years away");
        if (_unspecified(0, 0, 1))
            return 0;
    }
    _scribble(date, _declared_size(position));
    _set(position, date, "tm_sec", _part("sec", seconds, 0, 60));
    _set(position, date, "tm_min", _part("min", seconds, 0, 59));
    _set(position, date, "tm_hour", _part("hour", seconds, 0, 23));
    _set(position, date, "tm_mday", _part("mday", seconds, 1, 31));
    _set(position, date, "tm_mon", _part("mon", seconds, 0, 11));
    _set(position, date, "tm_wday", _part("wday", seconds, 0, 6));
    _set(position, date, "tm_yday", _part("yday", seconds, 0, 365));
    const int year = _part("year", seconds, INT_MIN, INT_MAX);
    _guarantee((seconds < 0) | (seconds > 1LL << 37) | ((year >= 69) & (year < 5000)));
    _set(position, date, "tm_year", year);
    _tell("text", zone);
    _set(position, date, "tm_zone", _borrowed_string());
    return date;
}

void *gmtime_r(const void *now, void *date) { return _split(_pointee(0, now), date, 1, "GMT"); }
void *localtime_r(const void *now, void *date) { return _split(_pointee(0, now), date, 1, "UTC"); }
void *gmtime(const void *now) { return _split(_pointee(0, now), _static("__tm"), -1, "GMT"); }
void *localtime(const void *now) { return _split(_pointee(0, now), _static("__tm"), -1, "UTC"); }
double difftime(long later, long earlier) { return (double)later - (double)earlier; }

/* The text is that of `asctime`, which has 25 characters while the year has four digits. */
static char *_spelled(long long seconds, char *target) {
    if (seconds < 0 || seconds > 1LL << 37)
        _refuse("the text of a date before 1970 or after 6000");
    _touch_errno();
    _tell("spell_date", seconds);
    _receive(target, 25);
    _fill(target + 25, 0, 1);
    _guarantee(strlen(target) == 25);
    return target;
}

char *ctime_r(const void *now, char *target) { return _spelled(_pointee(0, now), target); }

char *ctime(const void *now) {
    const int day = ((int *)_static("__tm"))[3];
    _tell("within", day, 0, 0, "what `ctime` leaves in the result of `localtime`");
    _scribble(_static("__tm"), _static_size("__tm"));
    return _spelled(_pointee(0, now), _static("__date"));
}

static int _is_usual(const void *date) {
    return _between(_get(3, date, "tm_sec"), 0, 60) && _between(_get(3, date, "tm_min"), 0, 59)
        && _between(_get(3, date, "tm_hour"), 0, 23) && _between(_get(3, date, "tm_mday"), 1, 31)
        && _between(_get(3, date, "tm_mon"), 0, 11) && _between(_get(3, date, "tm_year"), 0, 8099)
        && _between(_get(3, date, "tm_wday"), 0, 6) && _between(_get(3, date, "tm_yday"), 0, 365);
}

/* If the text does not fit, the result is 0 and the target holds anything. */
size_t strftime(char *target, size_t room, const char *format, const void *date) {
    strlen(format);
    _scan_bytes("read", _declared_size(3), date);
    if (_may_have(format, "Z") && _get(3, date, "tm_zone"))
        strlen(_get(3, date, "tm_zone"));
    _touch_errno();
    const size_t length = _ask("format_date", (size_t)0, (size_t)PTRDIFF_MAX, format, date);
    if (_longest_date(format) && _is_usual(date))
        _guarantee(length <= _longest_date(format));
    if (length >= room) {
        if (room)
            _scribble(target, room);
        return 0;
    }
    _receive(target, length);
    _fill(target + length, 0, 1);
    return length;
}

long mktime(void *date) {
    _scan_bytes("read", _declared_size(0), date);
    _tell("doubt", "the result of `mktime`");
    const long seconds = _unspecified(0L, LONG_MIN, LONG_MAX);
    if (seconds != -1 || _unspecified(0, 0, 1))
        _split(seconds, date, 0, "UTC");
    return seconds;
}

int nanosleep(const void *wanted, void *left) {
    _scan_bytes("read", _declared_size(0), wanted);
    const long long seconds = _get(0, wanted, "tv_sec"), rest = _get(0, wanted, "tv_nsec");
    const int result = _checked(_ask("pause", -1, 0, seconds, rest));
    if (result < 0 && left)
        _scribble(left, _declared_size(1));
    return result;
}
