#include <unistd.h>

#include <array>
#include <climits>
#include <utility>

#include "command_line.hpp"
#include "system/companion.hpp"
#include "verbs/verbs.hpp"

namespace {

/// A short cut to the profiler beside this program, taken before any library is initialised:
/// Highway 1.0 then spends 4 ms on calibrating a timer, which is longer than a query takes. So this
/// may use only system calls and the stack. If it returns, the verb does the same, or says why not.
void become_profiler_early(int argc, char** argv, char** environment) {
  if (argc < 2 || std::string_view(argv[1]) != "profile") return;
  constexpr std::string_view name = perdure::cli::profile_companion.program;
  std::array<char, PATH_MAX + name.size() + 1> path{};
  const ssize_t size = ::readlink("/proc/self/exe", path.data(), PATH_MAX);
  if (size <= 0 || size == PATH_MAX) return;
  char* const own_name = path.data() + std::string_view(path.data()).rfind('/') + 1;
  own_name[name.copy(own_name, name.size())] = '\0';
  char* const called_as = std::exchange(argv[0], path.data());
  ::execve(path.data(), argv, environment);
  argv[0] = called_as;
}

// Other C libraries don't pass the arguments.
#ifdef __GLIBC__
[[gnu::used, gnu::section(".preinit_array")]] auto* const before_libraries = become_profiler_early;
#endif

}  // namespace

int main(int argc, char** argv) {
  using namespace perdure::cli;
  std::vector<Verb> verbs{ls_verb(),     show_verb(),        status_verb(), verify_verb(),
                          prune_verb(),  rm_verb(),          pin_verb(),    unpin_verb(),
                          reject_verb(), accept_verb(),      flush_verb(),  copy_verb(),
                          import_verb(), fingerprint_verb(), export_verb()};
  for (Verb& verb : verbs) verb.reports_damage = true;
  verbs.insert(verbs.end(),
               {diff_verb(), profile_verb(), stagger_verb(), models_verb(), run_verb(), jobs_verb(),
                suspend_verb(), resume_verb(), preempt_verb(), pool_verb(), advise_verb(),
                fabric_verb(), doctor_verb(), bench_verb(), demo_verb()});
  return run_program(verbs, std::vector<std::string>(argv + 1, argv + argc));
}
