// A job whose ranks each read commands from their standard input, and answer each with one line.
// With --mpi it is one of several ranks. Other arguments only make for another command line.
//
//   open SEED BYTES NAME                   ok
//   resize BYTES, seed SEED                ok
//   map PATH                               ok; that file is a region, which the caller may change
//   checkpoint V, commit, fence            ok, or: earlier MESSAGE
//   begin V, start V, abort, close         ok
//   wait                                   the level
//   check                                  agrees through V, left at V in REGION, or undecided
//   select [V]                             none, or the version
//   restore [V]                            none, or the version and the seed of its writer
//   fork                                   ok, once a child has called exit
//   die                                    nothing: it takes SIGKILL
//
// A call that fails answers: error MESSAGE. It prints "pid N" first, and exits at the end of input.

#include <fcntl.h>
#include <mpi.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <optional>
#include <perdure/perdure.hpp>
#include <sstream>
#include <string>

#include "job_state.hpp"

namespace {

std::string describe(const perdure::Taken& taken) {
  return taken.earlier_failure ? "earlier " + *taken.earlier_failure : "ok";
}

std::string describe(perdure::Level level) {
  constexpr std::array names{"none", "staged", "local", "redundant", "durable"};
  return names.at(static_cast<std::size_t>(level));
}

std::string describe(const perdure::Comparison& comparison) {
  if (comparison.verdict == perdure::Verdict::undecided) return "undecided";
  if (comparison.verdict == perdure::Verdict::same) {
    return "agrees through " + std::to_string(comparison.agreed_through.value_or(-1));
  }
  return "left at " + std::to_string(comparison.version.value_or(-1)) + " in " + comparison.region;
}

std::string fork_and_exit() {
  const pid_t child = ::fork();
  if (child == 0) std::exit(0);
  int status = -1;
  ::waitpid(child, &status, 0);
  return status == 0 ? "ok" : "error the child ended with " + std::to_string(status);
}

class Rank {
 public:
  explicit Rank(bool uses_mpi) : uses_mpi_(uses_mpi) {
    if (uses_mpi) MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  }

  std::string obey(const std::string& line) {
    std::istringstream words(line);
    std::string verb;
    words >> verb;
    if (verb == "open") return open(words);
    if (verb == "resize") return resize(words);
    if (verb == "seed" && words >> seed_) return "ok";
    if (verb == "map") return map(words);
    if (verb == "fork") return fork_and_exit();
    if (verb == "die") std::raise(SIGKILL);
    std::int64_t version = PERDURE_SELECTED;
    if (!words.eof()) words >> version;
    return call(verb, version);
  }

  void release() { series_.reset(); }

 private:
  std::string resize(std::istream& words) {
    std::size_t bytes = 0;
    words >> bytes;
    state_.words.resize(bytes / sizeof(std::uint64_t));
    return "ok";
  }

  std::string open(std::istream& words) {
    resize(words >> seed_);
    std::string name;
    std::getline(words >> std::ws, name);
    uses_mpi_ ? series_.emplace(name, MPI_COMM_WORLD) : series_.emplace(name);
    series_->protect("stamp", state_.stamp);
    // A region's name is never a path.
    series_->protect("../the words/..", state_.words);
    return "ok";
  }

  std::string map(std::istream& words) {
    std::string path;
    std::getline(words >> std::ws, path);
    const std::size_t size = std::filesystem::file_size(path);
    const int file = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
    void* const bytes = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    ::close(file);
    if (bytes == MAP_FAILED) return "error cannot map " + path;
    series_.value().protect(std::filesystem::path(path).filename().string(),
                            static_cast<std::uint8_t*>(bytes), perdure::Shape{{size}});
    return "ok";
  }

  std::string call(const std::string& verb, std::int64_t version) {
    perdure::Checkpointer& series = series_.value();
    if (verb == "checkpoint" || verb == "begin" || verb == "start") {
      state_.fill({seed_, version}, rank_);
    }
    if (verb == "checkpoint") return describe(series.checkpoint(version));
    if (verb == "commit") return describe(series.commit());
    if (verb == "fence") return describe(series.fence());
    if (verb == "wait") return describe(series.wait());
    if (verb == "check") return describe(series.check_reference());
    if (verb == "restore") return restore(version);
    if (verb == "select") {
      const perdure::Found found = series.select(version);
      return found ? std::to_string(*found) : "none";
    }
    if (verb == "begin") {
      series.begin(version);
      series.add_all();
    } else if (verb == "start") {
      series.start(version);
    } else if (verb == "abort") {
      series.abort();
    } else if (verb == "close") {
      series.close();
    } else {
      return "unknown command " + verb;
    }
    return "ok";
  }

  std::string restore(std::int64_t version) {
    state_.fill({}, rank_);
    const perdure::Found found = series_->restore(version);
    if (state_.stamp.version != found.value_or(-1) || !state_.is_intact(rank_)) return "wrong bits";
    return found ? std::to_string(*found) + ' ' + std::to_string(state_.stamp.seed) : "none";
  }

  bool uses_mpi_;
  int rank_ = 0;
  std::uint64_t seed_ = 0;
  JobState state_;
  std::optional<perdure::Checkpointer> series_;
};

}  // namespace

int main(int argc, char** argv) {
  const bool uses_mpi = argc > 1 && std::string(argv[1]) == "--mpi";
  int provided = 0;
  if (uses_mpi) MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);

  // Static, so that a forked child's exit runs the checkpointer's destructor.
  static Rank rank(uses_mpi);
  std::cout << "pid " << ::getpid() << std::endl;
  for (std::string line; std::getline(std::cin, line);) {
    try {
      std::cout << rank.obey(line) << std::endl;
    } catch (const perdure::Error& error) {
      std::cout << "error " << error.what() << std::endl;
    }
  }
  rank.release();
  if (uses_mpi) MPI_Finalize();
  return 0;
}
