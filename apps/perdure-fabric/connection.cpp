#include "connection.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <filesystem>

#include "base/file_system.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "cluster/http/secrets.hpp"
#include "output/whole_file.hpp"
#include "system/interruption.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter url_option{"--url", Arity::optional,
                               "The service, if it isn't the one in --state", "URL"};
constexpr Parameter authority_option{"--ca", Arity::optional,
                                     "The certificate to trust for that URL", "FILE"};
constexpr Parameter user_option{"--user", Arity::optional, "The account (default: admin)", "NAME"};
constexpr Parameter password_option{"--password-file", Arity::optional,
                                    "Holds its password, in place of PERDURE_FABRIC_PASSWORD",
                                    "FILE"};

constexpr const char* served_certificate = "/served.pem";

std::string variable(const std::string& name) {
  const char* const value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

/// Of --password-file, or else of PERDURE_FABRIC_PASSWORD_FILE.
std::string option_or_variable(const Arguments& arguments, const Parameter& option) {
  std::string name = upper_case(option.name.substr(2));
  std::ranges::replace(name, '-', '_');
  return arguments.has(option) ? arguments.text(option) : variable("PERDURE_FABRIC_" + name);
}

Result<std::string> password_of(const Arguments& arguments, const std::string& user) {
  if (const std::string path = option_or_variable(arguments, password_option); !path.empty()) {
    PERDURE_ASSIGN(const std::string lines, read_small_file(path));
    return lines.substr(0, lines.find_first_of("\r\n"));
  }
  if (std::string given = variable("PERDURE_FABRIC_PASSWORD"); !given.empty()) return given;
  const std::string prompt = fmt::format("Password of {}: ", user);
  if (const char* typed = ::isatty(STDIN_FILENO) == 1 ? ::getpass(prompt.c_str()) : nullptr)
    return typed;
  return make_error(
      ErrorKind::denied,
      "set PERDURE_FABRIC_PASSWORD or PERDURE_FABRIC_PASSWORD_FILE, for the account {}", user);
}

}  // namespace

Result<std::string> state_folder(const Arguments& arguments) {
  std::string folder = option_or_variable(arguments, state_option);
  if (folder.empty() && !variable("XDG_STATE_HOME").empty())
    folder = variable("XDG_STATE_HOME") + "/perdure/fabric";
  if (folder.empty() && !variable("HOME").empty())
    folder = variable("HOME") + "/.local/state/perdure/fabric";
  if (folder.empty()) return Error{ErrorKind::invalid_argument, "give --state DIR"};
  return (std::filesystem::absolute(folder) / "").lexically_normal().parent_path().string();
}

Result<Descriptor> lock_state(const std::string& folder) {
  PERDURE_TRY(make_directories(real_file_system(), folder));
  Descriptor lock(::open((folder + "/lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (lock.valid() && ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  if (errno != EWOULDBLOCK) return system_failure("use", folder, errno);
  return make_error(ErrorKind::busy, "a service is running on {}; stop it first", folder);
}

Status announce(const std::string& folder, const std::string& url, const std::string& certificate) {
  const std::string served = folder + served_certificate;
  PERDURE_TRY(http::copy_certificate(certificate, served + ".new"));
  PERDURE_TRY(real_file_system().rename(served + ".new", served));
  return write_whole_file(folder + "/address.json", http::text_of({{"url", url}}) + '\n');
}

std::vector<Parameter> with_connection(std::vector<Parameter> own) {
  own.insert(own.end(), {state_option, url_option, authority_option, user_option, password_option});
  return own;
}

Result<http::RedfishClient::Options> service_of(const Arguments& arguments) {
  std::string url = arguments.has(state_option) ? arguments.text(url_option)
                                                : option_or_variable(arguments, url_option);
  http::ClientOptions connection{option_or_variable(arguments, authority_option)};
  if (url.empty()) {
    PERDURE_ASSIGN(const std::string folder, state_folder(arguments));
    const Result<std::string> text = read_small_file(folder + "/address.json");
    if (text.is(ErrorKind::not_found)) {
      return make_error(
          ErrorKind::not_found,
          "no service has run on {}; start `perdure fabric serve`, or name another with "
          "PERDURE_FABRIC_URL or PERDURE_FABRIC_STATE",
          folder);
    }
    PERDURE_TRY(text);
    const http::Document address = http::parse_document(*text).value_or(http::Document());
    url = http::text_at(address, "url");
    connection.authority = folder + served_certificate;
    connection.is_pinned = true;
  }
  PERDURE_ASSIGN(const http::Url parsed,
                 http::Url::parse(url.find("://") == std::string::npos ? "https://" + url : url));
  if (!parsed.origin.starts_with("https:"))
    return Error{ErrorKind::invalid_argument, "the service's URL starts with https://"};
  connection.user = option_or_variable(arguments, user_option);
  if (connection.user.empty()) connection.user = "admin";
  PERDURE_ASSIGN(connection.password, password_of(arguments, connection.user));
  return http::RedfishClient::Options{parsed.origin, std::move(connection), Duration::max()};
}

Result<std::unique_ptr<http::RedfishClient>> connect(const Arguments& arguments) {
  PERDURE_ASSIGN(http::RedfishClient::Options options, service_of(arguments));
  options.on_task = [said = std::string()](const http::Document& task) mutable {
    defer_interruptions();
    const std::string note = http::text_at(task, "Description");
    if (std::exchange(said, note) != note && !note.empty())
      fmt::print(stderr, "perdure: {}\n", printable(note));
    return !was_interrupted();
  };
  return std::make_unique<http::RedfishClient>(std::move(options));
}

}  // namespace perdure::cli
