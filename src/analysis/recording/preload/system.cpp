#include "system.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

namespace perdure::recording {

OwnFile::OwnFile(const char* path, int flags)
    : number_(kernel(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0666)) {}

OwnFile::~OwnFile() {
  if (number_ >= 0) kernel(SYS_close, number_);
}

int OwnFile::write_at(std::uint64_t offset, const void* bytes, std::size_t size) const {
  if (number_ < 0) return static_cast<int>(-number_);
  // Past `ulimit -f`, the kernel would kill the program.
  rlimit limit{};
  if (::getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + size > limit.rlim_cur) return EFBIG;
  const long written = kernel(SYS_pwrite64, number_, bytes, size, offset);
  if (written < 0) return static_cast<int>(-written);
  return static_cast<std::size_t>(written) == size ? 0 : ENOSPC;
}

void* OwnFile::map(std::uint64_t offset, std::size_t size) const {
  const long address =
      kernel(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, number_, offset);
  return address < 0 ? nullptr : reinterpret_cast<void*>(address);
}

std::string_view read_start(const char* path, std::span<char> buffer) {
  const OwnFile file(path, O_RDONLY);
  const long count = kernel(SYS_read, file.number(), buffer.data(), buffer.size() - 1);
  const std::size_t size = count < 0 ? 0 : count;
  buffer[size] = '\0';
  return {buffer.data(), size};
}

std::uint64_t number_after(std::string_view text, std::string_view label, int skipped) {
  std::size_t at = text.rfind(label);
  if (at == std::string_view::npos) return 0;
  at = text.find_first_not_of(" \t", label.empty() ? 0 : at + label.size());
  for (; skipped > 0; --skipped) at = text.find_first_not_of(' ', text.find(' ', at));
  std::uint64_t number = 0;
  for (; at < text.size() && text[at] >= '0' && text[at] <= '9'; ++at) {
    number = number * 10 + (text[at] - '0');
  }
  return number;
}

}  // namespace perdure::recording
