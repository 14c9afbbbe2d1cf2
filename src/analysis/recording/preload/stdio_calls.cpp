// Streams. The C library's own reads and writes for them can't be interposed, so these are the
// bytes that the program took from a stream or gave to it.

#include <gnu/lib-names.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>

#include "descriptors.hpp"
#include "interpose.hpp"

namespace perdure::recording {
namespace {

int descriptor_under(FILE* stream) {
  const KeptErrno kept;
  return stream == nullptr ? -1 : ::fileno(stream);
}

/// Changes whenever the stream moves, even by getc or fscanf. 0 until it has a buffer.
std::uintptr_t cursor_of(const FILE* stream) {
  return reinterpret_cast<std::uintptr_t>(stream->_IO_read_ptr) +
         reinterpret_cast<std::uintptr_t>(stream->_IO_write_ptr);
}

/// ftello may make a system call, so it is asked only if something else has moved the stream.
template <class Function, class BytesOf>
auto stream_transfer(const Call& call, FILE* stream, Function function, BytesOf bytes_of) {
  constexpr auto relaxed = std::memory_order_relaxed;
  const int descriptor = descriptor_under(stream);
  const std::uintptr_t cursor = descriptor < 0 ? 0 : cursor_of(stream);
  return record_on(call, descriptor, function, [&](Process& process, auto result, Outcome& to) {
    to.bytes = bytes_of(result);
    OpenFile* entry = entry_of(process, descriptor);
    if (entry == nullptr) return;
    const auto moved = static_cast<std::int64_t>(to.bytes);
    if (cursor != 0 && cursor == entry->stream_cursor.load(relaxed)) {
      to.offset = entry->stream_position.load(relaxed);
    } else {
      const KeptErrno kept;
      to.offset = std::max<std::int64_t>(::ftello(stream) - moved, -1);
    }
    entry->stream_position.store(to.offset < 0 ? -1 : to.offset + moved, relaxed);
    entry->stream_cursor.store(cursor_of(stream), relaxed);
  });
}

template <class Function>
int stream_seek(const Call& call, FILE* stream, Function function) {
  const int descriptor = descriptor_under(stream);
  return record_on(call, descriptor, function, [&](Process& process, int, Outcome&) {
    OpenFile* entry = entry_of(process, descriptor);
    if (entry != nullptr) entry->stream_cursor.store(0, std::memory_order_relaxed);
  });
}

template <class Function>
FILE* open_stream(const Call& call, const char* path, Function function) {
  return record_open(call, {path}, function, descriptor_under);
}

void* libc_getline = nullptr;

[[gnu::constructor]] void find_libc_getline() {
  const KeptErrno kept;
  void* const libc = ::dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
  if (libc != nullptr) libc_getline = ::dlsym(libc, "getline");
}

std::size_t unless_negative(ssize_t count) { return count < 0 ? 0 : count; }
std::size_t line_length(const char* line) { return line == nullptr ? 0 : std::strlen(line); }

}  // namespace

// As in posix_calls.cpp. `bytes` is an expression of the call's `result`.

#define OPEN_STREAM(name, label, path, arguments, ...)                                             \
  INTERPOSE(FILE*, name, __VA_ARGS__) {                                                            \
    return open_stream(THIS_CALL(stdio, open, label), path, [&] { return NEXT(name) arguments; }); \
  }

#define REOPEN_STREAM(name)                                                  \
  INTERPOSE(FILE*, name, const char* path, const char* mode, FILE* stream) { \
    forget(descriptor_under(stream));                                        \
    return open_stream(THIS_CALL(stdio, open, "freopen"), path,              \
                       [&] { return NEXT(name)(path, mode, stream); });      \
  }

#define STREAM(Result, name, effect, label, stream, bytes, arguments, ...)             \
  INTERPOSE(Result, name, __VA_ARGS__) {                                               \
    return stream_transfer(                                                            \
        THIS_CALL(stdio, effect, label), stream, [&] { return NEXT(name) arguments; }, \
        [&](Result result) -> std::size_t { return bytes; });                          \
  }

/// `listed` is the function that takes the same arguments as a list.
#define PRINT(name, listed, stream, arguments, ...)                                         \
  PERDURE_EXPORT int our_##name(__VA_ARGS__, ...) __asm__(#name);                           \
  int our_##name(__VA_ARGS__, ...) {                                                        \
    std::va_list rest;                                                                      \
    va_start(rest, format);                                                                 \
    const int result = stream_transfer(                                                     \
        THIS_CALL(stdio, write, "fprintf"), stream, [&] { return NEXT(listed) arguments; }, \
        unless_negative);                                                                   \
    va_end(rest);                                                                           \
    return result;                                                                          \
  }

#define SEEK_STREAM(name, arguments, ...)                                                         \
  INTERPOSE(int, name, FILE* f, __VA_ARGS__) {                                                    \
    return stream_seek(THIS_CALL(stdio, seek, "fseek"), f, [&] { return NEXT(name) arguments; }); \
  }

// clang-format off
OPEN_STREAM(fopen, "fopen", path, (path, mode), const char* path, const char* mode)
OPEN_STREAM(fopen64, "fopen", path, (path, mode), const char* path, const char* mode)
OPEN_STREAM(tmpfile, "tmpfile", nullptr, (), void)
OPEN_STREAM(tmpfile64, "tmpfile", nullptr, (), void)
REOPEN_STREAM(freopen)
REOPEN_STREAM(freopen64)

