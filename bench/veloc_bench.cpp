// Times checkpoints and restarts through veloc.h alone, beside what the hardware allows.
// perdure-bench runs it and reads its "result NAME VALUE" lines, which are in seconds unless named
// otherwise. It is one file, so that it builds against any VeloC with one command:
//
//     mpicxx -std=c++17 -O2 veloc_bench.cpp -I$PREFIX/include -L$PREFIX/lib -lveloc-client -ldl

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <veloc.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace {

constexpr const char* usage =
    R"(usage: mpirun perdure-bench-veloc SETTINGS [KEY=VALUE...]

Writes checkpoints. The same command, with BENCH_RESTART set, restarts from the last of them.

  bytes=N        of each rank (default: 1073741824)
  regions=N      that they are split into (default: 1)
  checkpoints=N  to write, or that were written (default: 8)
  warm_up=N      of those, before the steady state (default: 3)
  pause_ms=N     between protecting and the first checkpoint (default: 0)
  folder=PATH    on the persistent tier's file system (default: .)
  limits=0|1     also time a plain copy and a direct write (default: 1)
)";

constexpr const char* series = "bench";
constexpr std::size_t page = 4096;
constexpr std::size_t huge_page = 2 << 20;

using Options = std::map<std::string, std::string>;

std::size_t number(const Options& options, const char* key) { return std::stoull(options.at(key)); }

constexpr std::size_t round_up(std::size_t value, std::size_t step) {
  return (value + step - 1) / step * step;
}

void check_system(bool success, const std::string& action) {
  if (!success) throw std::system_error(errno, std::generic_category(), "cannot " + action);
}

void check(int result, const char* call) {
  if (result != VELOC_SUCCESS) throw std::runtime_error(std::string(call) + " failed");
}

int rank() {
  int value = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &value);
  return value;
}

/// Lines the ranks up. Early ones sleep, since spinning would take a core from a flush.
void meet() {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;) usleep(200);
  MPI_Barrier(MPI_COMM_WORLD);
}

/// Collective. By default it prints the slowest rank's value.
void report(const char* name, double value, MPI_Op combine = MPI_MAX) {
  meet();
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, combine, MPI_COMM_WORLD);
  if (rank() == 0) std::printf("result %s %.9g\n", name, value);
  std::fflush(stdout);
}

/// Collective. How long `action` takes here, when all ranks start it together.
template <class Action>
double timed(const Action& action) {
  meet();
  const double start = MPI_Wtime();
  action();
  return MPI_Wtime() - start;
}

/// The application's data. Every word changes from one version to the next, and none compress.
class State {
 public:
  explicit State(std::size_t bytes) : words_(round_up(bytes, 8) / 8) {}

  const char* bytes() const { return reinterpret_cast<const char*>(words_.data()); }
  std::size_t size() const { return words_.size() * 8; }

  void become(std::size_t version) {
    for (std::size_t index = 0; index < words_.size(); ++index)
      words_[index] = word(version, index);
  }

  bool is(std::size_t version) const {
    for (std::size_t index = 0; index < words_.size(); ++index) {
      if (words_[index] != word(version, index)) return false;
    }
    return true;
  }

  void protect(std::size_t regions) {
    regions = std::min(regions, words_.size());
    for (std::size_t id = 0; id < regions; ++id) {
      const std::size_t first = words_.size() * id / regions;
      const std::size_t end = words_.size() * (id + 1) / regions;
      check(VELOC_Mem_protect(static_cast<int>(id), &words_[first], end - first, 8), "protecting");
    }
  }

 private:
  std::uint64_t word(std::uint64_t version, std::uint64_t index) const {
    const std::uint64_t mixed = (index + (version << 40) + (rank_ << 54)) * 0x9e3779b97f4a7c15;
    return (mixed ^ (mixed >> 32)) * 0xd6e8feb86659fd93;
  }

  std::uint64_t rank_ = static_cast<std::uint64_t>(rank());
  std::vector<std::uint64_t> words_;
};

/// Copies a whole number of pages to an address that starts one.
using Copy = void (*)(char* to, const char* from, std::size_t size);

#if defined(__x86_64__)
// A macro, since a function's instruction set can't depend on a template argument.
#define STREAMING_COPY(name, instructions, Vector, load, store)                           \
  [[gnu::target(instructions)]] void name(char* to, const char* from, std::size_t size) { \
    auto* const target = reinterpret_cast<Vector*>(to);                                   \
    const auto* const source = reinterpret_cast<const Vector*>(from);                     \
    for (std::size_t i = 0; i < size / sizeof(Vector); i += 4) {                          \
      const Vector a = load(source + i), b = load(source + i + 1);                        \
      const Vector c = load(source + i + 2), d = load(source + i + 3);                    \
      store(target + i, a), store(target + i + 1, b);                                     \
      store(target + i + 2, c), store(target + i + 3, d);                                 \
    }                                                                                     \
    _mm_sfence();                                                                         \
  }
