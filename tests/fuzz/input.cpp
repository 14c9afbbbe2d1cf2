#include "input.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "base/descriptor.hpp"

namespace perdure::fuzz {

std::string file_with(std::string_view input) {
  static const Descriptor file(::memfd_create("input", MFD_CLOEXEC));
  if (::ftruncate(file.get(), 0) != 0 || ::pwrite(file.get(), input.data(), input.size(), 0) < 0) {
    throw std::runtime_error("cannot write the input");
  }
  return fmt::format("/proc/self/fd/{}", file.get());
}

Folder::Folder() {
  if (::mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
}

Folder::~Folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

void Folder::put(const std::string& name, std::string_view bytes) const {
  std::ofstream file(path_ + '/' + name, std::ios::binary);
  if (!(file << bytes).flush()) throw std::runtime_error("cannot write " + name);
}

}  // namespace perdure::fuzz
