/* The command `annotate`: lists a file's instructions, with the type and member that each
 * accesses. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "arch/decoder.h"
#include "client/ctl/commands/commands.h"
#include "client/ctl/commands/options.h"
#include "client/ctl/output/coverage.h"
#include "debuginfo/address_space/program_file.h"
#include "debuginfo/address_space/symbols.h"
#include "debuginfo/disassembly/instruction.h"

/* The most bytes of data that may follow a function's code, such as ppc64's traceback table. */
enum { TRAILER_MAX = 64 };

struct job {
    struct common_options common;
    const char *path;
    char **wanted;
    int wanted_count;

    struct program program;
    struct decoder *decoder;
    struct output output;
    struct json_lines *lines; /* NULL for text */
    struct coverage coverage;
    UT_string type, field, last_field;
};

static error_t parse_option(int key, char *argument,
                            struct argp_state *state) // NOLINT: argp's type
{
    struct job *job = state->input;

    if (key == ARGP_KEY_ARG && !job->path)
        job->path = argument;
    else if (key == ARGP_KEY_ARG)
        job->wanted[job->wanted_count++] = options_trim(argument);
    else if (key == ARGP_KEY_SUCCESS && !job->path)
        options_refuse(state, "name the program or library to annotate");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

/* Sets the names of the type and the member. `last_field` stays empty unless the access ends in
 * another member than it starts in. */
static void name_access(struct job *job, const struct typed_access *access)
{
    utstring_clear(&job->type);
    utstring_clear(&job->field);
    utstring_clear(&job->last_field);
    if (!access->type)
        return;
    type_name(access->type, &job->type);
    access_field(access, false, &job->field);
    access_field(access, true, &job->last_field);
    if (!strncmp(utstring_body(&job->field), utstring_body(&job->last_field),
                 MIN(utstring_len(&job->field), utstring_len(&job->last_field))))
        utstring_clear(&job->last_field);
}

static void write_json(struct job *job, const char *function, const struct insn *insn,
                       const char *text, const struct typed_access *access)
{
    struct json_lines *lines = job->lines;

    line_open(lines, "access");
    line_word(lines, "pc", insn->address);
    line_text(lines, "function", function);
    line_text(lines, "insn", text);
    line_text(lines, "type", access->type ? utstring_body(&job->type) : NULL);
    line_text(lines, "field", access->type ? utstring_body(&job->field) : NULL);
    if (access->type) {
        line_number(lines, "offset", access->offset);
        line_number(lines, "size", access->size);
        line_text(lines, "variable", access->variable);
    } else {
        line_text(lines, "offset", NULL);
        line_text(lines, "reason", access_reason_text(access->reason));
    }
    if (utstring_len(&job->last_field))
        line_text(lines, "last_field", utstring_body(&job->last_field));
    if (access->is_linkage)
        line_flag(lines, "got", true);
    line_close(lines);
}

static void put_name(struct job *job, const struct typed_access *access)
{
    struct output *output = &job->output;

    if (!access->type) {
        put_style(output, STYLE_FAINT);
        put_format(output, "(%s)", access_reason_text(access->reason));
        put_style(output, STYLE_PLAIN);
        return;
    }
    put_styled(output, STYLE_FUNCTION, utstring_body(&job->type));
    if (utstring_len(&job->field)) {
        put(output, "  ");
        put_styled(output, STYLE_STRONG, utstring_body(&job->field));
    }
    if (utstring_len(&job->last_field)) {
        put(output, " to ");
        put_styled(output, STYLE_STRONG, utstring_body(&job->last_field));
    }
    if (access->variable || access->is_linkage) {
        put(output, access->is_linkage ? "  (GOT entry" : "  (in");
        put(output, !access->variable ? "" : access->is_linkage ? " of " : " ");
        put_printable(output, access->variable ?: "");
        put(output, ")");
    }
}

/* `access` is NULL for an instruction that does not access memory. */
static void write_text(struct job *job, const struct insn *insn, const char *text,
                       const struct typed_access *access)
{
    struct output *output = &job->output;

    put_format(output, "%10" PRIx64 "  %-*s", insn->address, access ? 44 : 0, text);
    if (access) {
        put(output, "  ");
        put_name(job, access);
    }
    put(output, "\n");
    output_end_record(output);
}

static void annotate_instruction(struct job *job, const char *function, const struct insn *insn)
{
    const struct memory code = address_space_code(job->program.space);
    struct typed_access access;
    char text[INSN_TEXT_MAX];
    struct insn again;

    if (job->lines && !insn->operand_count)
        return;
    instruction_read(job->program.space, job->decoder, &code, insn->address, &again, text);
    if (insn->operand_count) {
        access = typeinfer_access(job->program.space, insn->address, 0);
        job->coverage.counts[access.reason]++;
        name_access(job, &access);
    }
    if (job->lines)
        write_json(job, function, insn, text, &access);
    else
        write_text(job, insn, text, insn->operand_count ? &access : NULL);
}

static void annotate_function(struct job *job, const struct program_function *function)
{
    const struct memory code = address_space_code(job->program.space);
    struct insn insn;

    if (!job->lines && function->name) {
        put_styled(&job->output, STYLE_STRONG, function->name);
        put(&job->output, ":\n");
    }
    for (uint64_t pc = function->start; pc < function->end && !job->output.failure;) {
        if (decoder_read(job->decoder, &code, pc, &insn, NULL)) {
            annotate_instruction(job, function->name, &insn);
            pc += insn.length;
        } else if (function->end - pc <= TRAILER_MAX || !memory_read(&code, pc, &(uint8_t){0}, 1)) {
            break;
        } else {
            pc += address_space_arch(job->program.space)->breakpoint_size;
        }
    }
}

/* An address on the command line selects one instruction. It is added as a function of that
 * size. */
static struct error *find_address(const struct job *job, const char *text, UT_array *functions)
{
    struct address_space *space = job->program.space;
    const struct memory code = address_space_code(space);
    struct symbol symbol;
    struct insn insn;
    uint64_t start;
    char *end;

