#include "log.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "usage.hpp"

namespace perdure::recording {
namespace {

/// The calls in one record span at most this, about 1.5 ms of cycles, so slow ones stand alone.
constexpr std::uint64_t longest_merge_ticks = std::uint64_t{1} << 22;
constexpr std::uint64_t retry_interval_ticks = std::uint64_t{1} << 28;
constexpr std::size_t longest_span_name = 255;
constexpr std::size_t origin_probes = 8;

/// Small, since it is taken from every thread's stack.
struct ThreadLog {
  std::uint32_t generation = 0;
  bool is_busy = false;
  Block block;
  std::size_t used = 0;
  CallsRecord* last_calls = nullptr;  ///< In `block`, if the next call may join it.
  std::uint64_t retry_ticks = 0;
  std::array<std::uint32_t, 2> depths{};
};

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadLog thread_log;
constinit std::atomic<bool> has_thread_key;
pthread_key_t thread_key;

void drop_block(ThreadLog& log) {
  if (log.block.start != nullptr) kernel(SYS_munmap, log.block.start, log.block.size);
  log.block = {};
  log.used = 0;
  log.last_calls = nullptr;
}

/// The use of this thread's log, unless a signal handler has interrupted that.
class Writer {
 public:
  explicit Writer(Process& process) : process_(process), is_mine_(!thread_log.is_busy) {
    if (!is_mine_) return;
    thread_log.is_busy = true;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (thread_log.generation != process.generation) [[unlikely]] {
      drop_block(thread_log);  // It is the parent's.
      thread_log = {.generation = process.generation, .is_busy = true};
    }
  }
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (is_mine_) thread_log.is_busy = false;
  }

  explicit operator bool() const { return is_mine_; }

  /// Returns 0 if there is no room.
  template <class Record>
  Reference append(Record record, std::string_view text = {}, std::string_view more = {}) {
    const std::size_t size = sizeof record + padded(text.size() + more.size());
    ThreadLog& log = thread_log;
    if (!is_mine_ || (log.used + size > log.block.size && !next_block(size))) return 0;
    std::byte* place = log.block.start + log.used;
    const auto reference = static_cast<Reference>((log.block.offset + log.used) / 8);
    log.used += size;

    Head head = std::exchange(record.head, {});
    head.count += text.size() + more.size();
    auto* stored = new (place) Record(record);
    std::copy(more.begin(), more.end(),
              std::copy(text.begin(), text.end(), reinterpret_cast<char*>(stored + 1)));
    __atomic_store(&stored->head, &head, __ATOMIC_RELEASE);
    if constexpr (std::is_same_v<Record, CallsRecord>) log.last_calls = stored;
    return reference;
  }

 private:
  /// Blocks start small, since most processes and threads do little.
  [[gnu::noinline]] bool next_block(std::size_t needed) {
    ThreadLog& log = thread_log;
    if (log.retry_ticks != 0 && ticks_now() < log.retry_ticks) return false;
    const std::size_t size = std::min<std::size_t>(log.block.size * 2, largest_block);
    drop_block(log);
    if (!process_.is_caller()) return false;
    log.block = add_block(process_, std::max(size, needed + sizeof(BlockHeader)));
    if (log.block.start == nullptr) {
      log.retry_ticks =
          process_.header->lack == over_limit ? UINT64_MAX : ticks_now() + retry_interval_ticks;
      return false;
    }
    log.used = sizeof(BlockHeader);
    if (has_thread_key) ::pthread_setspecific(thread_key, &log);
    return true;
  }

