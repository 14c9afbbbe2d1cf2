#include "stepping_job.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "base/clock.hpp"
#include "kernels/hash.hpp"
#include "native_api.hpp"

namespace perdure::bench {
namespace {

std::uint64_t read_cap = 0;

/// Every read takes its turn, whether or not the page cache has the bytes.
void wait_for_read(std::size_t bytes) {
  static std::mutex mutex;
  static Instant free_at;
  constexpr Duration catching_up = std::chrono::milliseconds(20);
  std::unique_lock lock(mutex);
  const Instant done = free_at = std::max(free_at, real_clock().now() - catching_up) +
                                 Duration(bytes * 1'000'000'000 / read_cap);
  lock.unlock();
  std::this_thread::sleep_until(done);
}

/// After one round, consecutive numbers would still compress, and a save would beat its cap.
std::uint64_t scrambled(std::uint64_t word) {
  word = (word ^ word >> 31) * 0x9E3779B97F4A7C15;
  word = (word ^ word >> 32) * 0xD6E8FEB86659FD93;
  return word ^ word >> 29;
}

/// Step 0 sets all words. The others each change a stretch that begins where the last one ended.
void take_step(std::span<std::uint64_t> words, std::uint64_t step, std::uint64_t percent) {
  const std::size_t count = step == 0 ? words.size() : words.size() * percent / 100;
  for (std::size_t done = 0, at = step * count % words.size(); done < count; ++done) {
    words[at] = scrambled(step == 0 ? at + 1 : words[at] + step);
    if (++at == words.size()) at = 0;
  }
}

std::string result_of(std::span<const std::uint64_t> words) {
  return fmt::format("result {:016x}", hash_bytes(std::as_bytes(words)).low);
}

void announce(const std::string& line) {
  fmt::print("{}\n", line);
  (void)std::fflush(stdout);
}

Result<int> step_through(const Steps& steps) {
  // Left untouched, so that it takes memory only as it is restored.
  const auto memory = std::make_unique_for_overwrite<std::uint64_t[]>(steps.bytes / 8);
  const std::span words(memory.get(), steps.bytes / 8);
  perdure_checkpointer* opened = nullptr;
  PERDURE_TRY(check(perdure_open("steps", nullptr, &opened)));
  Handle state(opened, perdure_release);
  PERDURE_TRY(check(perdure_protect(opened, "words", words.data(), words.size_bytes(), nullptr)));
  std::int64_t step = 0;
  const perdure_status restored = perdure_restore(opened, PERDURE_NEWEST, &step);
  if (restored == PERDURE_NO_CHECKPOINT) take_step(words, 0, 100);
  if (restored < 0) PERDURE_TRY(check(restored));
  announce(fmt::format("started {}", step));

  while (static_cast<std::uint64_t>(step) < steps.last) {
    const Instant end = real_clock().now() + std::chrono::microseconds(steps.step_us);
    take_step(words, static_cast<std::uint64_t>(++step), steps.percent);
    std::this_thread::sleep_until(end);
    announce(fmt::format("step {}", step));
    while (static_cast<std::uint64_t>(step) == steps.hangs_at) ::pause();
    int yes = 0;
    PERDURE_TRY(check(perdure_should_stop(opened, &yes)));
    if (yes != 0) {
      PERDURE_TRY(check(perdure_suspend(state.release(), step)));
      return int{PERDURE_EXIT_SUSPENDED};
    }
    PERDURE_TRY(check(perdure_due(opened, &yes)));
    if (yes != 0) PERDURE_TRY(check(perdure_checkpoint(opened, step)));
  }
  if (steps.saves_at_the_end) PERDURE_TRY(check(perdure_checkpoint(opened, step)));
  PERDURE_TRY(check(perdure_close(state.release())));
  announce(result_of(words));
  return 0;
}

}  // namespace

Status write_steps(const std::string& folder, const Steps& steps) {
  const std::string path = folder + "/steps";
  std::ofstream file(path);
  file << fmt::format("{} {} {} {} {} {} {:d}\n", steps.bytes, steps.percent, steps.step_us,
                      steps.last, steps.hangs_at, steps.read_cap, steps.saves_at_the_end);
  return file.flush() ? Status{} : system_failure("write", path, errno);
}

std::string expected_result(const Steps& steps) {
  std::vector<std::uint64_t> words(steps.bytes / 8);
  for (std::uint64_t step = 0; step <= steps.last; ++step) take_step(words, step, steps.percent);
  return result_of(words);
}

int run_stepping_job() {
  Steps steps;
  std::ifstream("steps") >> steps.bytes >> steps.percent >> steps.step_us >> steps.last >>
      steps.hangs_at >> steps.read_cap >> steps.saves_at_the_end;
  read_cap = steps.read_cap;
  const Result<int> status =
      steps.bytes < 8 ? Error{ErrorKind::io, "no script"} : step_through(steps);
  if (!status.ok()) announce(status.error().message);
  return status.value_or(2);
}

}  // namespace perdure::bench

// The settings cap only what is written to a tier. This takes the C library's place for libperdure.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] ssize_t pread(int file, void* into, size_t bytes,
                                                        off_t at) {
  if (perdure::bench::read_cap != 0) perdure::bench::wait_for_read(bytes);
  return ::syscall(SYS_pread64, file, into, bytes, at);
}
