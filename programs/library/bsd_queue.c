// The macros of sys/queue.h, whose back links and tails point at a link, not at a cell.
#include <stdlib.h>
#include <sys/queue.h>

struct job { int id; TAILQ_ENTRY(job) link; };
TAILQ_HEAD(jobs, job);
struct note { int id; STAILQ_ENTRY(note) link; };
STAILQ_HEAD(notes, note);

void add_job(struct jobs *jobs, int id) { // expect: safe
    struct job *job = malloc(sizeof *job);
    if (!job) return;
    job->id = id;
    TAILQ_INSERT_TAIL(jobs, job, link);
}

void cancel(struct jobs *jobs, struct job *job) { // expect: safe
    TAILQ_REMOVE(jobs, job, link);
    free(job);
}

void cancel_all(struct jobs *jobs) { // expect: safe
    struct job *job;
    while ((job = TAILQ_FIRST(jobs))) cancel(jobs, job);
}

void add_note(struct notes *notes, struct note *note) { // expect: safe
    STAILQ_INSERT_TAIL(notes, note, link);
}

void forget_note(struct notes *notes) { // expect: unsafe leak
    if (!STAILQ_EMPTY(notes)) STAILQ_REMOVE_HEAD(notes, link);
}
