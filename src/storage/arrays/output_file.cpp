#include "storage/arrays/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/host.hpp"
#include "base/posix_file.hpp"
#include "base/text.hpp"
#include "storage/arrays/tiles.hpp"

namespace perdure::arrays {
namespace {

/// Many chunks, since rows that cross several ranks' boxes take a part of one from each.
constexpr std::uint64_t export_step_bytes = 32 * mib;

/// Turns the bfloat16 in the first half of `cells` into float32 of the same values.
void widen_bfloat16(MutableBytes cells) {
  for (std::size_t index = cells.size() / 4; index-- > 0;) {
    cells[4 * index + 3] = cells[2 * index + 1];
    cells[4 * index + 2] = cells[2 * index];
    cells[4 * index + 1] = cells[4 * index] = std::byte{0};
  }
}

}  // namespace

OutputFile::OutputFile(std::string path, ExportOptions options)
    : path_(std::move(path)),
      folder_(parent_of(path_).empty() ? "." : parent_of(path_)),
      temporary_path_(fmt::format("{}/perdure-export-{:016x}.tmp", folder_, random_id())),
      options_(std::move(options)) {}

OutputFile::~OutputFile() {
  if (file_) (void)real_file_system().remove_file(temporary_path_);
}

Error OutputFile::taken() const {
  return make_error(ErrorKind::exists, "{} exists; give --force to replace it", path_);
}

Status OutputFile::create() {
  struct stat status {};
  if (::lstat(path_.c_str(), &status) == 0) {
    if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode)) {
      return make_error(ErrorKind::exists, "{} exists, and is not a file", path_);
    }
    if (!options_.replace) return taken();
  } else if (errno != ENOENT) {
    return system_failure("create", path_, errno);
  }
  Descriptor file(::open(temporary_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file.valid()) return system_failure("create", path_, errno);
  file_ = make_posix_file(std::move(file), path_);
  return {};
}

Status OutputFile::write(std::uint64_t offset, std::string_view bytes) {
  return file_->write_at(offset, bytes_of(bytes));
}

Status OutputFile::write_cells(std::uint64_t offset, const OutputArray& array,
                               const std::function<void(ByteView cells)>& observe) {
  if (array.size_bytes() == 0) return {};
  Array& source = *array.region.array;
  const RegionInfo& info = source.info();
  const std::uint64_t growth = array.size_bytes() / info.size_bytes();
  // Without a grain, each tile goes on where the last one ended.
  const Tiles tiles(whole_box(info.shape), export_step_bytes / growth / info.element_size);
  for (std::uint64_t index = 0; index < tiles.size(); ++index, offset += cells_.size()) {
    const Box tile = tiles[index];
    cells_.resize(cells_in(tile.shape) * info.element_size * growth);
    const Status read = source.read(tile, MutableBytes(cells_).first(cells_.size() / growth));
    if (!read.ok()) return read.error().within("cannot export region " + in_quotes(info.name));
    if (growth > 1) widen_bfloat16(cells_);
    if (observe) observe(cells_);
    PERDURE_TRY(file_->write_at(offset, cells_));
    bytes_done_ += cells_.size();
    if (options_.on_progress) PERDURE_TRY(options_.on_progress(bytes_done_));
  }
  return {};
}

Status OutputFile::publish() {
  FileSystem& files = real_file_system();
  PERDURE_TRY(file_->sync());
  PERDURE_TRY(file_->close());
  // Unlike a rename, a link spares a file that has appeared meanwhile. Not all file systems link.
  if (!options_.replace && files.link(temporary_path_, path_).ok()) {
    PERDURE_TRY(files.remove_file(temporary_path_));
  } else {
    if (!options_.replace && files.exists(path_).value_or(true)) return taken();
    PERDURE_TRY(files.rename(temporary_path_, path_));
  }
  file_.reset();
  return files.sync_directory(folder_);
}

}  // namespace perdure::arrays
