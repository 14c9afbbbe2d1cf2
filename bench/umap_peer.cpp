#include "umap_peer.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <atomic>
#include <cerrno>

#include "base/descriptor.hpp"
#include "base/log.hpp"
#include "memory/far/pools.hpp"

namespace perdure::bench {
namespace {

/// Its two virtual functions are those of Umap::Store, in their order, which has no virtual
/// destructor.
// NOLINTNEXTLINE(cppcoreguidelines-virtual-class-destructor)
class UmapStore {
 public:
  explicit UmapStore(remote::Memory& memory) : memory_(memory) {}

  virtual ssize_t read_from_store(std::byte* buffer, std::size_t size, off_t offset) {
    bytes_read_ += size;
    const Status done = memory_.read(static_cast<std::uint64_t>(offset), {buffer, size});
    return done.ok() ? static_cast<ssize_t>(size) : -1;
  }
  virtual ssize_t write_to_store(std::byte* buffer, std::size_t size, off_t offset) {
    const Status done = memory_.write(static_cast<std::uint64_t>(offset), {buffer, size});
    return done.ok() ? static_cast<ssize_t>(size) : -1;
  }

  std::uint64_t bytes_read() const { return bytes_read_; }

 private:
  remote::Memory& memory_;
  std::atomic<std::uint64_t> bytes_read_ = 0;
};

using UmapEx = void* (*)(void*, std::size_t, int, int, int, off_t, UmapStore*);

UmapEx find_umap() {
  void* const library = ::dlopen("libumap.so", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return nullptr;
  return reinterpret_cast<UmapEx>(::dlsym(library, "_ZN4Umap7umap_exEPvmiiilPNS_5StoreE"));
}

/// It ends the process on success.
Status run_under_umap(const std::string& url, std::uint64_t size, std::uint64_t page_size,
                      const Measure& measure, const Descriptor& results) {
  PERDURE_ASSIGN(auto memory, far::borrow_from(url, size, page_size));
  std::vector<std::uint64_t> words(std::max(page_size, mib) / sizeof(std::uint64_t));
  for (std::uint64_t at = 0; at < size; at += words.size() * sizeof(std::uint64_t)) {
    number_words(words, at / sizeof(std::uint64_t));
    PERDURE_TRY(memory->write(at, std::as_bytes(std::span(words))));
  }
  ::setenv("UMAP_PAGESIZE", std::to_string(page_size).c_str(), 1);
  ::setenv("UMAP_BUFSIZE", std::to_string(size / 4 / page_size).c_str(), 1);
  UmapStore store(*memory);
  void* const data = find_umap()(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1, 0, &store);
  if (data == MAP_FAILED) return Error{ErrorKind::io, "it can't map the region"};
  PERDURE_ASSIGN(const std::vector<double> values,
                 measure({{static_cast<std::uint64_t*>(data), size / sizeof(std::uint64_t)},
                          [&] { return store.bytes_read(); }}));
  // The pool would otherwise keep it until the lease ends.
  memory.reset();
  ::_exit(::write(results.get(), values.data(), values.size() * sizeof(double)) > 0 ? 0 : 1);
}

}  // namespace

bool has_umap() { return find_umap() != nullptr; }

Result<std::vector<double>> measure_umap(const Plan& plan, const std::string& url,
                                         std::uint64_t size, std::uint64_t page_size,
                                         const Measure& measure) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return system_failure("make", "a pipe", errno);
  const Descriptor from_child(ends[0]);
  Descriptor to_parent(ends[1]);
  const pid_t child = ::fork();
  if (child < 0) return system_failure("start", "a process for UMap", errno);
  if (child == 0) {
    ::alarm(static_cast<unsigned>(to_seconds(plan.timeout)) + 1);
    const Status failed = without_exceptions(
        [&] { return run_under_umap(url, size, page_size, measure, to_parent); });
    log_error(failed.error().within("UMap").message);
    ::_exit(1);
  }
  to_parent = Descriptor();
  std::vector<double> values(64);
  const ssize_t bytes = ::read(from_child.get(), values.data(), values.size() * sizeof(double));
  ::waitpid(child, nullptr, 0);
  if (bytes <= 0) return Error{ErrorKind::io, "UMap's process ended without a result"};
  values.resize(static_cast<std::size_t>(bytes) / sizeof(double));
  return values;
}

}  // namespace perdure::bench
