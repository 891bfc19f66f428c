/* There is one thread, so a lock is only memory. A proof lets every operation fail. */

static int _lock(void *object) {
    _scribble(object, _declared_size(0));
    return _unspecified(0, 0, INT_MAX);
}

/* A run goes on where the real program may wait for ever, or be refused, and so has a doubt. */
static int _held(void *object, const char *step) {
    const int result = _lock(object);
    _tell("hold", object, step);
    return result;
}

static int _new_lock(void *object, const void *settings) {
    if (settings)
        _scan_bytes("read", _declared_size(1), settings);
    return _lock(object);
}

int pthread_mutex_init(void *mutex, const void *settings) { return _new_lock(mutex, settings); }
int pthread_mutex_destroy(void *mutex) { return _held(mutex, "end"); }
int pthread_mutex_lock(void *mutex) { return _held(mutex, "take"); }
int pthread_mutex_trylock(void *mutex) { return _held(mutex, "take"); }
int pthread_mutex_unlock(void *mutex) { return _held(mutex, "release"); }
int pthread_mutexattr_init(void *settings) { return _lock(settings); }

int pthread_mutexattr_settype(void *settings, int type) {
    if (!GLIBC || (unsigned)type > 1)
        _tell("doubt", "a lock that reports its misuse");
    return _lock(settings);
}

int pthread_mutexattr_destroy(void *settings) { return _lock(settings); }
int pthread_rwlock_init(void *lock, const void *settings) { return _new_lock(lock, settings); }
int pthread_rwlock_destroy(void *lock) { return _lock(lock); }
int pthread_rwlock_rdlock(void *lock) { return _held(lock, "share"); }
int pthread_rwlock_wrlock(void *lock) { return _held(lock, "take"); }
int pthread_rwlock_tryrdlock(void *lock) { return _held(lock, "share"); }
int pthread_rwlock_trywrlock(void *lock) { return _held(lock, "take"); }
int pthread_rwlock_unlock(void *lock) { return _held(lock, "release"); }
int pthread_spin_init(void *lock, int is_shared) { return _lock(lock); }
int pthread_spin_destroy(void *lock) { return _lock(lock); }
int pthread_spin_lock(void *lock) { return _held(lock, "take"); }
int pthread_spin_unlock(void *lock) { return _held(lock, "release"); }
int pthread_cond_init(void *condition, const void *settings) { return _new_lock(condition, settings); }
int pthread_cond_destroy(void *condition) { return _lock(condition); }
int pthread_cond_signal(void *condition) { return _lock(condition); }
int pthread_cond_broadcast(void *condition) { return _lock(condition); }

int pthread_once(int *control, void (*start)(void)) {
    if (!GLIBC)
        _refuse("`pthread_once` outside glibc");
    if (!(*control & 2)) {
        *control = 1;
        (*start)();
        *control = 2;
    }
    return 0;
}

unsigned long pthread_self(void) { return (unsigned long)_static("__thread"); }
int pthread_equal(unsigned long a, unsigned long b) { return a == b ? _unspecified(1, 1, INT_MAX) : 0; }

int sched_yield(void) { return _checked(_unspecified(0, -1, 0)); }
