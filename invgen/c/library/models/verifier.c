/* SV-COMP's and Predator's conventions. */

void __VERIFIER_assume(_Bool holds) { _guarantee(holds); }

void assume_abort_if_not(_Bool holds) {
    if (!holds)
        _halt();
}

void __VERIFIER_assert(_Bool holds) {
    if (!holds)
        _fail("the assertion fails");
}

void assert(_Bool holds) { __VERIFIER_assert(holds); }
void __VERIFIER_plot(...) {}
