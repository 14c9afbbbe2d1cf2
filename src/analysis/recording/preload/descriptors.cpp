#include "descriptors.hpp"

#include <algorithm>

#include "paths.hpp"

namespace perdure::recording {
namespace {

Reference identify_as(Process& process, int descriptor, const char* given, std::uint32_t alone_in) {
  if (descriptor < 0 || !process.is_caller()) return OpenFile::ignored;
  const Reference path = name_descriptor(process, descriptor, given);
  if (OpenFile* entry = entry_of(process, descriptor)) {
    constexpr auto relaxed = std::memory_order_relaxed;
    unsigned end = process.files_end.load(relaxed);
    while (end <= static_cast<unsigned>(descriptor) &&
           !process.files_end.compare_exchange_weak(end, descriptor + 1)) {
    }
    entry->alone_in.store(alone_in, relaxed);
    entry->position.store(0, relaxed);
    entry->stream_cursor.store(0, relaxed);
    entry->path.store(path, relaxed);
  }
  return path == 0 ? OpenFile::ignored : path;
}

}  // namespace

Reference identify(Process& process, int descriptor) {
  return identify_as(process, descriptor, nullptr, 0);
}

[[gnu::hot, gnu::flatten]] Reference note_opened(Process& process, int descriptor,
                                                 Opening opening) {
  return identify_as(process, descriptor, opening.path,
                     opening.is_at_start ? process.sharing.load() : 0);
}

[[gnu::hot]] void forget(unsigned first, unsigned last) {
  Process* process = recorded_process();
  if (process == nullptr || first >= process->files_end) return;
  if (first == last && process->files[first].path == 0) return;
  if (!process->is_caller()) return;
  last = std::min(last, process->files_end - 1);
  for (unsigned index = first; index <= last; ++index) {
    process->files[index].path.store(0, std::memory_order_relaxed);
  }
}

void note_shared(int descriptor) {
  Process* process = recorded_process();
  if (process != nullptr && known_path_of(*process, descriptor) != 0) {
    entry_of(*process, descriptor)->alone_in = 0;
  }
}

void note_all_shared() {
  if (Process* process = recorded_process()) ++process->sharing;
}

[[gnu::hot]] std::int64_t offset_before(Process& process, int descriptor, std::uint64_t bytes) {
  constexpr auto relaxed = std::memory_order_relaxed;
  const auto moved = static_cast<std::int64_t>(bytes);
  OpenFile* entry = entry_of(process, descriptor);
  if (entry != nullptr && entry->alone_in.load(relaxed) == process.sharing.load(relaxed)) {
    return entry->position.fetch_add(moved, relaxed);
  }
  return std::max<std::int64_t>(kernel(SYS_lseek, descriptor, 0, SEEK_CUR) - moved, -1);
}

}  // namespace perdure::recording
