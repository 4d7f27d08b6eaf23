/* Seeded properties of what the daemon reads from clients, and of covering bytes with slots. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/socket.h>

#include "arch/slots.h"
#include "arch/x86/x86.h"
#include "proto/condition.h"
#include "proto/varlink.h"

enum { ROUNDS = 20000 };

static unsigned below(unsigned limit)
{
    return lrand48() % limit;
}

static int seed(UNUSED void **state)
{
    srand48(1);
    return 0;
}

static void slots_cover_exactly_with_aligned_pieces(UNUSED void **state)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct slot_range ranges[SLOTS_MAX];
        const uint64_t start = below(1 << 20), size = 1 + below(64);
        const uint64_t count = slots_cover(&arch_x86_64, start, size, ranges);
        uint64_t next = start;

        assert_in_range(count, (size + 7) / 8, size / 8 + 6);
        for (const struct slot_range *range = ranges; range < ranges + count; range++) {
            assert_int_equal(range->address, next);
            assert_int_equal(__builtin_popcountll(range->size), 1);
            assert_true(range->size <= 8 && range->address % range->size == 0);
            next += range->size;
        }
        assert_int_equal(next, start + size);
    }
}

static size_t read_nothing(UNUSED const struct memory *memory, UNUSED uint64_t address,
                           UNUSED void *buffer, UNUSED size_t size)
{
    return 0;
}

static void a_checked_condition_survives_json_and_ends(UNUSED void **state)
{
    static struct hit_event hit = {.registers.known = UINT32_MAX};
    const struct memory memory = {.read = read_nothing};
    unsigned results[CONDITION_FAILED + 1] = {0};

    for (int round = 0; round < 10 * ROUNDS; round++) {
        struct condition condition = {.length = 1 + below(6)}, copy = {0};

        for (size_t i = 0; i < condition.length; i++)
            condition.code[i] = (struct condition_insn){
                below(2) ? below(OP_PICK) : below(OP_COUNT + 1), below(10), below(9)};
        AUTO(error_free) struct error *refusal = condition_check(&condition, 8);
        if (refusal)
            continue;
        AUTO(json_decref) json_t *json = condition_to_json(&condition);
        assert_null(condition_from_json(json, &copy));
        assert_memory_equal(&copy, &condition, sizeof copy);
        results[condition_run(&condition, &hit, &memory)]++;
    }
    for (size_t i = 0; i < COUNT_OF(results); i++)
        assert_true(results[i] > 0);
}

static void messages_are_the_same_however_the_stream_is_cut(UNUSED void **state)
{
    struct varlink_reader reader;
    int ends[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    varlink_reader_init(&reader);
    for (int round = 0; round < ROUNDS / 10; round++) {
        char name[32] = "";
        size_t size;

        for (size_t i = below(sizeof name); i-- > 0;)
            name[i] = (char)(1 + below(255));
        AUTO(json_decref) json_t *sent = json_pack("{so}", "name", json_text(name)), *got = NULL;
        AUTO_FREE char *bytes = varlink_encode(sent, &size);
        for (size_t at = 0, piece; at < size; at += piece) {
            assert_null(got);
            piece = 1 + below(size - at);
            assert_int_equal(write(ends[0], bytes + at, piece), piece);
            assert_int_equal(varlink_receive(&reader, ends[1]), piece);
            assert_null(varlink_next(&reader, &got));
        }
        assert_true(json_equal(sent, got));
    }
    varlink_reader_done(&reader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slots_cover_exactly_with_aligned_pieces),
        cmocka_unit_test(a_checked_condition_survives_json_and_ends),
        cmocka_unit_test(messages_are_the_same_however_the_stream_is_cut),
    };

    return cmocka_run_group_tests(tests, seed, NULL);
}
