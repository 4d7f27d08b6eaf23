/* The code that is shared by the back ends whose slots raise SIGTRAP before the instruction. */
#include "daemon/engine/slots/backend.h"

uint64_t slot_may_have_signalled(struct thread *thread, struct slot *slot)
{
    if (thread->stop.kind != STOP_SLOT)
        return 0;

    const uint64_t address = (uintptr_t)thread->info.si_addr;
    return slot->range.size ? address != thread_pc(thread) : address == slot->range.address;
}
