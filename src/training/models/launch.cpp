#include "training/models/launch.hpp"

#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <filesystem>

#include "base/environment.hpp"
#include "base/spawn.hpp"
#include "checkpoint/engine/daemon_launch.hpp"
#include "checkpoint/engine/local_socket.hpp"

namespace perdure::models {
namespace {

Result<pid_t> spawn_keeper(const std::string& program, const Descriptor& input,
                           const std::vector<std::string>& environment) {
  return spawn_child({{program, "--for-models"}, environment, input.get()});
}

Status launch_keeper(const Settings& settings, const Bytes& order,
                     const std::vector<std::string>& environment) {
  const Result<std::string> program = find_daemon_program(settings);
  if (!program.ok()) return program.error().within("the model cache needs perdured");
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return system_failure("start", *program, errno);
  }
  const Descriptor ours(ends[0]);
  PERDURE_ASSIGN(const pid_t child, spawn_keeper(*program, Descriptor(ends[1]), environment));
  const Status sent = send_packet(ours, order);
  const Result<Bytes> answer = sent.ok() ? receive_packet(ours, settings.timeout) : sent.error();
  // It has only forked the keeper, and ended.
  while (::waitpid(child, nullptr, answer.ok() ? 0 : WNOHANG) < 0 && errno == EINTR) {
  }
  if (!answer.ok()) return answer.error().within(*program + " didn't start");
  Decoder in(*answer);
  return in.number(1) == 1 ? Status{} : in.error();
}

}  // namespace

Launch launcher_of(SettingsSources sources, const Site& site) {
  std::error_code gone;
  Encoder out;
  out.text(std::filesystem::current_path(gone).string());
  out.text(site.series().name);
  out.text(sources.file);
  out.number(sources.overrides.size());
  for (const auto& [key, value] : sources.overrides) {
    out.text(key);
    out.text(value);
  }
  if (!sources.environment) sources.environment = environment_with({});
  return [settings = site.settings(), order = std::move(out).bytes(),
          environment = *std::move(sources.environment)] {
    return launch_keeper(settings, order, environment);
  };
}

Result<Site> read_launch_order() {
  PERDURE_ASSIGN(const Bytes order,
                 receive_packet(Descriptor(::dup(STDIN_FILENO)), std::chrono::minutes(1)));
  Decoder in(order);
  [[maybe_unused]] const int moved = ::chdir(in.text().c_str());
  std::string cache = in.text();
  SettingsSources sources{.file = in.text()};
  sources.overrides.resize(in.count());
  for (auto& setting : sources.overrides) setting = {in.text(), in.text()};
  if (!in.finished()) return Error{ErrorKind::unsupported, "perdured is of another release"};
  PERDURE_ASSIGN(LoadedSettings loaded, load_settings(sources));
  return Site::find(std::move(loaded.settings), std::move(cache), IfMissing::fail);
}

void report_launch(const Status& outcome) {
  Encoder out;
  out.number(outcome.ok() ? 1 : 0);
  if (!outcome.ok()) out.error(outcome.error());
  (void)send_packet(Descriptor(::dup(STDIN_FILENO)), out.bytes());
}

}  // namespace perdure::models
