#include "jobs/criu.hpp"

#include <unistd.h>

#include "base/text.hpp"
#include "base/text_file.hpp"
#include "output/phrases.hpp"
#include "system/child_process.hpp"
#include "system/programs.hpp"

namespace perdure::cli {
namespace {

constexpr int least_criu_version = 4;
constexpr std::string_view criu_log = "criu.log";
constexpr std::string_view criu_pid_file = "criu.pid";

/// The first few errors, without where in CRIU's source they arose.
std::string errors_among(const std::vector<std::string_view>& lines) {
  std::vector<std::string> errors;
  for (const std::string_view line : lines) {
    const std::size_t start = line.find("Error (");
    const std::size_t end = line.find("): ", start);
    if (end != std::string_view::npos && errors.size() < 2)
      errors.push_back(printable(line.substr(end + 3)));
  }
  return errors.empty() ? "it gives no reason" : joined(errors, "; ");
}

}  // namespace

Result<Criu> Criu::find() {
  std::optional<std::string> program = find_program("criu");
  if (!program) program = find_program("/usr/sbin/criu");
  if (!program) {
    return make_error(ErrorKind::not_found,
                      "--transparent needs CRIU {} or later, and `criu` is not on PATH",
                      least_criu_version);
  }
  PERDURE_ASSIGN(const ProgramOutput about, run_to_end({*program, "--version"}));
  const std::string line = about.lines.empty() ? "" : about.lines.front();
  const std::string version = line.substr(line.rfind(' ') + 1);
  if (whole_number<int>(version.substr(0, version.find('.'))).value_or(0) < least_criu_version) {
    return make_error(ErrorKind::unsupported,
                      "--transparent needs CRIU {} or later, since older ones fail on recent "
                      "kernels, and {} is version {}",
                      least_criu_version, *program, in_quotes(version));
  }
  const Criu criu(*program, ::geteuid() == 0);
  std::vector<std::string> check{*program, "check"};
  if (!criu.is_privileged_) check.emplace_back("--unprivileged");
  PERDURE_ASSIGN(const ProgramOutput checked, run_to_end(check));
  if (checked.status == 0) return criu;
  return make_error(ErrorKind::denied,
                    "`criu check` fails: {}; CRIU needs root or CAP_CHECKPOINT_RESTORE, and a "
                    "kernel that supports it",
                    errors_among({checked.lines.begin(), checked.lines.end()}));
}

std::vector<std::string> Criu::command(const char* verb, const std::string& images) const {
  std::vector<std::string> words{program_, verb, "--images-dir", images, "--file-locks"};
  // The job must end up in the cgroup of its new allocation, and not in the old one.
  words.insert(words.end(), {"--manage-cgroups=ignore", "--log-file", std::string(criu_log)});
  if (!is_privileged_) words.emplace_back("--unprivileged");
  return words;
}

std::vector<std::string> Criu::dump(pid_t root, const std::string& images, bool goes_on) const {
  std::vector<std::string> words = command("dump", images);
  words.insert(words.end(), {"--tree", std::to_string(root)});
  if (goes_on) words.emplace_back("--leave-running");
  return words;
}

std::vector<std::string> Criu::restore(const std::string& images,
                                       const std::array<std::uint64_t, 2>& old_pipes) const {
  std::vector<std::string> words = command("restore", images);
  words.insert(words.end(),
               {"--restore-detached", "--pidfile", fmt::format("{}/{}", images, criu_pid_file),
                "--inherit-fd", fmt::format("fd[1]:pipe:[{}]", old_pipes[0]), "--inherit-fd",
                fmt::format("fd[2]:pipe:[{}]", old_pipes[1])});
  return words;
}

Result<pid_t> Criu::restored_root(const std::string& images) {
  PERDURE_ASSIGN(const std::string text,
                 read_small_file(fmt::format("{}/{}", images, criu_pid_file)));
  const pid_t root = whole_number<pid_t>(trimmed(text)).value_or(0);
  if (root > 0) return root;
  return Error{ErrorKind::io, "CRIU didn't say which process it restored"};
}

std::string Criu::complaint(const std::string& images) {
  const std::string log = read_small_file(fmt::format("{}/{}", images, criu_log)).value_or("");
  return errors_among(split(log, '\n'));
}

bool Criu::is_byproduct(std::string_view name) {
  return name == criu_log || name == criu_pid_file || name.starts_with("stats-");
}

}  // namespace perdure::cli
