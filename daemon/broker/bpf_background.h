/* Has the kernel verify some programs of a BPF object in threads of their own.
 *
 * The verifier's time is most of a watch's start-up, and libbpf loads one program after another.
 * Opening the object a second time would not help, since each has to read the kernel's BTF. */
#pragma once

#include <bpf/libbpf.h>

/* Call before opening an object. From then on, bpf_object__load only starts to load each raw
 * tracepoint program in the section "background". */
void bpf_background_enable(void);

/* Waits for such a program, and returns a descriptor that the caller owns, or -1 with errno set.
 * For any other program it returns a copy of libbpf's descriptor. The thread that loaded the object
 * has to call this for every program before it closes the object, also if the load failed. */
int bpf_background_finish(const struct bpf_program *program);
