/* Which Debian package has a file's debug info. */
#pragma once

/* From dpkg's lists under `root` (-1 for ours). NULL if no package owns `path`. The caller frees
 * the name. */
char *debian_debug_package(int root, const char *path);
