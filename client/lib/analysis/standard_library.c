/* Recognises the standard libraries of C, C++, Rust and Go by a frame's module, file and name. */
#include "client/lib/analysis/standard_library.h"

#include <fnmatch.h>
#include <string.h>

static const char *const modules[] = {
    "libc.so*",  "libc-2.*",     "libm.so*",   "libpthread.so*", "ld-linux*",   "ld64.so*",
    "ld-musl-*", "libgcc_s.so*", "libc++.so*", "libc++abi.so*",  "libstd-*.so", "libstdc++.so*",
    NULL};

/* The headers of libstdc++, libc++ and glibc, and the places where rustc's builds and Debian's say
 * that Rust's library is. */
static const char *const files[] = {"*/include/c++/*",
                                    "/usr/*include/*-linux-*/c++/*",
                                    "/usr/*include/*bits/*",
                                    "*/libstdc++-v3/*",
                                    "/rustc/*",
                                    "/rust/deps/*",
                                    "*/rustc-[0-9]*/library/*",
                                    "*/rustlib/src/rust/library/*",
                                    NULL};

/* For code with no debug info. C reserves the names that start with two underscores. */
static const char *const functions[] = {"std::*",    "<std::*", "core::*", "<core::*", "alloc::*",
                                        "<alloc::*", "__*",     "_IO_*",   "_int_*",   NULL};

/* The top-level packages of Go's library. */
static const char *const go_packages[] = {
    "archive",  "bufio",    "bytes",   "cmp",     "compress", "container", "context", "crypto",
    "database", "encoding", "errors",  "flag",    "fmt",      "hash",      "html",    "internal",
    "io",       "iter",     "log",     "maps",    "math",     "mime",      "net",     "os",
    "path",     "reflect",  "regexp",  "runtime", "slices",   "sort",      "strconv", "strings",
    "sync",     "syscall",  "testing", "text",    "time",     "unicode",   NULL};

static bool matches_any(const char *const *patterns, const char *text)
{
    for (; text && *patterns; patterns++)
        if (!fnmatch(*patterns, text, 0))
            return true;
    return false;
}

/* A Go function is called PACKAGE.NAME or PACKAGE/PATH.NAME. In "text.org/tool.Run" the first dot
 * belongs to a host name, which the slash after it gives away. */
static bool is_go_library(const struct source_frame *frame)
{
    const char *function = frame->function, *suffix = strrchr(frame->file, '.');

    if (!function || !suffix || (strcmp(suffix, ".go") != 0 && strcmp(suffix, ".s") != 0))
        return false;

    const size_t length = strcspn(function, "./");
    AUTO_FREE char *package = xstrndup(function, length);
    const bool is_host = function[length] == '.' && function[strcspn(function, "/[(")] == '/';
    return !is_host && matches_any(go_packages, package);
}

bool frame_is_standard_library(const struct source_frame *frame)
{
    if (frame->module && matches_any(modules, basename(frame->module)))
        return true;
    if (!frame->file)
        return matches_any(functions, frame->function);
    return matches_any(files, frame->file) || is_go_library(frame);
}