STREAMING_COPY(copy_sse2, "sse2", __m128i, _mm_loadu_si128, _mm_stream_si128)
STREAMING_COPY(copy_avx, "avx", __m256i, _mm256_loadu_si256, _mm256_stream_si256)
STREAMING_COPY(copy_avx512, "avx512f", __m512i, _mm512_loadu_si512, _mm512_stream_si512)
#endif

std::vector<Copy> available_copies() {
  std::vector<Copy> copies{
      [](char* to, const char* from, std::size_t size) { memcpy(to, from, size); }};
#if defined(__x86_64__)
  copies.push_back(copy_sse2);
  if (__builtin_cpu_supports("avx")) copies.push_back(copy_avx);
  if (__builtin_cpu_supports("avx512f")) copies.push_back(copy_avx512);
#endif
  return copies;
}

/// Shared memory that is faulted in, on huge pages if the kernel allows. It lasts until exit.
char* map_shared_memory(std::size_t size) {
  const int file = memfd_create("copy limit", MFD_CLOEXEC);
  check_system(file >= 0 && fallocate(file, 0, 0, static_cast<off_t>(size)) == 0,
               "allocate shared memory");
  void* room = mmap(nullptr, size + huge_page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  check_system(room != MAP_FAILED, "reserve addresses");
  std::size_t room_size = size + huge_page;
  void* const memory = mmap(std::align(huge_page, size, room, room_size), size,
                            PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0);
  check_system(memory != MAP_FAILED, "map shared memory");
  close(file);
  memset(memory, 1, size);
  constexpr int madv_collapse = 25;  // Linux 6.1; older headers lack it.
  report("limit_has_huge_pages", madvise(memory, size, madv_collapse) == 0 ? 1 : 0, MPI_MIN);
  return static_cast<char*>(memory);
}

/// The least that a checkpoint could cost: one copy on one thread, then one direct write.
class Limits {
 public:
  /// Collective.
  Limits(const State& state, const std::string& folder)
      : state_(state),
        prefix_(folder + "/limit-" + std::to_string(getpid()) + '-' + std::to_string(rank()) + '-'),
        window_size_(std::min(round_up(state.size(), huge_page), largest_window)),
        window_(map_shared_memory(window_size_)) {
    double best = std::numeric_limits<double>::infinity();
    for (int pass = 0; pass < 2; ++pass) {
      for (const Copy candidate : available_copies()) {
        const double seconds = timed([&] { copy_with(candidate); });
        if (seconds < best) fastest_ = candidate;
        best = std::min(best, seconds);
      }
    }
  }
  Limits(const Limits&) = delete;
  Limits& operator=(const Limits&) = delete;

  /// The files stay until now, so that each write gets fresh blocks, as a checkpoint does.
  ~Limits() {
    while (files_ > 0) unlink((prefix_ + std::to_string(--files_)).c_str());
  }

  /// Collective.
  void measure() {
    const double copy = timed([&] { copy_with(fastest_); });
    report("copy", copy);
    bool direct = false;
    report("copy_and_write", copy + timed([&] { direct = write_file(); }));
    report("limit_is_direct", direct ? 1 : 0, MPI_MIN);
  }

 private:
  /// Far beyond any cache, so a larger state can pass through it at the same speed.
  static constexpr std::size_t largest_window = std::size_t{1} << 30;

  void copy_with(Copy copy) const {
    for (std::size_t done = 0; done < state_.size(); done += window_size_) {
      const std::size_t size = std::min(window_size_, state_.size() - done);
      const std::size_t whole = size / page * page;
      copy(window_, state_.bytes() + done, whole);
      memcpy(window_ + whole, state_.bytes() + done + whole, size - whole);
    }
  }

  /// Returns whether the file system allowed direct I/O. Each call covers the whole window, which
  /// lets the kernel keep the device's queue full.
  bool write_file() {
    const std::string path = prefix_ + std::to_string(files_++);
    const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    check_system(file >= 0, "create " + path);
    const bool direct = fcntl(file, F_SETFL, O_DIRECT) == 0;
    const std::size_t size = round_up(state_.size(), page);
    check_system(fallocate(file, 0, 0, static_cast<off_t>(size)) == 0 || errno == EOPNOTSUPP,
                 "allocate " + path);
    for (std::size_t done = 0; done < size;) {
      const std::size_t at = done % window_size_;
      const ssize_t count = write(file, window_ + at, std::min(window_size_ - at, size - done));
      check_system(count > 0, "write " + path);
      done += static_cast<std::size_t>(count);
    }
    check_system(fsync(file) == 0 && close(file) == 0, "sync " + path);
    return direct;
  }

  const State& state_;
  std::string prefix_;
  std::size_t window_size_;
  char* window_;
  Copy fastest_ = nullptr;
  int files_ = 0;
};

/// Writes out what earlier steps left in the page cache, so that the next doesn't pay for it.
void settle(const std::string& folder) {
  const int file = open(folder.c_str(), O_RDONLY | O_CLOEXEC);
  check_system(file >= 0 && syncfs(file) == 0 && close(file) == 0, "sync " + folder);
}

double proportional_set_bytes() {
  std::ifstream summary("/proc/self/smaps_rollup");
  double kib = 0;
  for (std::string word; summary >> word && word != "Pss:";) continue;
  summary >> kib;
  return kib * 1024;
}

/// Collective. Returns how long it took.
double initialize(const Options& options) {
  report("application_bytes", proportional_set_bytes(), MPI_SUM);
  const double seconds =
      timed([&] { check(VELOC_Init(MPI_COMM_WORLD, options.at("settings").c_str()), "Init"); });
  meet();
  Dl_info origin{};
  if (rank() == 0 && dladdr(dlsym(RTLD_DEFAULT, "VELOC_Init"), &origin) != 0) {
    std::printf("library %s\n", origin.dli_fname);
    std::fflush(stdout);
  }
  return seconds;
}

void write_checkpoints(const Options& options, State& state) {
  const std::string& folder = options.at("folder");
  state.become(1);
  const auto limits =
      number(options, "limits") != 0 ? std::make_unique<Limits>(state, folder) : nullptr;
  settle(folder);
  initialize(options);
  state.protect(number(options, "regions"));
  usleep(static_cast<useconds_t>(number(options, "pause_ms") * 1000));

  for (std::size_t version = 1; version <= number(options, "checkpoints"); ++version) {
    const bool steady = version > number(options, "warm_up");
    if (version > 1) {
      settle(folder);
      if (limits && steady) limits->measure();
      state.become(version);
    }
    meet();
    const double start = MPI_Wtime();
    check(VELOC_Checkpoint(series, static_cast<int>(version)), "Checkpoint");
    const double blocked = MPI_Wtime() - start;
    check(VELOC_Checkpoint_wait(), "Checkpoint_wait");
    const double flushed = MPI_Wtime() - start;
    if (version == 1) report("first_blocked", blocked);
    if (steady) report("blocked", blocked);
    if (steady) report("flushed", flushed);
  }
}

void restart(const Options& options, State& state) {
  const double initializing = initialize(options);
  state.protect(number(options, "regions"));
  int version = 0;
  const double seconds = timed([&] {
    version = VELOC_Restart_test(series, 0);
    check(VELOC_Restart(series, version), "Restart");
  });
  meet();
  const std::size_t newest = number(options, "checkpoints");
  if (static_cast<std::size_t>(version) != newest || !state.is(newest)) {
    throw std::runtime_error("the restart gave other data than the last checkpoint held");
  }
  report("restart", seconds);
  report("init_and_restart", initializing + seconds);
}

void run(const std::vector<std::string>& arguments) {
  if (arguments.empty() || arguments[0][0] == '-') throw std::invalid_argument(usage);
  Options options{{"bytes", "1073741824"}, {"regions", "1"}, {"checkpoints", "8"}, {"warm_up", "3"},
                  {"pause_ms", "0"},       {"folder", "."},  {"limits", "1"}};
  for (auto argument = arguments.begin() + 1; argument != arguments.end(); ++argument) {
    const std::size_t equals = argument->find('=');
    const auto option = options.find(argument->substr(0, equals));
    if (equals == std::string::npos || option == options.end()) throw std::invalid_argument(usage);
    option->second = argument->substr(equals + 1);
  }
  options["settings"] = arguments[0];

  State state(number(options, "bytes"));
  // A variable, since a restart under another command line earns a warning.
  if (std::getenv("BENCH_RESTART") == nullptr) {
    write_checkpoints(options, state);
  } else {
    restart(options, state);
  }
  check(VELOC_Finalize(1), "Finalize");
}

}  // namespace

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  try {
    run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "perdure-bench-veloc: %s\n", error.what());
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  MPI_Finalize();
  return 0;
}
