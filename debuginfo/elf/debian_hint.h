/* Names the Debian package to install for a file's debug info. */
#pragma once

/* Searches dpkg's lists under the directory `root`, or under ours if that is -1. Returns NULL if no
 * package owns `path`. The caller frees the name. */
char *debian_debug_package(int root, const char *path);