STREAM(size_t, fread, read, "fread", f, result * size, (to, size, n, f),
       void* to, size_t size, size_t n, FILE* f)
STREAM(size_t, fread_unlocked, read, "fread", f, result * size, (to, size, n, f),
       void* to, size_t size, size_t n, FILE* f)
STREAM(size_t, __fread_chk, read, "fread", f, result * size, (to, room, size, n, f),
       void* to, size_t room, size_t size, size_t n, FILE* f)
STREAM(size_t, __fread_unlocked_chk, read, "fread", f, result * size, (to, room, size, n, f),
       void* to, size_t room, size_t size, size_t n, FILE* f)
STREAM(char*, fgets, read, "fgets", f, line_length(result), (to, n, f), char* to, int n, FILE* f)
STREAM(char*, fgets_unlocked, read, "fgets", f, line_length(result), (to, n, f),
       char* to, int n, FILE* f)
STREAM(char*, __fgets_chk, read, "fgets", f, line_length(result), (to, room, n, f),
       char* to, size_t room, int n, FILE* f)
STREAM(char*, __fgets_unlocked_chk, read, "fgets", f, line_length(result), (to, room, n, f),
       char* to, size_t room, int n, FILE* f)
STREAM(ssize_t, getdelim, read, "getline", f, unless_negative(result), (to, room, end, f),
       char** to, size_t* room, int end, FILE* f)
STREAM(ssize_t, __getdelim, read, "getline", f, unless_negative(result), (to, room, end, f),
       char** to, size_t* room, int end, FILE* f)

STREAM(size_t, fwrite, write, "fwrite", f, result * size, (from, size, n, f),
       const void* from, size_t size, size_t n, FILE* f)
STREAM(size_t, fwrite_unlocked, write, "fwrite", f, result * size, (from, size, n, f),
       const void* from, size_t size, size_t n, FILE* f)
STREAM(int, fputs, write, "fputs", f, result < 0 ? 0 : std::strlen(text), (text, f),
       const char* text, FILE* f)
STREAM(int, fputs_unlocked, write, "fputs", f, result < 0 ? 0 : std::strlen(text), (text, f),
       const char* text, FILE* f)
STREAM(int, puts, write, "fputs", stdout, result < 0 ? 0 : std::strlen(text) + 1, (text),
       const char* text)
STREAM(int, vfprintf, write, "fprintf", f, unless_negative(result), (f, format, rest),
       FILE* f, const char* format, std::va_list rest)
STREAM(int, __vfprintf_chk, write, "fprintf", f, unless_negative(result), (f, level, format, rest),
       FILE* f, int level, const char* format, std::va_list rest)
STREAM(int, vprintf, write, "fprintf", stdout, unless_negative(result), (format, rest),
       const char* format, std::va_list rest)
PRINT(fprintf, vfprintf, f, (f, format, rest), FILE* f, const char* format)
PRINT(printf, vfprintf, stdout, (stdout, format, rest), const char* format)
PRINT(__fprintf_chk, __vfprintf_chk, f, (f, level, format, rest),
      FILE* f, int level, const char* format)
PRINT(__printf_chk, __vfprintf_chk, stdout, (stdout, level, format, rest),
      int level, const char* format)

SEEK_STREAM(fseek, (f, at, from), long at, int from)
SEEK_STREAM(fseeko, (f, at, from), off_t at, int from)
SEEK_STREAM(fseeko64, (f, at, from), off_t at, int from)
SEEK_STREAM(fsetpos, (f, at), const void* at)
SEEK_STREAM(fsetpos64, (f, at), const void* at)
// clang-format on

INTERPOSE(ssize_t, getline, char** to, size_t* room, FILE* stream) {
  // Old C libraries have a getline of their own, which takes no stream.
  if (reinterpret_cast<void*>(NEXT(getline)) != libc_getline)
    return NEXT(getline)(to, room, stream);
  return stream_transfer(
      THIS_CALL(stdio, read, "getline"), stream, [&] { return NEXT(getline)(to, room, stream); },
      unless_negative);
}

INTERPOSE(void, rewind, FILE* stream) {
  stream_seek(THIS_CALL(stdio, seek, "fseek"), stream, [&] { return NEXT(rewind)(stream), 0; });
}

INTERPOSE(int, fflush, FILE* stream) {
  return record_on(THIS_CALL(stdio, sync, "fflush"), descriptor_under(stream),
                   [&] { return NEXT(fflush)(stream); });
}

INTERPOSE(FILE*, fdopen, int fd, const char* mode) {
  note_shared(fd);
  return NEXT(fdopen)(fd, mode);
}

INTERPOSE(int, fclose, FILE* stream) {
  return record_close(THIS_CALL(stdio, close, "fclose"), descriptor_under(stream),
                      [&] { return NEXT(fclose)(stream); });
}

INTERPOSE(FILE*, popen, const char* command, const char* mode) {
  note_all_shared();
  FILE* stream = NEXT(popen)(command, mode);
  forget(descriptor_under(stream));
  return stream;
}

INTERPOSE(int, pclose, FILE* stream) {
  forget(descriptor_under(stream));
  return NEXT(pclose)(stream);
}

}  // namespace perdure::recording
