#include "pool/serve.hpp"

#include <sys/resource.h>

#include <csignal>

#include "base/log.hpp"
#include "base/setting_values.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "memory/pool/server.hpp"
#include "pool/pool_report.hpp"
#include "storage/remote/url.hpp"
#include "training/neardata/table_service.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter serve_listen{
    "--listen", Arity::optional,
    "An address, interface or subnet, and a port, or 0 for any (default: :7500)", "HOST:PORT"};
constexpr Parameter serve_size{"--size", Arity::optional,
                               "How much to lend (default: all of a DAX device)", "SIZE"};
constexpr Parameter serve_node{"--node", Arity::optional,
                               "Lend the memory of this NUMA or CXL node", "N"};
constexpr Parameter serve_path{"--path", Arity::optional, "Lend this DAX device, or a new file",
                               "PATH"};
constexpr Parameter serve_force{"--force", Arity::flag, "Allow destroying what PATH holds"};
constexpr Parameter serve_quota{"--quota", Arity::optional, "The most that each name may use",
                                "SIZE"};
constexpr Parameter serve_transport{"--transport", Arity::optional, "auto, tcp or ucx", "KIND"};
constexpr Parameter serve_latency{"--add-latency", Arity::optional,
                                  "For trials: delay each read and write by this", "TIME"};
constexpr Parameter serve_bandwidth{"--cap-bandwidth", Arity::optional,
                                    "For trials: move no more than this, as in 1GB/s", "RATE"};

Result<Transport> parse_served_transport(std::string_view text) {
  if (is_word(text, {"auto"})) return Transport::automatic;
  if (is_word(text, {"tcp"})) return Transport::tcp;
  if (is_word(text, {"ucx"})) return Transport::ucx;
  return make_error(ErrorKind::invalid_argument, "{} is not auto, tcp or ucx", in_quotes(text));
}

Result<pool::ServerOptions> server_options(const Arguments& arguments) {
  pool::ServerOptions options{arguments.has(serve_listen) ? arguments.text(serve_listen) : ":7500"};
  if (options.listen.ends_with(":0") && !options.listen.ends_with("::0")) {
    options.listen.resize(options.listen.size() - 2);
  }
  PERDURE_ASSIGN(options.size, arguments.value(serve_size, parse_positive_size));
  PERDURE_ASSIGN(options.quota, arguments.value(serve_quota, parse_size_limit));
  PERDURE_ASSIGN(options.source.node, arguments.number(serve_node, 0));
  options.source.path = arguments.text(serve_path);
  options.source.overwrites = arguments.has(serve_force);
  if (arguments.has(serve_latency) || arguments.has(serve_bandwidth)) {
    pool::Shape& shape = options.shape.emplace();
    PERDURE_ASSIGN(shape.latency, arguments.value(serve_latency, parse_duration));
    PERDURE_ASSIGN(shape.bandwidth, arguments.value(serve_bandwidth, parse_rate_limit));
  }
  PERDURE_ASSIGN(options.network.transport,
                 arguments.value(serve_transport, parse_served_transport));
  PERDURE_ASSIGN(options.network.secret, remote::secret_of());
  options.make_service = tables::make_table_service;
  return options;
}

/// The usual soft limit is below what a full listener takes.
void allow_many_descriptors() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

Result<Exit> serve_pool(const Arguments& arguments) {
  PERDURE_ASSIGN(const pool::ServerOptions options, server_options(arguments));
  allow_many_descriptors();
  sigset_t ending;
  sigemptyset(&ending);
  for (const int signal : {SIGINT, SIGTERM}) sigaddset(&ending, signal);
  PERDURE_ASSIGN(const auto server, pool::start_server(options));
  ::pthread_sigmask(SIG_BLOCK, &ending, nullptr);

  const remote::PoolStatus status = server->status();
  if (arguments.has(json_flag)) {
    print_json(pool_json(server->address(), status));
  } else {
    fmt::print("lending {} of {} as pool://{}/NAME\n", format_size(status.size), status.source,
               server->address());
  }
  int signal = 0;
  ::sigwait(&ending, &signal);
  const remote::PoolStatus last = server->status();
  if (last.used_bytes > 0 && last.state != remote::PoolStatus::State::drained) {
    warn(fmt::format("stopped with {} in use, which is gone; `perdure pool drain` saves it first",
                     format_size(last.used_bytes)));
  }
  return Exit::success;
}

}  // namespace

Verb serve_pool_action() {
  return {"serve",
          "Lend memory until stopped; the secret is in PERDURE_POOL_TOKEN",
          {serve_listen, serve_size, serve_node, serve_path, serve_force, serve_quota,
           serve_transport, serve_latency, serve_bandwidth, json_flag},
          serve_pool};
}

}  // namespace perdure::cli
