#include "server.hpp"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <stdexcept>

#include "base/text.hpp"

namespace perdure {

S3Server::S3Server(const std::string& kind) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::runtime_error("cannot make a socket pair");
  }
  socket_ = Descriptor(ends[0]);
  {
    const Descriptor theirs(ends[1]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDOUT_FILENO);
    std::array<std::string, 4> words{"python3", "-B", PERDURE_S3_SERVERS, kind};
    const std::array<char*, 5> arguments{words[0].data(), words[1].data(), words[2].data(),
                                         words[3].data(), nullptr};
    if (posix_spawnp(&process_, "python3", &actions, nullptr, arguments.data(), environ) != 0) {
      missing_ = "python3 is not on PATH";
    }
    posix_spawn_file_actions_destroy(&actions);
  }
  if (!missing_.empty()) return;
  const std::string greeting = read_line();
  if (!greeting.starts_with("AWS_")) {
    missing_ = greeting;
    return;
  }
  for (const std::string_view entry : split(greeting, '\t')) environment_.emplace_back(entry);
}

S3Server::~S3Server() {
  socket_ = Descriptor();
  if (process_ != 0) ::waitpid(process_, nullptr, 0);
}

std::string S3Server::ask(const std::string& command) {
  const std::string line = command + '\n';
  ::send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL);
  return read_line();
}

std::string S3Server::read_line() {
  std::string line;
  for (char c = 0; ::read(socket_.get(), &c, 1) == 1; line += c) {
    if (c == '\n') return line;
  }
  throw std::runtime_error("the S3 server has ended");
}

S3Server& seaweedfs() {
  static S3Server server("seaweedfs");
  return server;
}

S3Server& mock_s3() {
  static S3Server server("mock");
  return server;
}

}  // namespace perdure
