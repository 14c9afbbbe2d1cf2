#include "output/page_file.hpp"

#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "base/file_system.hpp"
#include "base/text.hpp"
#include "output/whole_file.hpp"

namespace perdure::cli {
namespace {

bool may_be_replaced(const std::filesystem::path& path) {
  if (!std::filesystem::is_regular_file(path)) return false;
  if (lower_case(path.extension().string()).starts_with(".htm")) return true;
  constexpr std::string_view page_start = "<!doctype html";
  std::string head(page_start.size(), '\0');
  const auto file = real_file_system().open(path);
  if (!file.ok()) return false;
  const auto count = (*file)->read_at(0, std::as_writable_bytes(std::span(head)));
  return count.ok() && (*count == 0 || lower_case(head) == page_start);
}

}  // namespace

Result<PageFile> PageFile::at(const std::string& path) {
  std::error_code error;
  const auto whole = std::filesystem::weakly_canonical(std::filesystem::absolute(path), error);
  if (error) return system_failure("write", path, error.value());
  if (std::filesystem::exists(whole, error) && !may_be_replaced(whole)) {
    return make_error(ErrorKind::exists,
                      "{} exists and is not a web page; give --html another name", path);
  }
  if (::access((whole.parent_path() / "").c_str(), W_OK | X_OK) != 0) {
    return system_failure("write", path, errno);
  }
  return PageFile(whole);
}

Status PageFile::write(std::string_view page) const { return write_whole_file(path_, page); }

}  // namespace perdure::cli
