#include "usage.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>

#include "log.hpp"

namespace perdure::recording {
namespace {

/// About 50 ms of cycles. With many threads a sample takes long, and they come more seldom.
constexpr std::uint64_t sample_interval_ticks = std::uint64_t{1} << 27;
constexpr std::uint64_t cheap_thread_count = 16;

struct Threads {
  std::uint64_t count = 0;
  std::uint64_t runnable_ns = 0;
};

/// The kernel counts the wait for a core for each thread, and forgets it when that ends.
Threads survey_threads() {
  const OwnFile folder("/proc/self/task", O_RDONLY | O_DIRECTORY);
  alignas(dirent64) std::array<char, 512> entries{};
  Threads threads;
  for (long size = 0;
       (size = kernel(SYS_getdents64, folder.number(), entries.data(), entries.size())) > 0;) {
    for (long at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&entries[at]);
      at += entry->d_reclen;
      if (entry->d_name[0] == '.') continue;
      Text<48> path;
      path << "/proc/self/task/" << entry->d_name << "/schedstat";
      std::array<char, 64> text{};
      threads.runnable_ns += number_after(read_start(path.c_str(), text), "", 1);
      ++threads.count;
    }
  }
  return threads;
}

/// The most since the last sample, if that was the most ever, and else what it is now.
std::uint64_t resident_bytes(Process& process) {
  std::array<char, 1536> buffer{};
  const std::string_view status = read_start("/proc/self/status", buffer);
  const std::uint64_t peak = number_after(status, "VmHWM:") * 1024;
  const bool is_new_peak = peak > process.peak_resident_bytes;
  process.peak_resident_bytes = peak;
  return is_new_peak ? peak : number_after(status, "VmRSS:") * 1024;
}

}  // namespace

void take_sample(Process& process) {
  if (!process.is_caller() || process.is_sampling.exchange(true)) return;
  Usage usage = process.header->latest;
  const Threads threads = survey_threads();
  // After exec, the thread that goes on has been counted already.
  const bool follows_exec = process.peak_resident_bytes == 0 && usage.when.ticks != 0;
  if (!follows_exec && threads.runnable_ns > process.threads_runnable_ns) {
    usage.runnable_ns += threads.runnable_ns - process.threads_runnable_ns;
  }
  if (threads.count > 0) process.threads_runnable_ns = threads.runnable_ns;
  usage.resident_bytes = resident_bytes(process);

  // Unlike /proc/self/io, this leaves out children, which have samples of their own.
  rusage used{};
  ::getrusage(RUSAGE_SELF, &used);
  const std::uint64_t written = used.ru_oublock * 512;
  usage.device_bytes_read = used.ru_inblock * 512;
  usage.device_bytes_written = std::max(usage.device_bytes_written,
                                        written - std::min(written, process.header->bytes_dirtied));
  usage.cpu_ns = read_clock(CLOCK_PROCESS_CPUTIME_ID);
  usage.when = moment_now();

  process.header->latest = usage;
  process.next_sample_ticks =
      usage.when.ticks + sample_interval_ticks * (1 + threads.count / cheap_thread_count);
  log_usage(process, usage);
  process.is_sampling = false;
}

}  // namespace perdure::recording
