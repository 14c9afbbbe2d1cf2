#include "process.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <algorithm>

#include "usage.hpp"

namespace perdure::recording {

Process* this_process_state = nullptr;
bool counts_cycles = false;

namespace {

/// What is found once for each program, and that its forked children inherit.
struct Run {
  std::atomic<bool> was_sought;
  Text<PATH_MAX> folder;
  std::uint64_t id = 0;
  std::uint64_t limit_bytes = 0;
  std::size_t page_size = 0;
  utsname system{};
  HostHeader* host = nullptr;
  std::uint32_t generations = 0;
};

constinit Run run{};
[[gnu::tls_model("initial-exec")]] constinit thread_local bool may_be_in_vfork = false;
#ifdef __x86_64__
constinit std::atomic<bool> may_share_memory = false;
#else
constinit std::atomic<bool> may_share_memory = true;  // There, vfork isn't interposed.
#endif
constinit std::array<std::byte, largest_block> zeros{};

/// Some programs, such as bash, have a getenv of their own.
const char* variable(std::string_view name) {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (std::string_view(*entry).starts_with(name) && (*entry)[name.size()] == '=') {
      return *entry + name.size() + 1;
    }
  }
  return nullptr;
}

/// Takes from what the host may use, if that leaves it within `limit`.
bool claim(std::uint64_t bytes, std::uint64_t limit) {
  if (__atomic_load_n(&run.host->used_bytes, __ATOMIC_RELAXED) + bytes > limit) return false;
  if (add_atomically(run.host->used_bytes, bytes) + bytes <= limit) return true;
  add_atomically(run.host->used_bytes, -bytes);
  return false;
}

bool read_run_header() {
  Text<PATH_MAX> path = run.folder;
  const OwnFile file((path << manifest_name).c_str(), O_RDONLY);
  RunHeader header;
  if (kernel(SYS_read, file.number(), &header, sizeof header) != sizeof header ||
      std::memcmp(&header.signature, &manifest_signature, sizeof(Signature)) != 0) {
    return false;
  }
  run.id = header.start_ns;
  run.limit_bytes = header.limit_bytes;
  return true;
}

/// Any number of processes may do this at once, so none writes to the counters.
bool map_host_header() {
  Text<PATH_MAX> path = run.folder;
  const OwnFile file((path << run.system.nodename << host_suffix).c_str(), O_RDWR | O_CREAT);
  if (file.write_at(sizeof(HostHeader), zeros.data(), 8) != 0 ||
      file.write_at(0, &host_signature, sizeof(Signature)) != 0) {
    return false;
  }
  run.host = static_cast<HostHeader*>(file.map(0, sizeof(HostHeader)));
  return run.host != nullptr;
}

Process* join_run() {
  const char* folder = variable(folder_variable);
  if (folder == nullptr || *folder != '/') return nullptr;
  run.folder << folder << "/";
  run.page_size = std::max<std::size_t>(::getpagesize(), block_unit);
  ::uname(&run.system);
  std::replace(std::begin(run.system.nodename), std::end(run.system.nodename), '/', '_');
  if (!read_run_header() || !map_host_header()) return nullptr;

  // The kernel uses the cycle counter only if it is steady, and the same on all processors.
  std::array<char, 16> source{};
  counts_cycles = read_start("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                             source) == "tsc\n";
  const long address = kernel(SYS_mmap, 0, sizeof(Process), PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address < 0) return nullptr;
  kernel(SYS_madvise, address, sizeof(Process), MADV_NOHUGEPAGE);
  kernel(SYS_madvise, address, sizeof(Process), MADV_WIPEONFORK);
  return reinterpret_cast<Process*>(address);
}

std::int32_t launcher_rank() {
  for (const char* name :
       {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "RANK", "PMIX_RANK", "SLURM_PROCID"}) {
    const char* value = variable(name);
    if (value == nullptr || *value < '0' || *value > '9') continue;
    // A batch script has this too, but is no rank.
    if (name == std::string_view("SLURM_PROCID") && variable("SLURM_STEP_ID") == nullptr) break;
    return static_cast<std::int32_t>(std::min<std::uint64_t>(number_after(value, ""), INT32_MAX));
  }
  return -1;
}

/// Numbers are reused, and containers have their own. The name stays the same across exec.
void name_file(Process& process) {
  std::array<char, 512> status{};
  const std::uint64_t started = number_after(read_start("/proc/self/stat", status), ")", 19);
  struct stat space {};
  kernel(SYS_newfstatat, AT_FDCWD, "/proc/self/ns/pid", &space, 0);
  process.path << run.folder.c_str() << run.system.nodename << "-" << process.pid << "-" << started
               << "-" << space.st_ino << process_suffix;
}

std::uint64_t bytes_dirtied_by_thread() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_oublock * 512;
}

/// Null if the limit or the disk leaves no room for it.
ProcessHeader* map_process_header(const Process& process) {
  if (const OwnFile earlier(process.path.c_str(), O_RDWR); earlier.number() >= 0) {
    if (kernel(SYS_lseek, earlier.number(), 0, SEEK_END) < long{block_unit}) return nullptr;
    return static_cast<ProcessHeader*>(earlier.map(0, run.page_size));
  }
  if (!claim(run.page_size, run.limit_bytes)) return nullptr;
  const std::uint64_t dirtied = bytes_dirtied_by_thread();
  const OwnFile file(process.path.c_str(), O_RDWR | O_CREAT | O_EXCL);
  void* memory =
      file.write_at(0, zeros.data(), run.page_size) == 0 ? file.map(0, run.page_size) : nullptr;
  if (memory == nullptr) {
    if (file.number() >= 0) kernel(SYS_unlinkat, AT_FDCWD, process.path.c_str(), 0);
    return nullptr;
  }
  auto* header = new (memory) ProcessHeader{.pid = process.pid, .size = run.page_size};
  header->first = moment_now();
  header->start_ns = header->first.monotonic_ns - read_clock(CLOCK_MONOTONIC);
  header->start_ns += read_clock(CLOCK_REALTIME);
  header->bytes_dirtied = bytes_dirtied_by_thread() - dirtied;
  std::memcpy(header->host.data(), run.system.nodename, sizeof run.system.nodename);
  return header;
}

bool open_process_file(Process& process) {
  process.pid = ::getpid();
  process.generation = ++run.generations;
  process.sharing = 1;
  name_file(process);
  process.header = map_process_header(process);
  if (process.header == nullptr) {
    add_atomically<std::uint64_t>(run.host->unrecorded_processes, 1);
    return false;
  }
  process.header->launcher_rank = launcher_rank();
  process.header->arguments = {};
  read_start("/proc/self/cmdline", process.header->arguments);
  take_sample(process);
  return true;
}

void before_fork() {
  if (Process* process = recorded_process()) ++process->sharing;
}

void in_forked_child() {
  // Not every kernel and emulator has wiped it.
  if (this_process_state->pid != ::getpid()) {
    kernel(SYS_madvise, this_process_state, sizeof(Process), MADV_DONTNEED);
  }
  recorded_process();
}

[[gnu::constructor]] void when_loaded() {
  recorded_process();
  if (this_process_state != nullptr) ::pthread_atfork(before_fork, nullptr, in_forked_child);
}

}  // namespace

