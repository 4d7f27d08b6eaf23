/* Waits beneath x86-64 code that no file holds, which it names as a JIT compiler would. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

static char path[64];

static void wait_here(void)
{
    fflush(stdout);
    getchar();
    unlink(path);
}

int main(void)
{
    /* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
    static const unsigned char bytes[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
    void *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON, -1, 0);

    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    memcpy(code, bytes, sizeof(bytes));
    sprintf(path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    if (!map)
        return 1;
    fprintf(map, "%lx 100 old code\nnonsense\n%lx 8 JS:*hot file.js:3\n%lx 8 half a li", (long)code,
            (long)code, (long)code);
    fclose(map);
    printf("code=%p\n", code);
    ((void (*)(void (*)(void)))code)(wait_here);
    return getchar() + 1;
}
