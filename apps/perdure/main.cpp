#include <cerrno>
#include <cstdio>

#include "base/log.hpp"
#include "command_line.hpp"
#include "verbs/verbs.hpp"

namespace perdure::cli {
namespace {

Result<Exit> run(std::span<char* const> arguments) {
  const std::vector<Verb> verbs{ls_verb(),     show_verb(),        status_verb(), verify_verb(),
                                prune_verb(),  rm_verb(),          pin_verb(),    unpin_verb(),
                                reject_verb(), accept_verb(),      flush_verb(),  copy_verb(),
                                import_verb(), fingerprint_verb(), export_verb(), diff_verb(),
                                models_verb(), run_verb(),         jobs_verb(),   suspend_verb(),
                                resume_verb(), preempt_verb(),     pool_verb(),   advise_verb(),
                                doctor_verb(), bench_verb(),       demo_verb()};
  const std::vector<std::string> words(arguments.begin() + 1, arguments.end());
  // Keeps results in order with warnings when both go to one file.
  (void)std::setvbuf(stdout, nullptr, _IOLBF, 0);
  PERDURE_ASSIGN(const Exit exit, run_command(verbs, words));
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    return system_failure("write to", "standard output", errno);
  }
  return exit;
}

}  // namespace
}  // namespace perdure::cli

int main(int argc, char** argv) {
  using perdure::cli::Exit;
  const auto outcome = perdure::without_exceptions([&] {
    return perdure::cli::run({argv, argv + argc});
  });
  if (!outcome.ok()) perdure::log_error(outcome.error().message);
  return static_cast<int>(outcome.value_or(Exit::failure));
}
