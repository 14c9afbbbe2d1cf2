#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <string>

#include "net/network.hpp"

namespace perdure::net {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;

/// Why the tests over UCX skip, or empty.
#if defined(__SANITIZE_THREAD__)
inline constexpr std::string_view why_no_ucx = "UCX and ThreadSanitizer both hook memory calls";
#else
inline constexpr std::string_view why_no_ucx = PERDURE_HAVE_UCX ? "" : "built without UCX";
#endif

/// For a wait that should never run out, and for one that is meant to.
inline constexpr Duration long_wait = 2min;
inline constexpr Duration short_wait = 200ms;

template <class T>
std::string outcome(const Result<T>& result) {
  if (result.ok()) return "ok";
  const char* const kind = result.is(ErrorKind::io)        ? "io"
                           : result.is(ErrorKind::timeout) ? "timeout"
                           : result.is(ErrorKind::denied)  ? "denied"
                                                           : "other";
  return fmt::format("{}: {}", kind, result.error().message);
}

inline auto fails(const std::string& kind, const std::string& words = "") {
  return AllOf(testing::StartsWith(kind + ":"), HasSubstr(words));
}

/// Ends the test if there is no value.
template <class T>
T must(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.error().message);
  return *std::move(result);
}

Result<Bytes> receive(Channel& channel, Duration wait = long_wait);
/// Sends `text`, and gives the answer or the outcome.
std::string ask(Channel& channel, std::string_view text);
Bytes patterned(std::size_t size);

/// A handler that sends each message back.
void echo(Channel& channel);

/// Runs `body` on a thread in a new network namespace, which has only loopback. Returns false if
/// that isn't allowed.
bool in_own_namespace(const std::function<void()>& body);
/// In the calling thread's namespace, which must be one from in_own_namespace.
void set_loopback_up(bool up);

class NetTest : public testing::Test {
 protected:
  std::unique_ptr<Listener> listen(Handler handler = echo, const std::string& where = "127.0.0.1") {
    return must(real_network().listen(where, options, std::move(handler)));
  }
  Result<std::unique_ptr<Channel>> try_connect(const std::string& address) {
    return real_network().connect(address, options);
  }
  std::unique_ptr<Channel> connect(const Listener& listener) {
    return must(try_connect(listener.address()));
  }

  Options options{must(make_secret()), long_wait, Transport::tcp};
};

}  // namespace perdure::net
