/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Attaches threads.c to an unmodified kernel, for as long as anyone has the device open. */
#ifndef HOOKS_H
#define HOOKS_H

int hooks_get(void);
void hooks_put(void);

#endif
