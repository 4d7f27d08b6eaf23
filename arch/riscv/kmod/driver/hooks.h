/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Attaches the module to an unmodified kernel. All of these need the device's lock. */
#ifndef HOOKS_H
#define HOOKS_H

/* The hooks for traps and threads, which stay for as long as anyone has the device open. */
int hooks_get(void);
void hooks_put(void);

/* The hook after system calls. It slows those of every process a little, so it stays only while the
 * data of some process is watched. */
int hooks_get_calls(void);
void hooks_put_calls(void);

#endif
