// Files that are changed in place, or read where they lie: slots, tables and programs.

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "analysis/recording/symbols.hpp"
#include "base/file_system.hpp"
#include "input.hpp"
#include "storage/store/slot_file.hpp"
#include "targets.hpp"
#include "training/redo/redo_medium.hpp"
#include "training/undo/undo_medium.hpp"

namespace perdure::fuzz {
namespace {

class CheckedCells final : public tables::Cells {
 public:
  Level level() const override { return Level::staged; }
  std::uint64_t size() const override { return bytes_.size(); }

  Status grow_to(std::uint64_t size) override {
    if (size > 64 * mib) return Error{ErrorKind::no_space, "it is full"};
    bytes_.resize(std::max<std::uint64_t>(size, bytes_.size()));
    return {};
  }

  void read(std::uint64_t offset, MutableBytes into) const override {
    check(offset, into.size());
    std::copy_n(bytes_.data() + offset, into.size(), into.data());
  }

  void write(std::uint64_t offset, ByteView bytes) override {
    check(offset, bytes.size());
    std::ranges::copy(bytes, bytes_.data() + offset);
  }

  void write_word(std::uint64_t offset, std::uint64_t word) override {
    write(offset, std::as_bytes(std::span(&word, 1)));
  }

  void fence() override {}

 private:
  void check(std::uint64_t offset, std::uint64_t count) const {
    if (offset > size() || count > size() - offset) throw std::out_of_range("outside the cells");
  }

  Bytes bytes_;
};

CheckedCells cells_of_a_table() {
  const auto cells = std::make_shared<CheckedCells>();
  const auto medium = tables::open_undo_medium(cells, *tables::make_layout({{"a", 10, 4}}));
  if (!medium.ok() || !(*medium)->fill(0, 0, 10, nullptr).ok() || !(*medium)->establish({}).ok()) {
    throw std::runtime_error("cannot make a table");
  }
  return *cells;
}

bool has_a_first_row(const Result<std::unique_ptr<tables::Medium>>& medium) {
  if (!medium.ok() || (*medium)->is_new()) return false;
  const std::array<tables::RowId, 1> first{0};
  std::vector<float> row(65536);
  return (*medium)->read(0, first, row.data()).ok();
}

}  // namespace

bool read_slot(std::string_view input) {
  const auto slot = SlotFile::open(file_with(input), SlotFile::Use::reading);
  return slot.ok() && (*slot)->read_contents("slot").ok();
}

/// The input is a table's index, as a text, and then its one segment.
bool read_redo_log(std::string_view input) {
  Decoder in(bytes_of(input));
  const Folder folder;
  folder.put("index", in.text());
  folder.put("0000000001.rows", in.text());
  return has_a_first_row(tables::open_redo_medium(real_file_system(), folder.path(), {},
                                                  {.cache_bytes = mib, .threaded = false}));
}

/// The input is offsets and texts, which are written over a sound table.
bool read_undo_cells(std::string_view input) {
  static const CheckedCells sound = cells_of_a_table();
  const auto cells = std::make_shared<CheckedCells>(sound);
  for (Decoder in(bytes_of(input)); in.ok() && !in.finished();) {
    const std::uint64_t offset = in.number() % cells->size();
    cells->write(offset, bytes_of(in.text().substr(0, cells->size() - offset)));
  }
  return has_a_first_row(tables::open_undo_medium(cells, {}));
}

/// The input is a program, whose seed has a function `solve` at this address.
bool read_symbols(std::string_view input) {
  constexpr std::uint64_t address = 0x1001;
  const std::string path = file_with(input);
  struct stat facts {};
  if (::stat(path.c_str(), &facts) != 0) return false;
  const recording::OriginRecord origin{
      .address = address,
      .module_size = input.size(),
      .module_modified_ns = facts.st_mtim.tv_sec * 1'000'000'000 + facts.st_mtim.tv_nsec};
  return recording::Symbols().place_of(path, origin).starts_with("solve");
}

}  // namespace perdure::fuzz