bool Process::is_caller() const {
  if (!may_be_in_vfork && !may_share_memory.load(std::memory_order_relaxed)) return true;
  if (::getpid() != pid) return false;
  may_be_in_vfork = false;
  return true;
}

void expect_vfork() { may_be_in_vfork = true; }

void expect_shared_memory() { may_share_memory = true; }

Process* start_recording() {
  if (this_process_state == nullptr) {
    // A sanitizer's start-up makes calls before the C library has its environment.
    if (environ == nullptr || run.was_sought.load() || run.was_sought.exchange(true))
      return nullptr;
    this_process_state = join_run();
    if (this_process_state == nullptr) return nullptr;
  }
  Process& process = *this_process_state;
  auto state = process.state.load();
  if (state == Process::State::unstarted &&
      process.state.compare_exchange_strong(state, Process::State::starting)) {
    process.state = state = open_process_file(process) ? Process::State::on : Process::State::off;
  }
  return state == Process::State::on ? &process : nullptr;
}

std::uint64_t recording_id() { return run.id; }

Moment moment_now() {
  // A thread that is interrupted between the two clocks would get their rate wrong.
  constexpr std::uint64_t prompt_ticks = 1000;
  Moment moment;
  for (int tries = 0; tries < 5; ++tries) {
    moment = {ticks_now(), read_clock(CLOCK_MONOTONIC)};
    if (ticks_now() - moment.ticks < prompt_ticks) break;
  }
  return moment;
}

Block add_block(Process& process, std::size_t size) {
  ProcessHeader& header = *process.header;
  size = (size + run.page_size - 1) / run.page_size * run.page_size;
  // The last eighth is kept for the headers of later processes, where their calls are counted.
  if (!claim(size, run.limit_bytes - run.limit_bytes / 8)) {
    header.lack = over_limit;
    return {};
  }
  const std::uint64_t dirtied = bytes_dirtied_by_thread();
  const OwnFile file(process.path.c_str(), O_RDWR);
  const std::uint64_t offset = file.number() < 0 ? 0 : add_atomically(header.size, size);
  const int failure =
      offset + size > largest_file ? EFBIG : file.write_at(offset, zeros.data(), size);
  void* memory = failure == 0 ? file.map(offset, size) : nullptr;
  if (memory == nullptr) {
    header.lack = failure == 0 ? ENOMEM : failure;
    add_atomically(run.host->used_bytes, -size);
    std::uint64_t end = offset + size;
    __atomic_compare_exchange_n(&header.size, &end, offset, false, __ATOMIC_RELAXED,
                                __ATOMIC_RELAXED);
    return {};
  }
  // One call costs less than a fault on each page. Before Linux 5.14 it does nothing.
  constexpr int populate_write = 23;
  kernel(SYS_madvise, memory, size, populate_write);
  add_atomically(header.bytes_dirtied, bytes_dirtied_by_thread() - dirtied);

  auto* block = new (memory) BlockHeader{0, static_cast<std::uint32_t>(size), ::gettid()};
  __atomic_store_n(&block->magic, block_magic, __ATOMIC_RELEASE);
  return {static_cast<std::byte*>(memory), offset, size};
}

}  // namespace perdure::recording
