#include "support/simulated_file.hpp"

#include <algorithm>

namespace perdure {

using Kind = FileCall::Kind;

SimulatedFile::~SimulatedFile() {
  for (const Write& write : started_) (void)carry_out(write);
}

Status SimulatedFile::call(Kind kind, const std::function<void()>& action,
                           const std::function<void()>& harm) {
  const auto succeed = [&] {
    action();
    return 0;
  };
  return files_.call(kind, path_, succeed, harm);
}

Result<std::uint64_t> SimulatedFile::size() {
  std::uint64_t bytes = 0;
  PERDURE_TRY(call(Kind::examine, [&] { bytes = contents().bytes().size(); }));
  return bytes;
}

Result<std::size_t> SimulatedFile::read_at(std::uint64_t offset, MutableBytes into) {
  std::size_t count = 0;
  PERDURE_TRY(call(Kind::read, [&] {
    if (offset >= contents().bytes().size()) return;
    count = contents().bytes().copy(reinterpret_cast<char*>(into.data()), into.size(), offset);
  }));
  return count;
}

Status SimulatedFile::carry_out(const Write& write) {
  const auto address = reinterpret_cast<std::uintptr_t>(write.bytes.data());
  if (write.direct && (address | write.offset | write.bytes.size()) % direct_alignment != 0) {
    return system_failure("write", path_, EINVAL);
  }
  return call(
      Kind::write, [&] { contents().write(write.offset, write.bytes); },
      [&] { contents().write(write.offset, write.bytes.first(write.bytes.size() / 2)); });
}

Status SimulatedFile::write_at(std::uint64_t offset, ByteView bytes) {
  return carry_out({offset, bytes, direct_});
}

Status SimulatedFile::allocate(std::uint64_t size) {
  return call(Kind::resize,
              [&] { contents().resize(std::max<std::uint64_t>(size, contents().bytes().size())); });
}

Status SimulatedFile::truncate(std::uint64_t size) {
  return call(Kind::resize, [&] { contents().resize(size); });
}

Status SimulatedFile::sync() {
  return call(
      Kind::sync, [&] { contents().sync(); }, [&] { contents().drop_unsynced(); });
}

Status SimulatedFile::close() {
  PERDURE_TRY(await_writes(0));
  return call(
      Kind::close, [] {}, [&] { contents().drop_unsynced(); });
}

Status SimulatedFile::start_write(std::uint64_t offset, ByteView bytes) {
  started_.push_back({offset, bytes, direct_});
  return {};
}

Status SimulatedFile::await_writes(std::size_t still_pending) {
  while (started_.size() > still_pending) {
    const Write oldest = started_.front();
    started_.pop_front();
    PERDURE_TRY(carry_out(oldest));
  }
  return {};
}

bool SimulatedFile::set_direct(bool direct) { return direct_ = direct && files_.traits_.direct_io; }

}  // namespace perdure
