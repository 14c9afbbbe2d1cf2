#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "actions.hpp"
#include "base/host.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "cluster/drivers/drivers.hpp"
#include "cluster/http/secrets.hpp"
#include "connection.hpp"
#include "serve_helpers.hpp"
#include "system/interruption.hpp"

namespace perdure::cli {
namespace {

using namespace std::chrono_literals;

constexpr Parameter listen_option{"--listen", Arity::optional,
                                  "An address, and a port, or 0 for any (default: 127.0.0.1:8443)",
                                  "HOST:PORT"};
constexpr Parameter driver_option{"--driver", Arity::repeated,
                                  "local (default), redfish, liqid or simulated; may be repeated",
                                  "TYPE[:KEY=VALUE,...]"};
constexpr Parameter simulate_flag{"--simulate", Arity::flag, "Short for --driver simulated"};
constexpr Parameter read_only_flag{"--read-only", Arity::flag, "Only observe"};
constexpr Parameter certificate_option{"--certificate", Arity::optional,
                                       "The site's, in PEM (default: a self-signed one)", "FILE"};
constexpr Parameter key_option{"--key", Arity::optional, "Its key, unless that is in the same file",
                               "FILE"};
constexpr Parameter destination_option{"--allow-events", Arity::repeated,
                                       "Where subscriptions may point, or below; may be repeated",
                                       "URL"};
constexpr Parameter event_authority_option{"--events-ca", Arity::optional,
                                           "The certificate to trust for those", "FILE"};
constexpr Parameter detach_hook_option{"--before-detach", Arity::optional,
                                       "Runs for each block; its failure aborts", "PROGRAM"};
constexpr Parameter attach_hook_option{"--after-attach", Arity::optional, "The same", "PROGRAM"};
constexpr Parameter hook_limit_option{"--hook-timeout", Arity::optional,
                                      "Of each of those runs (default: 1min)", "TIME"};
constexpr Parameter poll_option{"--poll", Arity::optional, "Between inventories (default: 2s)",
                                "TIME"};
constexpr Parameter idle_option{"--power-down-after", Arity::optional,
                                "For an idle enclosure (default: 10min), or never", "TIME"};
constexpr Parameter term_option{"--reservation-term", Arity::optional,
                                "How long a reservation lasts (default: 5min)", "TIME"};
constexpr Parameter patience_option{"--request-timeout", Arity::optional,
                                    "For a request to arrive (default: 10s)", "TIME"};
constexpr Parameter advice_option{"--advice", Arity::optional, "A folder of `perdure advise`",
                                  "DIR"};
constexpr Parameter link_option{"--advice-link", Arity::optional,
                                "To the pools, as in 20us,10GB/s,30%", "LATENCY,BANDWIDTH[,LOAD]"};
constexpr Parameter reset_flag{"--reset-admin", Arity::flag,
                               "Give the account admin a new password"};

Result<net::Endpoint> endpoint_of(const Arguments& arguments) {
  const std::string text = arguments.has(listen_option) ? arguments.text(listen_option) : "8443";
  const std::size_t colon = text.rfind(':');
  const auto port = whole_number<std::uint16_t>(text.substr(colon + 1));
  std::string host = colon == std::string::npos ? "" : text.substr(0, colon);
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
  if (host.empty() || host == "localhost") host = "127.0.0.1";
  if (const auto address = net::IpAddress::parse(host); address && port)
    return net::Endpoint{*address, *port};
  if (const auto found = port ? net::look_up_host(host) : std::vector<net::IpAddress>();
      !found.empty()) {
    return net::Endpoint{found.front(), *port};
  }
  return make_error(ErrorKind::invalid_argument,
                    "--listen takes an address of this host and a port, not {}", in_quotes(text));
}

Status provide_certificate(const Arguments& arguments, const std::string& folder,
                           fabric::ServiceOptions& options) {
  if (arguments.has(certificate_option)) {
    options.certificate = std::filesystem::absolute(arguments.text(certificate_option));
    options.key = arguments.has(key_option) ? arguments.text(key_option) : options.certificate;
    return {};
  }
  if (arguments.has(key_option))
    return Error{ErrorKind::invalid_argument, "--key goes with --certificate"};
  options.certificate = folder + "/certificate.pem";
  options.key = folder + "/key.pem";
  fabric::Names hosts{"localhost", "127.0.0.1", "::1"};
  if (!options.listen.host.is_loopback()) hosts.push_back(host_name());
  if (!options.listen.host.is_wildcard()) hosts.push_back(options.listen.host.text());
  if (http::is_certificate_for(options.certificate, hosts)) return {};
  return http::make_certificate(options.certificate, options.key, hosts);
}

Result<fabric::ServiceOptions> options_of(const Arguments& arguments) {
  fabric::ServiceOptions options{.event_authority = arguments.text(event_authority_option),
                                 .resets_admin = arguments.has(reset_flag)};
  PERDURE_ASSIGN(options.listen, endpoint_of(arguments));
  for (const std::string& url : arguments.all(destination_option)) {
    PERDURE_ASSIGN(options.allowed_destinations.emplace_back(), http::Url::parse(url));
  }
  options.composer.is_read_only = arguments.has(read_only_flag);
  PERDURE_ASSIGN(options.client_patience, arguments.time(patience_option, options.client_patience));
  PERDURE_ASSIGN(options.composer.reservation_term,
                 arguments.time(term_option, options.composer.reservation_term));
  PERDURE_ASSIGN(const Duration poll, arguments.time(poll_option, 2s));
  options.warden.poll = std::max<Duration>(poll, 10ms);
  if (arguments.text(idle_option) != "never") {
    PERDURE_ASSIGN(options.warden.idle_limit, arguments.time(idle_option, 10min));
  }
  PERDURE_ASSIGN(const Duration hook_limit, arguments.time(hook_limit_option, 1min));
  PERDURE_ASSIGN(options.composer.hook, make_hook(arguments.text(detach_hook_option),
                                                  arguments.text(attach_hook_option), hook_limit));
  if (arguments.has(advice_option) != arguments.has(link_option)) {
    return Error{ErrorKind::invalid_argument, "--advice and --advice-link go together"};
  }
  if (arguments.has(advice_option)) {
    PERDURE_ASSIGN(options.advisor,
                   make_advisor(arguments.text(advice_option), arguments.text(link_option)));
  }
  return options;
}

Result<std::vector<fabric::Fabric>> fabrics_of(const Arguments& arguments,
                                               const fabric::DriverContext& context) {
  fabric::Names descriptions = arguments.all(driver_option);
  if (arguments.has(simulate_flag)) descriptions.emplace_back("simulated");
  if (descriptions.empty()) descriptions.emplace_back("local");
  std::vector<fabric::Fabric> fabrics;
  for (const std::string& description : descriptions) {
    PERDURE_ASSIGN(fabric::Fabric made, fabric::make_fabric(description, context));
    for (const fabric::Fabric& other : fabrics) {
      if (other.name != made.name && (other.type != "local" || made.type != "local")) continue;
      return make_error(ErrorKind::invalid_argument,
                        "there are two drivers {}; each needs its own name= and hardware",
                        made.name);
    }
    fabrics.push_back(std::move(made));
  }
  return fabrics;
}

std::string admin_password(const std::string& given) {
  if (!given.empty() && given.size() < 8)
    warn("PERDURE_FABRIC_PASSWORD is short enough to be guessed");
  if (!given.empty()) return given;
  std::string password = http::random_token(12);
  fmt::print("The account admin has the password {} (it isn't shown again)\n", password);
  return password;
}

void prepare_process() {
  defer_interruptions();
  // A client that hangs up is no reason to stop. Unlike ignoring it, a handler isn't inherited.
  (void)std::signal(SIGPIPE, [](int) {});
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 8192));
  ::setrlimit(RLIMIT_NOFILE, &files);
}