  Process& process_;
  const bool is_mine_;
};

void when_thread_ends(void* /*log*/) {
  Process* process = recorded_process();
  if (process == nullptr) return;
  if (const Writer writer(*process); writer) drop_block(thread_log);
}

[[gnu::constructor]] void make_thread_key() {
  // Setting a higher one may allocate.
  constexpr pthread_key_t preallocated_keys = 32;
  has_thread_key =
      ::pthread_key_create(&thread_key, when_thread_ends) == 0 && thread_key < preallocated_keys;
}

struct Module {
  const char* path = nullptr;  ///< "" for the program, and null for none.
  std::uintptr_t base = 0;
};

/// dladdr would take the loader's lock, which a thread that waits for this one may hold.
Module module_holding(const void* address) {
#if __GLIBC_PREREQ(2, 35)
  dl_find_object found{};
  if (::_dl_find_object(const_cast<void*>(address), &found) != 0) return {};
  return {found.dlfo_link_map->l_name, found.dlfo_link_map->l_addr};
#else
  Module module{nullptr, reinterpret_cast<std::uintptr_t>(address)};
  const auto visit = [](dl_phdr_info* object, std::size_t, void* context) {
    Module& sought = *static_cast<Module*>(context);
    for (const auto& part : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (part.p_type != PT_LOAD ||
          sought.base - object->dlpi_addr - part.p_vaddr >= part.p_memsz) {
        continue;
      }
      sought = {object->dlpi_name, object->dlpi_addr};
      return 1;
    }
    return 0;
  };
  ::dl_iterate_phdr(visit, &module);
  return module;
#endif
}

[[gnu::noinline]] Reference log_origin(Writer& writer, const Call& call) {
  const std::string_view name = call.name;
  OriginRecord record{
      {Kind::origin, call.layer}, call.effect, static_cast<std::uint8_t>(name.size())};
  const Module module = module_holding(call.caller);
  if (module.path == nullptr) return writer.append(record, name);

  const char* link = *module.path == '\0' ? "/proc/self/exe" : module.path;
  std::string_view path(module.path, ::strnlen(module.path, PATH_MAX));
  std::array<char, 512> program{};
  if (path.empty()) {
    const long size = kernel(SYS_readlinkat, AT_FDCWD, link, program.data(), program.size());
    path = {program.data(), static_cast<std::size_t>(std::max(size, 0L))};
  }
  struct stat facts {};
  kernel(SYS_newfstatat, AT_FDCWD, link, &facts, 0);
  record.address = reinterpret_cast<std::uintptr_t>(call.caller) - module.base;
  record.module_size = facts.st_size;
  record.module_modified_ns = nanoseconds(facts.st_mtim);
  return writer.append(record, name, path);
}

Reference origin_of(Process& process, Writer& writer, const Call& call) {
  const std::uint64_t key =
      (reinterpret_cast<std::uintptr_t>(call.caller) * 0x9e3779b97f4a7c15) ^
      ((reinterpret_cast<std::uintptr_t>(call.name) << 4 | static_cast<unsigned>(call.effect)) *
       0xc2b2ae3d27d4eb4f);
  KnownOrigin* known = nullptr;
  for (std::size_t probe = 0; known == nullptr && probe < origin_probes; ++probe) {
    KnownOrigin& slot = process.origins[((key >> 40) + probe) % process.origins.size()];
    std::uint64_t held = slot.key.load(std::memory_order_relaxed);
    if (held == key || (held == 0 && slot.key.compare_exchange_strong(held, key))) known = &slot;
  }
  Reference origin = known == nullptr ? 0 : known->record.load(std::memory_order_acquire);
  if (origin != 0 || thread_log.retry_ticks == UINT64_MAX) [[likely]]
    return origin;
  origin = log_origin(writer, call);
  if (known != nullptr && origin != 0) known->record.store(origin, std::memory_order_release);
  return origin;
}

bool join_last_calls(const CallsRecord& next) {
  CallsRecord* last = thread_log.last_calls;
  if (last == nullptr || last->origin != next.origin || last->path != next.path ||
      next.offset !=
          (last->offset < 0 ? -1 : last->offset + static_cast<std::int64_t>(last->bytes)) ||
      last->head.kind != Kind::calls || next.head.kind != Kind::calls ||
      next.start_ticks < last->end_ticks ||
      next.end_ticks - last->start_ticks > longest_merge_ticks || last->head.count == UINT16_MAX) {
    return false;
  }
  const std::uint64_t idle = next.start_ticks - last->end_ticks;
  last->end_ticks = next.end_ticks;
  last->idle_ticks += idle;
  last->bytes += next.bytes;
  ++last->head.count;
  return true;
}

bool list_call(Process& process, Kind kind, const Call& call, const Outcome& outcome,
               std::uint64_t end_ticks) {
  Writer writer(process);
  if (!writer) return false;
  const CallsRecord record{.head = {.kind = kind, .count = 1},
                           .origin = origin_of(process, writer, call),
                           .path = outcome.path == OpenFile::unnamed ? 0 : outcome.path,
                           .start_ticks = outcome.start_ticks,
                           .end_ticks = end_ticks,
                           .bytes = outcome.bytes,
                           .offset = outcome.offset};
  return record.origin != 0 && (join_last_calls(record) || writer.append(record) != 0);
}

void list_or_count(Process& process, Kind kind, const Call& call, const Outcome& outcome) {
  const std::uint64_t end_ticks = std::max(outcome.end_ticks, outcome.start_ticks);
  if (!list_call(process, kind, call, outcome, end_ticks)) [[unlikely]] {
    Unlisted& total =
        process.header
            ->unlisted[static_cast<std::size_t>(call.layer)][static_cast<std::size_t>(call.effect)];
    add_atomically<std::uint64_t>(total.calls, 1);
    add_atomically(total.bytes, outcome.bytes);
    add_atomically(total.busy_ticks, end_ticks - outcome.start_ticks);
  }
  sample_if_due(process, end_ticks);
}

}  // namespace

[[gnu::hot, gnu::flatten]] void log_call(Process& process, const Call& call,
                                         const Outcome& outcome) {
  list_or_count(process, Kind::calls, call, outcome);
}

void log_match(Process& process, const Call& call, Outcome outcome, int sender) {
  outcome.offset = sender;
  list_or_count(process, Kind::match, call, outcome);
}

[[gnu::hot]] Reference log_path(Process& process, std::string_view path) {
  return Writer(process).append(PathRecord{{Kind::path}}, path);
}

void log_mark(Process& process, Layer layer, const char* name) {
  const std::uint64_t ticks = ticks_now();
  if (Writer writer(process); writer) {
    std::uint32_t& depth = thread_log.depths[layer == Layer::phase ? 1 : 0];
    thread_log.last_calls = nullptr;
    if (name != nullptr) {
      writer.append(MarkRecord{{Kind::begin, layer}, depth++, ticks},
                    {name, ::strnlen(name, longest_span_name)});
    } else if (depth > 0) {
      writer.append(MarkRecord{{Kind::end, layer}, --depth, ticks});
    }
  }
  sample_if_due(process, ticks);
}

void log_usage(Process& process, const Usage& usage) {
  Writer(process).append(UsageRecord{.head = {Kind::usage}, .usage = usage});
}

}  // namespace perdure::recording