    errno = 0;
    const uint64_t address = strtoull(text, &end, 16);
    if (*end || errno)
        return error_new(ERROR_INVALID, "%s is not an address in hex", text);
    const bool is_named = symbols_at(space, address, &symbol) && symbol.is_function;
    if (!address_space_instruction_boundary(space, address, &start))
        return error_new(
            ERROR_NOT_FOUND,
            "%s is in no function; addresses are the file's own, as objdump shows them", text);
    if (address != start && !decoder_previous(job->decoder, &code, start, address, &insn))
        return error_new(ERROR_INVALID, "%s is in the middle of an instruction", text);
    array_push(functions,
               &(struct program_function){is_named ? symbol.name : NULL, address, address + 1});
    return NULL;
}

static struct error *annotate(struct job *job, struct module_cache *modules)
{
    AUTO(array_free) UT_array *functions = ARRAY_NEW(struct program_function);

    TRY(program_open(modules, job->path, &job->program));
    job->decoder = decoder_new(address_space_arch(job->program.space));
    if (!job->wanted_count)
        TRY(program_find_functions(&job->program, NULL, functions));
    for (char **wanted = job->wanted; wanted < job->wanted + job->wanted_count; wanted++)
        TRY(isdigit((unsigned char)**wanted)
                ? find_address(job, *wanted, functions)
                : program_find_functions(&job->program, *wanted, functions));

    TRY(output_open(&job->output, job->common.output));
    job->lines = job->common.json ? json_lines_new(&job->output) : NULL;
    ARRAY_FOREACH (const struct program_function, function, functions)
        annotate_function(job, function);
    if (job->lines) {
        line_open_summary(job->lines, 0, &(struct drop_counts){0});
        line_coverage(job->lines, &job->coverage);
        line_close(job->lines);
    } else {
        put_coverage(&job->output, &job->coverage, "accesses");
    }
    output_flush(&job->output);
    return output_error(&job->output);
}

int command_annotate(int argc, char **argv)
{
    static const struct argp parser = {
        NULL, parse_option, "FILE [FUNCTION | ADDRESS]...",
        .doc = "Name the type and member behind each memory access of a program, library or "
               "vmlinux, of any supported architecture."};
    AUTO(module_cache_free) struct module_cache *modules = module_cache_new();
    AUTO_FREE char **wanted = xcalloc(argc, sizeof *wanted);
    struct job job = {.wanted = wanted};

    options_parse(&parser, &job, false, argc, argv, &job.common);
    utstring_init(&job.type);
    utstring_init(&job.field);
    utstring_init(&job.last_field);

    const int status = say_error(annotate(&job, modules));
    utstring_done(&job.type);
    utstring_done(&job.field);
    utstring_done(&job.last_field);
    json_lines_free(job.lines);
    output_close(&job.output);
    decoder_free(job.decoder);
    address_space_free(job.program.space);
    return status;
}
