/* Handles the vFile packets, which give gdb access to files on this machine. See "Host I/O Packets"
 * in the GDB manual. */
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "client/gdb/dispatch.h"

enum { REMOTE_ENAMETOOLONG = 91, REMOTE_ENOSYS = 88, REMOTE_EUNKNOWN = 9999 };
enum { REMOTE_APPEND = 8, REMOTE_CREAT = 0x200, REMOTE_TRUNC = 0x400, REMOTE_EXCL = 0x800 };

/* Converts errno to one of the GDB manual's "Errno Values". Most have the same numbers as in
 * Linux. */
static int remote_errno(void)
{
    static const int same[] = {EPERM,  ENOENT, EINTR,  EBADF,   EACCES, EFAULT,
                               EBUSY,  EEXIST, ENODEV, ENOTDIR, EISDIR, EINVAL,
                               ENFILE, EMFILE, EFBIG,  ENOSPC,  ESPIPE, EROFS};

    for (size_t i = 0; i < COUNT_OF(same); i++)
        if (errno == same[i])
            return errno;
    return errno == ENAMETOOLONG ? REMOTE_ENAMETOOLONG
           : errno == ENOSYS     ? REMOTE_ENOSYS
                                 : REMOTE_EUNKNOWN;
}

/* `result` is what a system call returned; if it is negative, errno is sent too. */
static struct error *reply_result(struct request *request, ssize_t result)
{
    if (result < 0)
        utstring_printf(&request->reply, "F-1,%x", remote_errno());
    else
        utstring_printf(&request->reply, "F%zx", result);
    return NULL;
}

static struct error *reply_bytes(struct request *request, const void *bytes, ssize_t size)
{
    TRY(reply_result(request, size));
    if (size >= 0) {
        text_append(&request->reply, ";");
        put_binary(&request->reply, bytes, size);
    }
    return NULL;
}

static int open_path(const struct server *server, const char *path, int flags, mode_t mode)
{
    const struct open_how how = {
        .flags = flags | O_CLOEXEC, .mode = flags & O_CREAT ? mode : 0, .resolve = RESOLVE_IN_ROOT};

    /* gdb uses our pid for the process, so /proc must be ours and not the container's. */
    if (server->file_root < 0 || !strncmp(path, "/proc/", strlen("/proc/")))
        return open(path, flags | O_CLOEXEC, mode);
    return (int)syscall(SYS_openat2, server->file_root, path, &how, sizeof how);
}

/* Returns NULL unless the debugger has opened this descriptor, so it cannot use the server's
 * own. */
static int *parse_file(struct request *request)
{
    const int wanted = parse_int(&request->in);

    ARRAY_FOREACH (int, fd, request->server->files)
        if (*fd == wanted)
            return fd;
    return NULL;
}

static int parse_descriptor(struct request *request)
{
    const int *fd = parse_file(request);

    return fd ? *fd : -1;
}

static struct error *choose_root(struct request *request)
{
    struct server *server = request->server;
    const struct inferior *inferior = server_find(server, parse_int(&request->in));
    struct statx ours, theirs;

    TRY(parse_end(&request->in));
    cleanup_close(&(int){TAKE_FD(server->file_root)});
    AUTO_CLOSE int root = inferior && inferior->process
                              ? openat(inferior->process->dir, "root", O_PATH | O_CLOEXEC)
                              : -1;
    if (root >= 0 && !statx(root, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &theirs) &&
        !statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &ours) &&
        (ours.stx_mnt_id != theirs.stx_mnt_id || ours.stx_ino != theirs.stx_ino))
        server->file_root = TAKE_FD(root);
    return reply_result(request, 0);
}

static struct error *open_file(struct request *request)
{
    AUTO_FREE char *path = parse_string(&request->in);
    uint64_t flags, mode;

    parse_expect(&request->in, ",");
    parse_range(&request->in, &flags, &mode);
    TRY(parse_end(&request->in));
    const int fd = open_path(
        request->server, path,
        (int)(flags & O_ACCMODE) | O_NONBLOCK | O_NOCTTY | (flags & REMOTE_APPEND ? O_APPEND : 0) |
            (flags & REMOTE_CREAT ? O_CREAT : 0) | (flags & REMOTE_TRUNC ? O_TRUNC : 0) |
            (flags & REMOTE_EXCL ? O_EXCL : 0),
        mode & ACCESSPERMS);
    if (fd >= 0)
        array_push(request->server->files, &fd);
    return reply_result(request, fd);
}

