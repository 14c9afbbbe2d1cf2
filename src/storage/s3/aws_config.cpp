#include "storage/s3/aws_config.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "storage/s3/profile_file.hpp"

namespace perdure::s3 {
namespace {

using Names = std::initializer_list<const char*>;

struct Setting {
  std::string value;
  std::string origin;

  Error wrong(std::string_view why) const {
    return make_error(ErrorKind::invalid_argument, "{} is wrong: {}", origin, why);
  }
};

/// The variables, and the profile that they choose.
class Sources {
 public:
  explicit Sources(std::span<const std::string> environment) {
    for (const std::string_view entry : environment) {
      const std::size_t equals = entry.find('=');
      if (equals == std::string_view::npos) continue;
      variables_[std::string(entry.substr(0, equals))] = trimmed(entry.substr(equals + 1));
    }
  }

  Status read_profile() {
    const Setting named = variable({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"});
    name_ = named.value.empty() ? "default" : named.value;
    const std::string config_path = file("AWS_CONFIG_FILE", "~/.aws/config");
    const std::string keys_path = file("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
    PERDURE_ASSIGN(ProfileFile config, read_profile_file(config_path));
    PERDURE_ASSIGN(ProfileFile keys, read_profile_file(keys_path));
    const std::string header = "profile " + name_;
    if (name_ != "default" && !config.contains(header) && !keys.contains(name_)) {
      return named.wrong(fmt::format("there is no [{}] in {}, and no [{}] in {}", name_,
                                     keys_path.empty() ? "~/.aws/credentials" : keys_path, header,
                                     config_path.empty() ? "~/.aws/config" : config_path));
    }
    // A key is never paired with the other file's secret or token.
    const bool has_keys = keys[name_].contains("aws_access_key_id");
    keys_path_ = has_keys ? keys_path : config_path;
    add(keys[name_], keys_path, has_keys);
    add(config[header], config_path, !has_keys);
    if (name_ == "default") add(config[name_], config_path, !has_keys);
    const std::string endpoint = config["services " + key("services").value]["s3.endpoint_url"];
    if (!endpoint.empty()) {
      profile_["endpoint_url"] = {endpoint, "endpoint_url for s3 in " + config_path};
    }
    return {};
  }

  Setting variable(Names names) const {
    for (const char* name : names) {
      const auto found = variables_.find(name);
      if (found != variables_.end() && !found->second.empty()) return {found->second, name};
    }
    return {};
  }

  Setting key(const char* name) const {
    const auto found = profile_.find(name);
    return found == profile_.end() ? Setting{} : found->second;
  }

  Setting either(Names variables, const char* key_name) const {
    const Setting set = variable(variables);
    return set.value.empty() ? key(key_name) : set;
  }

  /// Empty if it needs a home and there is none.
  std::string expanded(const std::string& path) const {
    if (!path.starts_with("~/")) return path;
    const std::string home = variable({"HOME"}).value;
    return home.empty() ? "" : home + path.substr(1);
  }

  const std::string& profile_name() const { return name_; }
  const std::string& keys_path() const { return keys_path_; }

 private:
  std::string file(const char* name, const std::string& usual) const {
    const std::string named = variable({name}).value;
    return expanded(named.empty() ? usual : named);
  }

  void add(const ProfileSection& section, const std::string& path, bool with_credentials) {
    for (const auto& [name, value] : section) {
      if (name.starts_with("aws_") && !with_credentials) continue;
      profile_.try_emplace(name, Setting{value, fmt::format("{} in {}", name, path)});
    }
  }

  Fields variables_;
  std::map<std::string, Setting> profile_;
  std::string name_;
  std::string keys_path_;
};

Status take_profile_credentials(const Sources& sources, AwsConfig& config) {
  config.credentials = {sources.key("aws_access_key_id").value,
                        sources.key("aws_secret_access_key").value,
                        sources.key("aws_session_token").value};
  config.credentials_origin =
      fmt::format("the profile {} in {}", in_quotes(sources.profile_name()), sources.keys_path());
  // The keys beside a role are only for assuming it.
  if (config.credentials != Credentials{} && sources.key("role_arn").value.empty()) return {};
  for (const char* other : {"role_arn", "credential_process", "sso_session", "sso_start_url"}) {
    if (sources.key(other).value.empty()) continue;
    return make_error(ErrorKind::unsupported,
                      "Perdure takes only keys from a profile, and doesn't follow {}; set the "
                      "variables that `aws configure export-credentials --format env` prints",
                      sources.key(other).origin);
  }
  return make_error(ErrorKind::denied,
                    "there are no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
                    "or put them under [{}] in ~/.aws/credentials",
                    sources.profile_name());
}

Status take_credentials(const Sources& sources, AwsConfig& config) {
  Credentials& keys = config.credentials;
  keys = {sources.variable({"AWS_ACCESS_KEY_ID"}).value,
          sources.variable({"AWS_SECRET_ACCESS_KEY"}).value,
          sources.variable({"AWS_SESSION_TOKEN"}).value};
  config.credentials_origin = "the environment";
  const bool from_profile = keys.key_id.empty() && keys.secret.empty();
  if (from_profile) PERDURE_TRY(take_profile_credentials(sources, config));
  if (keys.key_id.empty() || keys.secret.empty()) {
    const char* missing = keys.secret.empty() ? "aws_secret_access_key" : "aws_access_key_id";
    return make_error(ErrorKind::denied, "{} has part of a key, but no {}",
                      config.credentials_origin, from_profile ? missing : upper_case(missing));
  }
  if (std::ranges::any_of(keys.key_id + keys.token, [](unsigned char c) { return c <= ' '; })) {
    return make_error(ErrorKind::invalid_argument,
                      "the key's id or the session token from {} has a blank or line break in it",
                      config.credentials_origin);
  }
  return {};
}

Result<Route> find_route(const Sources& sources) {
  Route route;
  const Setting region = sources.either({"AWS_REGION", "AWS_DEFAULT_REGION"}, "region");
  route.region = region.value.empty() ? "us-east-1" : region.value;
  if (!is_region_name(route.region)) return region.wrong("it must be a name such as us-east-1");

  const Setting url = sources.either({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}, "endpoint_url");
  const Setting ignored =
      sources.either({"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"}, "ignore_configured_endpoint_urls");
  if (!url.value.empty() && lower_case(ignored.value) != "true") {
    const Result<Endpoint> endpoint = parse_endpoint(url.value);
    if (!endpoint.ok()) return url.wrong(endpoint.error().message);
    route.endpoint = *endpoint;
  }

  const Setting style = sources.key("s3.addressing_style");
  if (style.value == "path") {
    route.addressing = Addressing::path;
  } else if (style.value == "virtual") {
    route.addressing = Addressing::host;
  } else if (!style.value.empty() && style.value != "auto") {
    return style.wrong("it must be auto, path or virtual");
  }
  return route;
}

}  // namespace

Result<AwsConfig> load_aws_config(std::span<const std::string> environment) {
  Sources sources(environment);
  PERDURE_TRY(sources.read_profile());
  AwsConfig config;
  PERDURE_TRY(take_credentials(sources, config));
  PERDURE_ASSIGN(config.route, find_route(sources));

  const bool plain = config.route.endpoint && config.route.endpoint->scheme == "http";
  config.network = {sources.expanded(sources.either({"AWS_CA_BUNDLE"}, "ca_bundle").value),
                    plain ? sources.variable({"http_proxy", "HTTP_PROXY"}).value
                          : sources.variable({"https_proxy", "HTTPS_PROXY"}).value,
                    sources.variable({"no_proxy", "NO_PROXY"}).value};

  const Setting tries = sources.either({"AWS_MAX_ATTEMPTS"}, "max_attempts");
  if (tries.value.empty()) return config;
  config.most_tries = whole_number<int>(tries.value);
  if (config.most_tries.value_or(0) < 1) return tries.wrong("it must be a number from 1 up");
  return config;
}

}  // namespace perdure::s3