Result<Exit> serve(const Arguments& arguments) {
  const char* const given = std::getenv("PERDURE_FABRIC_PASSWORD");
  const std::string password = given == nullptr ? "" : given;
  ::unsetenv("PERDURE_FABRIC_PASSWORD");
  PERDURE_ASSIGN(fabric::ServiceOptions options, options_of(arguments));
  options.admin_password = [&] { return admin_password(password); };
  PERDURE_ASSIGN(const std::string folder, state_folder(arguments));
  PERDURE_ASSIGN(const Descriptor lock, lock_state(folder));
  PERDURE_ASSIGN(const auto ledger, fabric::Ledger::open(folder + "/fabric.db"));
  const auto ask = [](const fabric::Names& words) {
    return ask_program(words, /*must_succeed=*/false);
  };
  PERDURE_ASSIGN(auto fabrics, fabrics_of(arguments, {folder, ledger.get(), ask}));
  PERDURE_TRY(provide_certificate(arguments, folder, options));
  prepare_process();
  PERDURE_ASSIGN(const auto service, fabric::Service::start(*ledger, std::move(fabrics), options));
  net::Endpoint reached = service->endpoint();
  if (reached.host.is_wildcard())
    reached.host = *net::IpAddress::parse(reached.host.is_v6 ? "::1" : "127.0.0.1");
  PERDURE_TRY(announce(folder, "https://" + reached.text(), options.certificate));
  fmt::print("serving https://{}/ from {}\n", service->endpoint().text(), folder);
  while (!was_interrupted()) real_clock().sleep(50ms);
  return Exit::success;
}

}  // namespace

Verb serve_action() {
  return {"serve",
          "Run the Redfish service and its page",
          {state_option, listen_option, driver_option, simulate_flag, read_only_flag,
           certificate_option, key_option, destination_option, event_authority_option,
           detach_hook_option, attach_hook_option, hook_limit_option, poll_option, idle_option,
           term_option, patience_option, advice_option, link_option, reset_flag},
          serve};
}

}  // namespace perdure::cli
