// The C library's calls on descriptors and paths. A variant for large files or for _FORTIFY_SOURCE
// is recorded under the plain name.

#include <dirent.h>
#include <fcntl.h>
#include <sys/uio.h>

#include <cstdarg>

#include "descriptors.hpp"
#include "interpose.hpp"
#include "paths.hpp"

namespace perdure::recording {
namespace {

/// As an offset, the descriptor's own position, which the call moves.
constexpr off_t at_position = -1;

template <class Function>
int open_descriptor(const Call& call, int folder, const char* path, int flags, Function function) {
  const bool is_named = folder == AT_FDCWD && (flags & O_TMPFILE) != O_TMPFILE;
  return record_open(call, {is_named ? path : nullptr, (flags & O_APPEND) == 0}, function,
                     [](int result) { return result; });
}

mode_t mode_among(int flags, std::va_list& rest) {
  return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
}

void describe_transfer(Process& process, int descriptor, off_t offset, ssize_t result,
                       Outcome& outcome) {
  if (result < 0) return;
  outcome.bytes = result;
  outcome.offset = offset == at_position ? offset_before(process, descriptor, result) : offset;
}

template <class Function>
ssize_t transfer(const Call& call, int descriptor, off_t offset, Function function) {
  return record_on(call, descriptor, function, [&](Process& process, ssize_t result, Outcome& to) {
    describe_transfer(process, descriptor, offset, result, to);
  });
}

struct Side {
  int descriptor;
  const off_t* offset;  ///< The call moves it, or the descriptor if this is null.
};

/// A copy within the kernel is a read and a write. If both are of files, each gets half the time.
template <class Function>
ssize_t copy_between(Call call, Side from, Side to, Function function) {
  Process* process = recorded_process();
  if (process == nullptr) return function();
  Outcome read{.path = path_of(*process, from.descriptor)};
  Outcome write{.path = path_of(*process, to.descriptor)};
  read.start_ticks = write.start_ticks = ticks_now();
  const ssize_t result = function();
  read.end_ticks = write.end_ticks = ticks_now();
  if (read.path != OpenFile::ignored && write.path != OpenFile::ignored) {
    read.end_ticks = write.start_ticks = (read.start_ticks + write.end_ticks) / 2;
  }
  const auto log_side = [&](Side side, Outcome& outcome) {
    if (outcome.path == OpenFile::ignored) return;
    const off_t offset = result < 0 || side.offset == nullptr ? at_position : *side.offset - result;
    describe_transfer(*process, side.descriptor, offset, result, outcome);
    log_call(*process, call, outcome);
  };
  log_side(from, read);
  call.effect = Effect::write;
  log_side(to, write);
  return result;
}

template <class Function>
off_t seek(const Call& call, int descriptor, Function function) {
  return record_on(call, descriptor, function, [&](Process& process, off_t result, Outcome&) {
    OpenFile* entry = entry_of(process, descriptor);
    if (entry != nullptr && result >= 0) entry->position.store(result, std::memory_order_relaxed);
  });
}

/// The path of a call that fails isn't read, since it may be no valid address.
template <class Function>
int on_path(const Call& call, int folder, const char* path, Function function) {
  Process* process = recorded_process();
  if (process == nullptr) return function();
  Outcome outcome{ticks_now()};
  const int result = function();
  outcome.end_ticks = ticks_now();
  if (result == 0) {
    const bool is_of_folder = path == nullptr || *path == '\0';
    outcome.path = is_of_folder ? path_of(*process, folder) : name_path(*process, folder, path);
  }
  if (outcome.path != OpenFile::ignored) log_call(*process, call, outcome);
  return result;
}

int duplicated(int original, int copy) {
  if (copy < 0 || copy == original) return copy;
  note_shared(original);
  forget(copy);
  return copy;
}

int controlled(int descriptor, int command, int result) {
  if (command == F_SETFL) note_shared(descriptor);  // It may now append.
  return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? duplicated(descriptor, result) : result;
}

/// Its number may have been a file's, which was closed by a direct system call.
int fresh(int descriptor) {
  forget(descriptor);
  return descriptor;
}

int fresh_pair(const int* ends, int result) {
  if (result == 0) {
    forget(ends[0]);
    forget(ends[1]);
  }
  return result;
}

}  // namespace

// Each of these defines the function that it is given the name of. `arguments` is in parentheses.

#define OPEN(name, label, folder, arguments, ...)                              \
  INTERPOSE(int, name, __VA_ARGS__) {                                          \
    return open_descriptor(THIS_CALL(posix, open, label), folder, path, flags, \
                           [&] { return NEXT(name) arguments; });              \
  }

#define OPEN_WITH_MODE(name, label, folder, arguments, ...)                    \
  INTERPOSE(int, name, __VA_ARGS__, ...) {                                     \
    std::va_list rest;                                                         \
    va_start(rest, flags);                                                     \
    const mode_t mode = mode_among(flags, rest);                               \
    va_end(rest);                                                              \
    return open_descriptor(THIS_CALL(posix, open, label), folder, path, flags, \
                           [&] { return NEXT(name) arguments; });              \
  }

#define CREATE(name, label, arguments, ...)                                  \
  INTERPOSE(int, name, __VA_ARGS__) {                                        \
    return open_descriptor(THIS_CALL(posix, open, label), AT_FDCWD, path, 0, \
                           [&] { return NEXT(name) arguments; });            \
  }

#define TRANSFER(name, effect, label, offset, arguments, ...)    \
  INTERPOSE(ssize_t, name, int fd, __VA_ARGS__) {                \
    return transfer(THIS_CALL(posix, effect, label), fd, offset, \
                    [&] { return NEXT(name) arguments; });       \
  }

#define COPY(name, label, to_offset, arguments, ...)                                     \
  INTERPOSE(ssize_t, name, __VA_ARGS__) {                                                \
    return copy_between(THIS_CALL(posix, read, label), {from, from_at}, {to, to_offset}, \
                        [&] { return NEXT(name) arguments; });                           \
  }

#define ON_FILE(name, effect, label, arguments, ...)                                             \
  INTERPOSE(int, name, __VA_ARGS__) {                                                            \
    return record_on(THIS_CALL(posix, effect, label), fd, [&] { return NEXT(name) arguments; }); \
  }

#define ON_PATH(name, effect, label, folder, arguments, ...)      \
  INTERPOSE(int, name, __VA_ARGS__) {                             \
    return on_path(THIS_CALL(posix, effect, label), folder, path, \
                   [&] { return NEXT(name) arguments; });         \
  }

#define SEEK(name)                                                                              \
  INTERPOSE(off_t, name, int fd, off_t at, int from) {                                          \
    if (at == 0 && from == SEEK_CUR) return NEXT(name)(fd, at, from); /* It only asks. */       \
    return seek(THIS_CALL(posix, seek, "lseek"), fd, [&] { return NEXT(name)(fd, at, from); }); \
  }

#define CONTROL(name)                                                  \
  INTERPOSE(int, name, int fd, int command, ...) {                     \
    std::va_list rest;                                                 \
    va_start(rest, command);                                           \
    void* argument = va_arg(rest, void*);                              \
    va_end(rest);                                                      \
    return controlled(fd, command, NEXT(name)(fd, command, argument)); \
  }

// clang-format off
OPEN_WITH_MODE(open, "open", AT_FDCWD, (path, flags, mode), const char* path, int flags)
OPEN_WITH_MODE(open64, "open", AT_FDCWD, (path, flags, mode), const char* path, int flags)
OPEN_WITH_MODE(openat, "openat", at, (at, path, flags, mode),
               int at, const char* path, int flags)
OPEN_WITH_MODE(openat64, "openat", at, (at, path, flags, mode),
               int at, const char* path, int flags)
OPEN(__open_2, "open", AT_FDCWD, (path, flags), const char* path, int flags)
OPEN(__open64_2, "open", AT_FDCWD, (path, flags), const char* path, int flags)
OPEN(__openat_2, "openat", at, (at, path, flags), int at, const char* path, int flags)
OPEN(__openat64_2, "openat", at, (at, path, flags), int at, const char* path, int flags)
OPEN(mkostemp, "mkstemp", AT_FDCWD, (path, flags), char* path, int flags)
OPEN(mkostemp64, "mkstemp", AT_FDCWD, (path, flags), char* path, int flags)
CREATE(mkstemp, "mkstemp", (path), char* path)
CREATE(mkstemp64, "mkstemp", (path), char* path)
CREATE(creat, "creat", (path, mode), const char* path, mode_t mode)
CREATE(creat64, "creat", (path, mode), const char* path, mode_t mode)

TRANSFER(read, read, "read", at_position, (fd, to, n), void* to, size_t n)
TRANSFER(__read_chk, read, "read", at_position, (fd, to, n, room), void* to, size_t n, size_t room)
TRANSFER(pread, read, "pread", at, (fd, to, n, at), void* to, size_t n, off_t at)
TRANSFER(pread64, read, "pread", at, (fd, to, n, at), void* to, size_t n, off_t at)
TRANSFER(__pread_chk, read, "pread", at, (fd, to, n, at, room),
         void* to, size_t n, off_t at, size_t room)
TRANSFER(__pread64_chk, read, "pread", at, (fd, to, n, at, room),
         void* to, size_t n, off_t at, size_t room)
TRANSFER(readv, read, "readv", at_position, (fd, parts, n), const iovec* parts, int n)
TRANSFER(preadv, read, "preadv", at, (fd, parts, n, at), const iovec* parts, int n, off_t at)
TRANSFER(preadv64, read, "preadv", at, (fd, parts, n, at), const iovec* parts, int n, off_t at)
TRANSFER(preadv2, read, "preadv", at, (fd, parts, n, at, flags),
         const iovec* parts, int n, off_t at, int flags)
TRANSFER(preadv64v2, read, "preadv", at, (fd, parts, n, at, flags),
         const iovec* parts, int n, off_t at, int flags)

TRANSFER(write, write, "write", at_position, (fd, from, n), const void* from, size_t n)
TRANSFER(pwrite, write, "pwrite", at, (fd, from, n, at), const void* from, size_t n, off_t at)
TRANSFER(pwrite64, write, "pwrite", at, (fd, from, n, at), const void* from, size_t n, off_t at)
TRANSFER(writev, write, "writev", at_position, (fd, parts, n), const iovec* parts, int n)
TRANSFER(pwritev, write, "pwritev", at, (fd, parts, n, at), const iovec* parts, int n, off_t at)
TRANSFER(pwritev64, write, "pwritev", at, (fd, parts, n, at), const iovec* parts, int n, off_t at)
TRANSFER(pwritev2, write, "pwritev", at, (fd, parts, n, at, flags),
         const iovec* parts, int n, off_t at, int flags)
TRANSFER(pwritev64v2, write, "pwritev", at, (fd, parts, n, at, flags),
         const iovec* parts, int n, off_t at, int flags)

COPY(sendfile, "sendfile", nullptr, (to, from, from_at, n),
     int to, int from, off_t* from_at, size_t n)
COPY(sendfile64, "sendfile", nullptr, (to, from, from_at, n),
     int to, int from, off_t* from_at, size_t n)
COPY(copy_file_range, "copy_file_range", to_at, (from, from_at, to, to_at, n, flags),
     int from, off_t* from_at, int to, off_t* to_at, size_t n, unsigned flags)
COPY(splice, "splice", to_at, (from, from_at, to, to_at, n, flags),
     int from, off_t* from_at, int to, off_t* to_at, size_t n, unsigned flags)

SEEK(lseek)
SEEK(lseek64)
CONTROL(fcntl)
CONTROL(fcntl64)

ON_FILE(fsync, sync, "fsync", (fd), int fd)
ON_FILE(fdatasync, sync, "fdatasync", (fd), int fd)
ON_FILE(sync_file_range, sync, "sync_file_range", (fd, at, n, flags),
        int fd, off_t at, off_t n, unsigned flags)
ON_FILE(fstat, stat, "fstat", (fd, facts), int fd, void* facts)
ON_FILE(fstat64, stat, "fstat", (fd, facts), int fd, void* facts)
ON_FILE(flock, other, "flock", (fd, how), int fd, int how)
ON_FILE(ftruncate, other, "ftruncate", (fd, n), int fd, off_t n)
ON_FILE(ftruncate64, other, "ftruncate", (fd, n), int fd, off_t n)
ON_FILE(fallocate, other, "fallocate", (fd, how, at, n), int fd, int how, off_t at, off_t n)
ON_FILE(fallocate64, other, "fallocate", (fd, how, at, n), int fd, int how, off_t at, off_t n)
ON_FILE(posix_fallocate, other, "fallocate", (fd, at, n), int fd, off_t at, off_t n)
ON_FILE(posix_fallocate64, other, "fallocate", (fd, at, n), int fd, off_t at, off_t n)

ON_PATH(stat, stat, "stat", AT_FDCWD, (path, facts), const char* path, void* facts)
ON_PATH(stat64, stat, "stat", AT_FDCWD, (path, facts), const char* path, void* facts)
ON_PATH(lstat, stat, "lstat", AT_FDCWD, (path, facts), const char* path, void* facts)
ON_PATH(lstat64, stat, "lstat", AT_FDCWD, (path, facts), const char* path, void* facts)
ON_PATH(fstatat, stat, "fstatat", at, (at, path, facts, flags),
        int at, const char* path, void* facts, int flags)
ON_PATH(fstatat64, stat, "fstatat", at, (at, path, facts, flags),
        int at, const char* path, void* facts, int flags)
ON_PATH(statx, stat, "statx", at, (at, path, flags, mask, facts),
        int at, const char* path, int flags, unsigned mask, void* facts)
ON_PATH(access, stat, "access", AT_FDCWD, (path, how), const char* path, int how)
ON_PATH(mkdir, other, "mkdir", AT_FDCWD, (path, mode), const char* path, mode_t mode)
ON_PATH(unlink, other, "unlink", AT_FDCWD, (path), const char* path)
ON_PATH(unlinkat, other, "unlink", at, (at, path, flags), int at, const char* path, int flags)
ON_PATH(rename, other, "rename", AT_FDCWD, (old, path), const char* old, const char* path)
ON_PATH(renameat, other, "rename", at, (old_at, old, at, path),
        int old_at, const char* old, int at, const char* path)
ON_PATH(renameat2, other, "rename", at, (old_at, old, at, path, flags),
        int old_at, const char* old, int at, const char* path, unsigned flags)
// clang-format on

INTERPOSE(int, close, int fd) {
  return record_close(THIS_CALL(posix, close, "close"), fd, [&] { return NEXT(close)(fd); });
}

INTERPOSE(int, closedir, DIR* folder) {
  const int descriptor = folder == nullptr ? -1 : ::dirfd(folder);
  return record_close(THIS_CALL(posix, close, "close"), descriptor,
                      [&] { return NEXT(closedir)(folder); });
}

INTERPOSE(int, close_range, unsigned first, unsigned last, int flags) {
  forget(first, last);
  return NEXT(close_range)(first, last, flags);
}

INTERPOSE(void, closefrom, int first) {
  forget(first < 0 ? 0 : first, UINT_MAX);
  NEXT(closefrom)(first);
}

INTERPOSE(int, dup, int fd) { return duplicated(fd, NEXT(dup)(fd)); }
INTERPOSE(int, dup2, int fd, int copy) { return duplicated(fd, NEXT(dup2)(fd, copy)); }
INTERPOSE(int, dup3, int fd, int copy, int flags) {
  return duplicated(fd, NEXT(dup3)(fd, copy, flags));
}

INTERPOSE(int, pipe, int* ends) { return fresh_pair(ends, NEXT(pipe)(ends)); }
INTERPOSE(int, pipe2, int* ends, int flags) { return fresh_pair(ends, NEXT(pipe2)(ends, flags)); }
INTERPOSE(int, socketpair, int domain, int type, int protocol, int* ends) {
  return fresh_pair(ends, NEXT(socketpair)(domain, type, protocol, ends));
}
INTERPOSE(int, socket, int domain, int type, int protocol) {
  return fresh(NEXT(socket)(domain, type, protocol));
}
INTERPOSE(int, accept, int fd, void* peer, void* size) {
  return fresh(NEXT(accept)(fd, peer, size));
}
INTERPOSE(int, accept4, int fd, void* peer, void* size, int flags) {
  return fresh(NEXT(accept4)(fd, peer, size, flags));
}
INTERPOSE(int, eventfd, unsigned count, int flags) { return fresh(NEXT(eventfd)(count, flags)); }

// These format into a buffer of their own, and write it where no wrapper sees.

#define PRINT_TO_DESCRIPTOR(name, listed, arguments, ...)                                 \
  INTERPOSE(int, listed, int fd, __VA_ARGS__, std::va_list rest) {                        \
    return static_cast<int>(transfer(THIS_CALL(posix, write, "dprintf"), fd, at_position, \
                                     [&] { return ssize_t{NEXT(listed) arguments}; }));   \
  }                                                                                       \
  PERDURE_EXPORT int our_##name(int fd, __VA_ARGS__, ...) __asm__(#name);                 \
  int our_##name(int fd, __VA_ARGS__, ...) {                                              \
    std::va_list rest;                                                                    \
    va_start(rest, format);                                                               \
    const ssize_t result = transfer(THIS_CALL(posix, write, "dprintf"), fd, at_position,  \
                                    [&] { return ssize_t{NEXT(listed) arguments}; });     \
    va_end(rest);                                                                         \
    return static_cast<int>(result);                                                      \
  }

PRINT_TO_DESCRIPTOR(dprintf, vdprintf, (fd, format, rest), const char* format)
PRINT_TO_DESCRIPTOR(__dprintf_chk, __vdprintf_chk, (fd, level, format, rest), int level,
                    const char* format)

}  // namespace perdure::recording
