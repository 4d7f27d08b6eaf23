/* landlocked COMMAND...: runs it in a Landlock domain, from which no process outside can be traced.
 * Exits 77 if the kernel has no Landlock. */
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const struct landlock_ruleset_attr rules = {.handled_access_fs = LANDLOCK_ACCESS_FS_MAKE_BLOCK};
    const long ruleset = syscall(SYS_landlock_create_ruleset, &rules, sizeof rules, 0);

    if (argc < 2 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        syscall(SYS_landlock_restrict_self, ruleset, 0))
        return 77;
    execvp(argv[1], argv + 1);
    return 1;
}
