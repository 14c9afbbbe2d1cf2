// Does what each line of its input says with a far array of 32 MiB, and answers with a line.

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <perdure/checkpointer.hpp>
#include <perdure/far_resource.hpp>
#include <thread>

namespace {

using Word = std::uint64_t;
using Array = perdure::FarArray<Word>;

constexpr std::size_t words = std::size_t{4} << 20;
constexpr std::size_t threads = 4;
/// Two to a page, since tests are built without optimisation.
constexpr std::size_t stride = 256;
constexpr std::size_t places = words / stride;

std::atomic<bool> exits_on_failure = false;

/// Each thread has a word of its own in each place. Half of them scan, and the others jump about.
std::string step(Array& data, Word from) {
  std::atomic<std::size_t> wrong = 0;
  std::vector<std::thread> workers;
  workers.reserve(threads);
  for (std::size_t thread = 0; thread < threads; ++thread) {
    workers.emplace_back([&, thread] {
      const bool jumps = thread % 2 == 1;
      for (std::size_t turn = 0; turn < (jumps ? places / 32 : places); ++turn) {
        const std::size_t index = (jumps ? turn * 7919 % places : turn) * stride + thread;
        if (data[index] != from * (index + 1)) ++wrong;
        data[index] += index + 1;
      }
    });
  }
  for (std::thread& worker : workers) worker.join();
  return std::to_string(wrong) + " wrong";
}

std::string peak_kib() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  status >> word;
  return word;
}

std::string use_a_fork(Array& data) {
  const pid_t child = ::fork();
  if (child == 0) {
    const perdure_status status = perdure_far_pin(data.region().handle(), 0, 1);
    { const Array closed = std::move(data); }
    ::_exit(status == PERDURE_ERROR_WRONG_STATE ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  return "child gave " + std::to_string(status);
}

/// Blocks that are given back must join, or the last wouldn't fit.
std::string use_containers() {
  constexpr std::size_t size = std::size_t{1} << 20;
  perdure::FarResource far{"containers", size};
  {
    std::pmr::vector<Word> grown(&far);
    std::pmr::unsynchronized_pool_resource nodes{&far};
    std::pmr::map<Word, Word> squares(&nodes);
    for (Word value = 0; value < 20000; ++value) {
      grown.push_back(value);
      if (value % 10 == 0) squares[value] = value * value;
    }
    for (const auto& [value, square] : squares) {
      if (grown[value] * value != square) return "wrong";
    }
  }
  void* const all = far.allocate(size);
  try {
    return far.allocate(1) == all ? "given twice" : "overfull";
  } catch (const std::bad_alloc&) {
    return "full";
  }
}

class Job {
 public:
  Job() : data_("data", words, options()) {}

  std::string obey(const std::string& command) {
    if (command == "step") return step(data_, steps_++);
    if (command == "steps") return std::to_string(steps_);
    if (command == "peak") return peak_kib();
    if (command == "fork") return use_a_fork(data_);
    if (command == "containers") return use_containers();
    if (command == "checkpoint") {
      checkpointer().checkpoint(static_cast<std::int64_t>(steps_));
      checkpointer().wait();
    } else if (command == "restore") {
      checkpointer().restore();
    } else if (command == "page_out") {
      data_.advise(perdure::FarAdvice::page_out);
    } else if (command == "pin") {
      data_.pin(0, words / 16);
    } else if (command == "exit_on_failure") {
      static const Array closed_at_exit = std::move(data_);
      exits_on_failure = true;
      return std::to_string(closed_at_exit[0]);
    } else if (command == "exit") {
      std::exit(0);
    }
    return "ok";
  }

 private:
  static perdure::FarOptions options() {
    perdure::FarOptions options;
    options.on_failure = [](const perdure::Error& error) {
      std::cout << "callback: " << error.what() << std::endl;
      if (exits_on_failure) std::exit(3);
    };
    return options;
  }

  perdure::Checkpointer& checkpointer() {
    if (!checkpointer_) {
      checkpointer_.emplace("far");
      checkpointer_->protect("data", data_);
      checkpointer_->protect("steps", steps_);
    }
    return *checkpointer_;
  }

  Array data_;
  Word steps_ = 0;
  std::optional<perdure::Checkpointer> checkpointer_;
};

}  // namespace

int main(int argc, char** argv) {
  // After the libraries are loaded, since that user may not reach the build.
  if (argc > 1 && ::setuid(static_cast<uid_t>(std::stoi(argv[1]))) != 0) return 2;
  std::optional<Job> job;
  for (std::string command; std::getline(std::cin, command);) {
    try {
      if (!job) job.emplace();
      std::cout << job->obey(command) << std::endl;
    } catch (const perdure::Error& error) {
      std::cout << "error " << error.status() << ": " << error.what() << std::endl;
    }
  }
  return 0;
}
