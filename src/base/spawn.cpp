#include "base/spawn.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <array>

#include "base/text.hpp"

namespace perdure {
namespace {

/// A stream of this process that is passed on may be closed.
bool is_open(int descriptor) { return ::fcntl(descriptor, F_GETFD) >= 0; }

}  // namespace

Result<pid_t> spawn_child(ChildPlan plan) {
  const std::vector<char*> arguments = exec_array(plan.command);
  const std::vector<char*> variables = exec_array(plan.environment);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  const std::array<std::optional<int>, 3> streams{plan.input, plan.output, plan.errors};
  // These come first, since where a stream is closed, one of them may have taken its number.
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) {
    const std::optional<int> given = streams.at(static_cast<std::size_t>(stream));
    if (given && is_open(*given)) ::posix_spawn_file_actions_adddup2(&actions, *given, stream);
  }
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) {
    if (streams.at(static_cast<std::size_t>(stream))) continue;
    ::posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
  }
  if (!plan.folder.empty()) ::posix_spawn_file_actions_addchdir_np(&actions, plan.folder.c_str());
#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 34
  if (plan.closes_other_descriptors) {
    ::posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  }
#endif
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  if (plan.leads_group) ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

  pid_t child = 0;
  const auto start = plan.searches_path ? ::posix_spawnp : ::posix_spawn;
  const int cause =
      start(&child, arguments[0], &actions, &attributes, arguments.data(), variables.data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (cause == 0) return child;
  const std::string place = plan.folder.empty() ? "" : " in " + plan.folder;
  return system_failure("run", printable(plan.command.front() + place), cause);
}

std::vector<char*> exec_array(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace perdure
