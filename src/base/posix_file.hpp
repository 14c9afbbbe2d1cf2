#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/descriptor.hpp"
#include "base/file_system.hpp"

namespace perdure {

/// `path` is for messages.
std::unique_ptr<File> make_posix_file(Descriptor descriptor, std::string path);

/// One to write and read back, which goes when it is closed. It is in TMPDIR, or else `fallback`.
Result<std::unique_ptr<File>> create_nameless_file(const std::string& fallback);

/// Refuses a size past `ulimit -f`, which the kernel would answer by killing the process.
Status check_file_size_limit(std::uint64_t size, const std::string& path);

}  // namespace perdure
