/* Steps one thread by line or by instruction, while the others run. */
#pragma once

#include "client/lib/target/process.h"

enum step_kind { STEP_INTO, STEP_OVER, STEP_OUT };

struct step_request {
    pid_t tid;
    enum step_kind kind;
    bool by_instruction;
    bool drops_signal; /* discard the signal that the thread has stopped for */
    /* A thread at the first instruction of an inlined call may be shown as still in the caller.
     * This is how many such calls are left out of its stack. */
    unsigned hidden_calls;
    /* Whether code of this source file is worth stopping in. */
    bool (*wants_source)(void *context, const char *file);
    void *context;
};

struct step_progress {
    bool is_done; /* if false, the process has been resumed */
    unsigned hidden_calls;
};

struct stepper;

/* The process must be stopped. `request` is copied, and the caller frees `*stepper`. */
MUST_USE struct error *stepper_new(struct process *process, const struct step_request *request,
                                   struct stepper **stepper);
/* Call it once to start the step, and again at every stop that is no reason to abandon it. */
MUST_USE struct error *stepper_advance(struct stepper *stepper, struct step_progress *progress);
/* Removes the stepper's breakpoints, so call it before the process is freed. Accepts NULL. */
void stepper_free(struct stepper *stepper);
DEFINE_CLEANUP(struct stepper *, stepper_free)
