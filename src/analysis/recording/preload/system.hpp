#pragma once

// This library runs inside any program: in its signal handlers, in its allocator, and before its
// constructors. So it takes no lock, allocates nothing, and doesn't use the C++ library's code.

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <ctime>
#include <span>
#include <string_view>

namespace perdure::recording {

class KeptErrno {
 public:
  KeptErrno() = default;
  KeptErrno(const KeptErrno&) = delete;
  KeptErrno& operator=(const KeptErrno&) = delete;
  ~KeptErrno() { errno = value_; }

 private:
  int value_ = errno;
};

/// A system call that is neither recorded nor a cancellation point. It leaves errno alone, and
/// returns its negative on failure.
template <class... Arguments>
long kernel(long number, Arguments... arguments) {
  const KeptErrno kept;
  const long result = ::syscall(number, (long)arguments...);
  return result == -1 ? -errno : result;
}

/// Closes itself. The library keeps no descriptor between calls, so a program can't disturb one.
class OwnFile {
 public:
  OwnFile(const char* path, int flags);
  OwnFile(const OwnFile&) = delete;
  OwnFile& operator=(const OwnFile&) = delete;
  ~OwnFile();

  /// Or the negative of an errno.
  long number() const { return number_; }
  /// Returns 0 or an errno. Mapping what was written can't fail for lack of space.
  int write_at(std::uint64_t offset, const void* bytes, std::size_t size) const;
  /// Shared and writable. Null on failure.
  void* map(std::uint64_t offset, std::size_t size) const;

 private:
  long number_;
};

/// What fits of the file's start, with a null character after it. Empty on failure.
std::string_view read_start(const char* path, std::span<char> buffer);

/// The decimal number in `text` after `label`, and after `skipped` more words. 0 if there is none.
std::uint64_t number_after(std::string_view text, std::string_view label, int skipped = 0);

/// Text in a fixed buffer, always followed by a null character. What doesn't fit is dropped.
template <std::size_t capacity>
class Text {
 public:
  Text& operator<<(std::string_view more) {
    for (const char letter : more) {
      if (size_ + 1 < capacity) letters_[size_++] = letter;
    }
    return *this;
  }

  Text& operator<<(std::uint64_t number) {
    if (number >= 10) *this << number / 10;
    const char digit = static_cast<char>('0' + number % 10);
    return *this << std::string_view(&digit, 1);
  }

  const char* c_str() const { return letters_; }

 private:
  char letters_[capacity] = {};
  std::size_t size_ = 0;
};

inline std::int64_t nanoseconds(const timespec& time) {
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

inline std::int64_t read_clock(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return nanoseconds(time);
}

/// For a field of a mapped file, which other threads or processes share.
template <class T>
T add_atomically(T& field, T amount) {
  return __atomic_fetch_add(&field, amount, __ATOMIC_RELAXED);
}

}  // namespace perdure::recording
