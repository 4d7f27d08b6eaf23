/* Formats a crash. docs/json.md describes the keys. */
#include "client/ctl/output/crash_view.h"

#include <signal.h>

#include "client/ctl/output/text.h"

void put_crash_headline(struct output *output, const struct crash *crash)
{
    static const char *const verbs[ACCESS_COUNT] = {[ACCESS_WRITE] = "writing ",
                                                    [ACCESS_READ] = "reading ",
                                                    [ACCESS_ANY] = "accessing ",
                                                    [ACCESS_EXECUTE] = "jumping to "};

    put_style(output, STYLE_ALERT);
    put_signal(output, crash->signal);
    put_style(output, STYLE_PLAIN);
    put(output, ", ");
    if (crash->has_address) {
        put(output, verbs[crash->access]);
        put_hex(output, crash->address);
    } else {
        put_printable(output, crash->reason);
    }
}

void put_crash(struct output *output, const struct crash *crash)
{
    put_crash_headline(output, crash);
    put(output, "   thread ");
    put_task(output, crash->tid, crash->thread);
    if (!crash->stack->count) {
        put(output, "   in ");
        put_frame(output, crash->stack->origin);
    }
    put(output, "\n");
    put_crash_body(output, crash);
}

void put_crash_body(struct output *output, const struct crash *crash)
{
    if (crash->has_address)
        put_format(output, INDENT "(%s)\n", crash->reason);
    put_stack(output, crash->stack);
    /* The instruction has nothing to do with a signal that was sent. */
    if (!*crash->insn || crash->code <= SI_USER)
        return;
    put_style(output, STYLE_FAINT);
    put(output, INDENT);
    put(output, crash->insn);
    put(output, crash->used_registers ? "  " : "");
    put_registers(output, crash->arch, &crash->registers, crash->used_registers);
    put_style(output, STYLE_PLAIN);
    put(output, "\n");
}

void line_crash(struct json_lines *lines, const struct crash *crash)
{
    line_open(lines, "crash");
    line_number(lines, "pid", crash->pid);
    line_number(lines, "tid", crash->tid);
    line_text(lines, "thread", *crash->thread ? crash->thread : NULL);
    line_number(lines, "signal", crash->signal);
    line_text(lines, "reason", crash->reason);
    if (crash->has_address)
        line_word(lines, "address", crash->address);
    else
        line_text(lines, "address", NULL);
    line_text(lines, "access", crash->access == ACCESS_ANY ? NULL : access_names[crash->access]);
    line_word(lines, "pc", crash->pc);
    line_text(lines, "insn", *crash->insn ? crash->insn : NULL);
    line_registers(lines, crash->arch, &crash->registers, UINT64_MAX);
    line_stack(lines, crash->stack);
    line_close(lines);
}
