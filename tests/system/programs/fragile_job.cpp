// A job whose last rank comes to grief while one version is restored.
//
//     fragile_job native|veloc write VERSION...
//     fragile_job native|veloc kill|exit|reject|pause|misfit VERSION
//
// The second form prints the version that it ends up with. `pause` says "restoring", and waits for
// a line or the end of input.

#include <mpi.h>
#include <veloc.h>

#include <csignal>
#include <iostream>
#include <perdure/perdure.hpp>
#include <string>
#include <vector>

namespace {

struct Script {
  std::string action;
  std::vector<int> versions;
  bool is_last_rank = true;

  bool does(const std::string& what, int version) const {
    return action == what && versions.at(0) == version;
  }

  void while_restoring(int version) const {
    if (!is_last_rank) return;
    if (does("kill", version)) (void)std::raise(SIGKILL);
    if (does("exit", version)) std::exit(3);
    if (!does("pause", version)) return;
    std::cout << "restoring\n" << std::flush;
    std::cin.get();
  }
};

void require(bool holds) {
  if (!holds) throw std::runtime_error("a call failed");
}

int run_native(const Script& script, bool uses_mpi) {
  perdure::Checkpointer run =
      uses_mpi ? perdure::Checkpointer("state", MPI_COMM_WORLD) : perdure::Checkpointer("state");
  int step = 0;
  run.protect("step", step);
  run.protect_serialized(
      "mesh", [](std::ostream&) {}, [&](std::istream&) { script.while_restoring(step); });
  if (script.action == "write") {
    for (const int version : script.versions) {
      run.checkpoint(step = version);
      run.wait();
    }
  } else {
    int extra = 0;
    if (script.action == "misfit") run.protect("extra", extra);
    while (run.restore() && script.does("reject", step)) run.reject("it is cursed");
  }
  run.close();
  return step;
}

int run_veloc(const Script& script, bool uses_mpi) {
  require((uses_mpi ? VELOC_Init(MPI_COMM_WORLD, "") : VELOC_Init_single(0, "")) == VELOC_SUCCESS);
  int step = 0;
  VELOC_Mem_protect(script.action == "misfit" ? 1 : 0, &step, 1, sizeof step);
  if (script.action == "write") {
    for (const int version : script.versions) {
      require(VELOC_Checkpoint("state", step = version) == VELOC_SUCCESS);
    }
  }
  for (bool is_done = script.action == "write"; !is_done;) {
    const int version = VELOC_Restart_test("state", 0);
    require(version > 0 && VELOC_Restart_begin("state", version) == VELOC_SUCCESS);
    const bool recovered = VELOC_Recover_mem() == VELOC_SUCCESS;
    script.while_restoring(step);
    is_done = !script.does("reject", step);
    VELOC_Restart_end(recovered && (is_done || !script.is_last_rank) ? 1 : 0);
    require(recovered);
  }
  require(VELOC_Finalize(1) == VELOC_SUCCESS);
  return step;
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::string> words(argv + 1, argv + argc);
  const bool uses_mpi = std::erase(words, "--mpi") > 0;
  int rank = 0;
  int ranks = 1;
  if (uses_mpi) {
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  }
  int status = 0;
  try {
    Script script{words.at(1), {}, rank == ranks - 1};
    for (std::size_t at = 2; at < words.size(); ++at)
      script.versions.push_back(std::stoi(words[at]));
    const int step = (words[0] == "native" ? run_native : run_veloc)(script, uses_mpi);
    if (rank == 0) std::cout << step << '\n';
  } catch (const std::exception& error) {
    std::cerr << "fragile_job: " << error.what() << '\n';
    status = 2;
  }
  if (uses_mpi) MPI_Finalize();
  return status;
}