static struct error *close_file(struct request *request)
{
    UT_array *files = request->server->files;
    const int *place = parse_file(request), fd = place ? *place : -1;

    TRY(parse_end(&request->in));
    if (place)
        array_erase(files, place - ARRAY_DATA(int, files));
    return reply_result(request, close(fd));
}

static struct error *read_file(struct request *request)
{
    const int fd = parse_descriptor(request);
    uint64_t size, offset;

    parse_expect(&request->in, ",");
    parse_range(&request->in, &size, &offset);
    TRY(parse_end(&request->in));
    size = MIN(size, PACKET_MAX / 2 - 16);
    AUTO_FREE uint8_t *bytes = xreallocarray(NULL, size + 1, 1);
    return reply_bytes(request, bytes, pread(fd, bytes, size, (off_t)offset));
}

static struct error *write_file(struct request *request)
{
    const int fd = parse_descriptor(request);
    AUTO_TEXT(bytes);

    parse_expect(&request->in, ",");
    const uint64_t offset = parse_number(&request->in);
    parse_expect(&request->in, ",");
    parse_binary(&request->in, &bytes);
    TRY(parse_end(&request->in));
    return reply_result(request,
                        pwrite(fd, utstring_body(&bytes), utstring_len(&bytes), (off_t)offset));
}

static struct error *reply_status(struct request *request, int fd)
{
    struct stat status;
    uint8_t bytes[64], *at = bytes;

    TRY(parse_end(&request->in));
    if (fstat(fd, &status))
        return reply_result(request, -1);
    const uint64_t fields[][2] = {
        {4, status.st_dev},     {4, status.st_ino},    {4, status.st_mode},  {4, status.st_nlink},
        {4, status.st_uid},     {4, status.st_gid},    {4, status.st_rdev},  {8, status.st_size},
        {8, status.st_blksize}, {8, status.st_blocks}, {4, status.st_atime}, {4, status.st_mtime},
        {4, status.st_ctime},
    };
    for (size_t i = 0; i < COUNT_OF(fields); at += fields[i++][0])
        bytes_store(at, fields[i][0], true, fields[i][1]);
    return reply_bytes(request, bytes, sizeof bytes);
}

static struct error *stat_descriptor(struct request *request)
{
    return reply_status(request, parse_descriptor(request));
}

static struct error *reply_path_status(struct request *request, int flags)
{
    AUTO_FREE char *path = parse_string(&request->in);
    AUTO_CLOSE int fd = open_path(request->server, path, O_PATH | flags, 0);

    return fd < 0 ? reply_result(request, -1) : reply_status(request, fd);
}

static struct error *stat_path(struct request *request)
{
    return reply_path_status(request, 0);
}

static struct error *stat_link(struct request *request)
{
    return reply_path_status(request, O_NOFOLLOW);
}

static struct error *read_link(struct request *request)
{
    AUTO_FREE char *path = parse_string(&request->in);
    char target[PATH_MAX];

    TRY(parse_end(&request->in));
    AUTO_CLOSE int fd = open_path(request->server, path, O_PATH | O_NOFOLLOW, 0);
    const ssize_t size = fd < 0 ? -1 : readlinkat(fd, "", target, sizeof target);
    if (fd >= 0 && size < 0 && errno == ENOENT)
        errno = EINVAL; /* the file exists, but is not a symbolic link */
    return reply_bytes(request, target, size);
}

static struct error *unlink_file(struct request *request)
{
    AUTO_FREE char *path = parse_string(&request->in);
    const char *name = basename(path);
    AUTO_FREE char *directory = xasprintf("%.*s.", (int)(name - path), path);

    TRY(parse_end(&request->in));
    AUTO_CLOSE int fd = open_path(request->server, directory, O_PATH, 0);
    return reply_result(request, fd < 0 ? -1 : unlinkat(fd, name, 0));
}

const struct handler file_handlers[] = {
    {"vFile:setfs:", choose_root},
    {"vFile:open:", open_file},
    {"vFile:close:", close_file},
    {"vFile:pread:", read_file},
    {"vFile:pwrite:", write_file},
    {"vFile:fstat:", stat_descriptor},
    {"vFile:stat:", stat_path},
    {"vFile:readlink:", read_link},
    {"vFile:unlink:", unlink_file},
    {"vFile:lstat:", stat_link},
    {0},
};
