/* Reads a perf map, which has lines of "START SIZE NAME" with the numbers in hexadecimal. */
#include "debuginfo/address_space/perf_map.h"

#include <string.h>

#include "debuginfo/elf/files.h"
#include "debuginfo/elf/ranges.h"

enum { MAX_LINE = 4096, MAX_NAMES = 1 << 22 };

struct perf_map {
    int root;
    char *path;
    FILE *file;
    UT_array *ranges; /* whose values are indexes of names */
    UT_array *names;
};

struct perf_map *perf_map_new(int proc_dir, int root)
{
    struct perf_map *map = NEW(struct perf_map);
    pid_t ids[PID_LEVELS];
    const size_t levels = proc_namespace_ids(proc_dir, "status", "NStgid", ids);

    map->root = root;
    /* The process names the file by the pid that it has in its own namespace. */
    map->path = xasprintf("/tmp/perf-%d.map", levels ? ids[levels - 1] : 0);
    map->ranges = ARRAY_NEW(struct range);
    map->names = ARRAY_NEW(char *);
    return map;
}

void perf_map_free(struct perf_map *map)
{
    if (!map)
        return;
    ARRAY_FOREACH (char *, name, map->names)
        free(*name);
    array_free(map->names);
    array_free(map->ranges);
    cleanup_fclose(&map->file);
    free(map->path);
    free(map);
}

static void add_line(struct perf_map *map, char *line)
{
    const uint64_t start = strtoull(line, &line, 16), size = strtoull(line, &line, 16);

    if (*line != ' ')
        return;
    char *name = xstrndup(line + 1, strcspn(line + 1, "\r\n"));
    ranges_add(map->ranges, start, start + size, utarray_len(map->names));
    array_push(map->names, &name);
}

static void read_new_lines(struct perf_map *map)
{
    const size_t known = utarray_len(map->names);
    char line[MAX_LINE];

    clearerr(map->file);
    while (utarray_len(map->names) < MAX_NAMES && fgets(line, sizeof(line), map->file)) {
        if (feof(map->file)) { /* the rest of the line has yet to be written */
            fseek(map->file, -(long)strlen(line), SEEK_CUR);
            break;
        }
        add_line(map, line);
    }
    if (utarray_len(map->names) > known)
        ranges_sort(map->ranges);
}

bool perf_map_find(struct perf_map *map, uint64_t address, struct symbol *symbol)
{
    if (!map->file) {
        const int fd = file_open(map->root, map->path);

        if (fd < 0 || !(map->file = fdopen(fd, "r")))
            return false;
    }
    read_new_lines(map);
    /* Where code has been replaced, the later line counts. */
    const struct range *latest = ranges_find(map->ranges, address);
    if (!latest)
        return false;
    for (const struct range *range = latest; range != utarray_front(map->ranges);) {
        if ((--range)->max_end <= address)
            break;
        if (range->end > address && range->value > latest->value)
            latest = range;
    }
    *symbol = (struct symbol){.name = ARRAY_DATA(char *, map->names)[latest->value],
                              .address = latest->start,
                              .size = latest->end - latest->start,
                              .is_function = true};
    return true;
}
