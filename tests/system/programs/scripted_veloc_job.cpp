// As scripted_job.cpp, on VeloC's API, with its commands open, checkpoint, wait, restore and close.
//
//   scripted_veloc_job --mpi SETTINGS_FILE
//
// A wait answers "ok", and a call that fails "error".

#include <mpi.h>
#include <unistd.h>
#include <veloc.h>

#include <iostream>
#include <sstream>
#include <string>
#include <utility>

#include "job_state.hpp"

namespace {

std::string answer_for(int code) { return code == VELOC_SUCCESS ? "ok" : "error"; }

class VelocRank {
 public:
  explicit VelocRank(std::string settings_file) : settings_file_(std::move(settings_file)) {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  }

  std::string obey(const std::string& line) {
    std::istringstream words(line);
    std::string verb;
    words >> verb;
    if (verb == "open") return open(words);
    if (verb == "restore") return restore();
    if (verb == "wait") return answer_for(VELOC_Checkpoint_wait());
    if (verb == "close") return answer_for(VELOC_Finalize(1));
    if (verb != "checkpoint") return "unknown command " + verb;
    int version = 0;
    words >> version;
    state_.fill({seed_, version}, rank_);
    return answer_for(VELOC_Checkpoint(name_.c_str(), version));
  }

 private:
  std::string open(std::istream& words) {
    std::size_t bytes = 0;
    words >> seed_ >> bytes >> name_;
    state_.words.resize(bytes / sizeof(std::uint64_t));
    int code = VELOC_Init(MPI_COMM_WORLD, settings_file_.c_str());
    if (code == VELOC_SUCCESS) code = VELOC_Mem_protect(0, &state_.stamp, 1, sizeof state_.stamp);
    if (code == VELOC_SUCCESS) {
      code = VELOC_Mem_protect(1, state_.words.data(), state_.words.size(), sizeof(std::uint64_t));
    }
    return answer_for(code);
  }

  std::string restore() {
    const int version = VELOC_Restart_test(name_.c_str(), 0);
    if (version == VELOC_FAILURE) return "error";
    if (version < 0) return "none";
    if (VELOC_Restart(name_.c_str(), version) != VELOC_SUCCESS) return "error";
    if (state_.stamp.version != version || !state_.is_intact(rank_)) return "wrong bits";
    return std::to_string(version) + ' ' + std::to_string(state_.stamp.seed);
  }

  std::string settings_file_;
  std::string name_;
  int rank_ = 0;
  std::uint64_t seed_ = 0;
  JobState state_;
};

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  VelocRank rank(argv[argc - 1]);
  std::cout << "pid " << ::getpid() << std::endl;
  for (std::string line; std::getline(std::cin, line);) std::cout << rank.obey(line) << std::endl;
  MPI_Finalize();
  return 0;
}
