/* The modules of a process, from its loader's list. */
#include <io.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "os/windows/live.h"

#include <psapi.h>

#define MAX_MODULES 8192
#define MAX_DEVICE_PATH 32768

/* The start of LDR_DATA_TABLE_ENTRY, from the links that the list points to. The public declaration leaves
 * the size unnamed. */
struct loader_entry {
    LIST_ENTRY links;
    LIST_ENTRY other_links;
    uint64_t base;
    uint64_t entry_point;
    uint32_t size;
    UNICODE_STRING path;
};

_Static_assert(offsetof(struct loader_entry, path) == offsetof(LDR_DATA_TABLE_ENTRY, FullDllName) -
                                                          offsetof(LDR_DATA_TABLE_ENTRY, InMemoryOrderLinks),
               "struct loader_entry must agree with the public declaration");

/* EnumProcessModules reads the same list, but fails outright if a DLL is loaded meanwhile, and each name
 * then costs another walk. */
static void read_loader_list(struct process *process, const PEB *peb, struct vector *modules)
{
    uint64_t head = (uint64_t)peb->Ldr + offsetof(PEB_LDR_DATA, InMemoryOrderModuleList);
    uint64_t main_base = (uint64_t)peb->Reserved3[1]; /* ImageBaseAddress */
    uint64_t at;
    if (!process_read(process, head, &at, sizeof(at)))
        return;
    struct loader_entry entry;
    for (size_t count = 0; count < MAX_MODULES && at != head; count++, at = (uint64_t)entry.links.Flink) {
        if (!process_read(process, at, &entry, sizeof(entry)))
            return;
        *(struct process_module *)vector_push(modules) = (struct process_module){
            .path = live_read_string(process, entry.path),
            .header_address = entry.base,
            .header_end = entry.base + entry.size,
            .end = entry.base + entry.size,
            .is_main = entry.base == main_base,
        };
    }
}

/* A process that has not run yet has no list. */
bool live_list_modules(struct process *process, struct vector *modules, struct error *error)
{
    PEB peb;
    if (live_read_environment_block(process, &peb) && peb.Ldr)
        read_loader_list(process, &peb, modules);
    return !process_has_exited(process) || process_fail_exited(process->pid, error);
}

/* By the kernel's name for the mapping. That follows a renaming, and the target cannot forge it. */
int live_open_module_file(struct process *process, const struct process_module *module)
{
    static const wchar_t root[] = L"\\\\?\\GLOBALROOT";
    wchar_t *path = wcscpy(xcalloc(COUNT_OF(root) + MAX_DEVICE_PATH, sizeof(*path)), root);
    bool is_named = GetMappedFileNameW(live_of(process)->handle, (void *)module->header_address,
                                       path + wcslen(root), MAX_DEVICE_PATH);
    int fd = is_named ? win32_open_regular(path) : -1;
    free(path);
    return fd;
}

struct file_identity live_module_identity(struct process *process, const struct process_module *module)
{
    struct file_identity identity = {0};
    int fd = live_open_module_file(process, module);
    if (fd < 0)
        return identity;
    BY_HANDLE_FILE_INFORMATION file;
    if (GetFileInformationByHandle((HANDLE)_get_osfhandle(fd), &file)) {
        identity.device = file.dwVolumeSerialNumber;
        identity.inode = (uint64_t)file.nFileIndexHigh << 32 | file.nFileIndexLow;
        identity.size = (uint64_t)file.nFileSizeHigh << 32 | file.nFileSizeLow;
        identity.changed_ns = ns_of_filetime(file.ftLastWriteTime);
    }
    _close(fd);
    return identity;
}
