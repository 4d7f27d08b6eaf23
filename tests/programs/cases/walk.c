/* Takes the same path wherever it runs: branches, jump tables and indirect calls, with no libc. */
#include "case.h"

static DISTINCT unsigned scramble(unsigned state)
{
    return state * 1103515245 + 12345;
}

static DISTINCT unsigned descend(unsigned state)
{
    return state & 0x30000 ? descend(scramble(state)) ^ 1 : state;
}

static DISTINCT unsigned compare_floats(unsigned state)
{
    return (double)(state >> 16) * 0.37 < 9000.5 ? state + 7 : scramble(state);
}

static unsigned (*volatile const moves[])(unsigned) = {scramble, descend, compare_floats};

static DISTINCT unsigned walk(unsigned state, long rounds)
{
    while (rounds--) {
        switch ((state = scramble(state)) >> 29) {
        case 0:
            state = moves[state % 3](state);
            break;
        case 1:
            state ^= (int)(state << 9) < 0 ? state >> 3 : descend(state);
            break;
        case 2:
            state += state >> 7;
            break;
        case 3:
            for (unsigned i = state & 7; i; i--)
                state = scramble(state);
            break;
        case 4:
            state = compare_floats(state);
            break;
        case 5:
            state = ~state;
            break;
        default:
            state = descend(state);
        }
    }
    return state;
}

int main(int argc, char **argv)
{
    return argc != 2 || !walk(1, atol(argv[1]));
}
