/* Handles the readMemory, writeMemory and disassemble requests. */
#include <resolv.h>

#include "base/text.h"
#include "client/dap/requests.h"
#include "client/dap/sources.h"
#include "client/lib/target/disassemble.h"

static struct error *take_address(const struct request *request, uint64_t *address)
{
    const char *reference;
    json_int_t offset = 0;

    TRY(json_take(request->arguments, "{sss?I}", "memoryReference", &reference, "offset", &offset));
    TRY(json_parse_word(reference, address));
    *address += offset;
    return adapter_need_process(request->adapter);
}

/* Counts the unreadable bytes from `start`. The editor skips that many, and asks again. */
static uint64_t count_unreadable(const struct process *process, uint64_t start, uint64_t most)
{
    const uint64_t page = getpagesize();
    uint64_t count = page - start % page;

    while (count < most && !memory_read(&process->memory, start + count, &(uint8_t){0}, 1))
        count += page;
    return MIN(count, most);
}

struct error *on_read_memory(struct request *request)
{
    const struct process *process = request->adapter->process;
    uint64_t address;
    json_int_t count;
    size_t got = 0;

    TRY(take_address(request, &address));
    TRY(json_take(request->arguments, "{sI}", "count", &count));
    if (count < 0 || count > MEMORY_MAX)
        return error_new(ERROR_INVALID, "one request reads up to %d MiB", MEMORY_MAX >> 20);
    AUTO_FREE uint8_t *bytes = xcalloc(count + 1, 1);
    TRY(rpc_read_memory(process->session->rpc, process->handle, address, bytes, count, &got));
    const size_t capacity = 2 * got + 8;
    AUTO_FREE char *text = xcalloc(capacity, 1);
    b64_ntop(bytes, got, text, capacity);
    request->body =
        json_pack("{sosssI}", "address", json_word(address), "data", text, "unreadableBytes",
                  (json_int_t)count_unreadable(process, address + got, count - got));
    return NULL;
}

struct error *on_write_memory(struct request *request)
{
    const struct process *process = request->adapter->process;
    const char *text;
    uint64_t address;
    int allows_part = false;
    size_t mapped = 0;

    TRY(take_address(request, &address));
    TRY(json_take(request->arguments, "{sss?b}", "data", &text, "allowPartial", &allows_part));
    const size_t capacity = MIN(strlen(text), MEMORY_MAX) + 1;
    AUTO_FREE uint8_t *bytes = xcalloc(capacity, 2);
    const int size = b64_pton(text, bytes, capacity);
    if (size < 0 || size > MEMORY_MAX)
        return error_new(ERROR_INVALID, "data must be base64, of at most %d MiB", MEMORY_MAX >> 20);
    TRY(rpc_read_memory(process->session->rpc, process->handle, address, bytes + capacity, size,
                        &mapped));
    if (mapped < (size_t)size && !allows_part)
        return error_new(ERROR_UNAVAILABLE, "nothing is mapped at %#jx, so nothing was written",
                         (uintmax_t)(address + mapped));
    TRY(rpc_write_memory(process->session->rpc, process->handle, address, bytes, mapped));
    request->body = json_pack("{sI}", "bytesWritten", (json_int_t)mapped);
    return NULL;
}

static json_t *describe_instruction(const struct adapter *adapter,
                                    const struct listed_instruction *listed)
{
    json_t *described = json_pack("{soso}", "address", json_word(listed->address), "instruction",
                                  json_text(listed->text));
    const struct source_frame *frames;
    AUTO_TEXT(bytes);

    if (!listed->is_valid) {
        json_object_set_new(described, "presentationHint", json_string("invalid"));
        return described;
    }
    for (size_t i = 0; i < listed->length; i++)
        utstring_printf(&bytes, "%s%02x", i ? " " : "", listed->bytes[i]);
    json_object_set_new(described, "instructionBytes", json_string(utstring_body(&bytes)));
    const size_t count = lines_at(adapter->process->space, listed->address, &frames);
    if (frames[count - 1].function)
        json_object_set_new(described, "symbol", json_text(frames[count - 1].function));
    sources_add_place(adapter, described, "location", frames->file, frames->line);
    return described;
}

struct error *on_disassemble(struct request *request)
{
    AUTO(array_free) UT_array *listing = ARRAY_NEW(struct listed_instruction);
    json_int_t skip = 0, count;
    uint64_t address;

    TRY(take_address(request, &address));
    TRY(json_take(request->arguments, "{s?IsI}", "instructionOffset", &skip, "instructionCount",
                  &count));
    if (count < 0 || count > LIST_MAX || skip < -LIST_MAX || skip > LIST_MAX)
        return error_new(ERROR_INVALID,
                         "instructionCount and instructionOffset are each limited to %d", LIST_MAX);
    disassemble(request->adapter->process, address, skip, count, listing);
    json_t *list = json_array();
    ARRAY_FOREACH (const struct listed_instruction, listed, listing)
        json_array_append_new(list, describe_instruction(request->adapter, listed));
    request->body = json_pack("{so}", "instructions", list);
    return NULL;
}
