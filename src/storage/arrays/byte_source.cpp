#include "storage/arrays/byte_source.hpp"

#include <sys/stat.h>

#include <cerrno>

namespace perdure::arrays {
namespace {

class FileSource final : public ByteSource {
 public:
  FileSource(std::string path, std::uint64_t size, std::unique_ptr<File> file, ReadMeter meter)
      : ByteSource(std::move(path), size), file_(std::move(file)), meter_(std::move(meter)) {}

 private:
  Status fill(std::uint64_t offset, MutableBytes into) override {
    PERDURE_ASSIGN(const std::size_t count, file_->read_at(offset, into));
    if (meter_) *meter_ += count;
    if (count == into.size()) return {};
    return make_error(ErrorKind::io, "{} was cut off while it was being read", label());
  }

  std::unique_ptr<File> file_;
  ReadMeter meter_;
};

}  // namespace

Status ByteSource::read(std::uint64_t offset, MutableBytes into) {
  if (!has(offset, into.size())) {
    return make_error(ErrorKind::damaged,
                      "{} is cut off or damaged: it has {} bytes, and lacks the {} from byte {}",
                      label_, size_, into.size(), offset);
  }
  return into.empty() ? Status{} : fill(offset, into);
}

Result<std::string> ByteSource::read_text(std::uint64_t offset, std::uint64_t count) {
  std::string text(count, '\0');
  PERDURE_TRY(read(offset, std::as_writable_bytes(std::span(text))));
  return text;
}

Error ByteSource::damaged(std::string_view why) const {
  return make_error(ErrorKind::damaged, "{} is damaged: {}", label_, why);
}

Error ByteSource::wrong_size(std::uint64_t needed) const {
  return make_error(ErrorKind::damaged, "{} is {}: it has {} bytes, and its header calls for {}",
                    label_, size_ < needed ? "cut off or damaged" : "too long", size_, needed);
}

Result<std::shared_ptr<ByteSource>> open_source(const std::string& path, ReadMeter meter) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return system_failure("open", path, errno);
  if (S_ISDIR(status.st_mode)) {
    return make_error(ErrorKind::invalid_argument, "{} is a folder, not a file of arrays", path);
  }
  if (!S_ISREG(status.st_mode)) {
    return make_error(ErrorKind::invalid_argument,
                      "{} is a pipe or a device; save its contents to a file first", path);
  }
  PERDURE_ASSIGN(std::unique_ptr<File> file, real_file_system().open(path));
  PERDURE_ASSIGN(const std::uint64_t size, file->size());
  if (size == 0) return make_error(ErrorKind::damaged, "{} is empty", path);
  return std::make_shared<FileSource>(path, size, std::move(file), std::move(meter));
}

std::uint64_t number_at(std::string_view bytes, std::size_t offset, std::size_t width) {
  std::uint64_t value = 0;
  while (width-- > 0) value = value << 8 | static_cast<unsigned char>(bytes.at(offset + width));
  return value;
}

void append_number(std::string& bytes, std::uint64_t value, std::size_t width) {
  for (; width > 0; --width, value >>= 8) bytes += static_cast<char>(value & 0xFF);
}

}  // namespace perdure::arrays
