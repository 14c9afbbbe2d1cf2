#include "training/models/site.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <functional>

#include "base/host.hpp"
#include "base/location.hpp"
#include "base/posix_file.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "storage/format/envelope.hpp"
#include "storage/tiers/pool_tier.hpp"
#include "training/models/journal.hpp"

namespace perdure::models {
namespace {

constexpr std::string_view address_magic = "PRDRADDR";
constexpr std::string_view address_suffix = ".address";
constexpr std::uint64_t most_address_bytes = 64 * kib;

Status check_owner(const std::string& path) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0) return system_failure("open", path, errno);
  if (status.st_uid == ::geteuid() && !S_ISLNK(status.st_mode)) return {};
  return Error{ErrorKind::denied, fmt::format("{} belongs to another user", path), path};
}

Status make_private_folder(const std::string& path) {
  if (::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) {
    return system_failure("create", path, errno);
  }
  return check_owner(path);
}

/// Copies of a store, and nodes that share a host, each get their own.
std::string rack_name(const StoreAddress& address, const Settings& settings,
                      const std::string& cache) {
  std::error_code unresolved;
  const std::string store =
      is_pool_url(address.persistent)
          ? std::string(without_options(address.persistent))
          : std::filesystem::weakly_canonical(address.persistent, unresolved).string();
  const std::string place = fmt::format("{}\n{}\n{}", store, cache, settings.failure_domain);
  return fmt::format("perdure-models-{}-{:016x}-{:016x}", ::geteuid(), address.id,
                     hash_bytes(bytes_of(place)).low);
}

}  // namespace

Status write_private_file(const std::string& path, ByteView bytes) {
  const std::string temporary = fmt::format("{}.{:016x}.tmp", path, random_id());
  Descriptor file(::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file.valid()) return system_failure("write", path, errno);
  const std::unique_ptr<File> draft = make_posix_file(std::move(file), path);
  Status written = draft->write_at(0, bytes);
  if (written.ok()) written = draft->close();
  if (written.ok()) written = real_file_system().rename(temporary, path);
  if (!written.ok()) ::unlink(temporary.c_str());
  return written;
}

Result<Site> Site::find(Settings settings, std::string cache, IfMissing if_missing,
                        const Environment& environment) {
  PERDURE_TRY(check_series_name(cache));
  if (settings.persistent.empty() || is_s3_url(settings.persistent) ||
      settings.persistent_interval < Duration::zero()) {
    return Error{ErrorKind::invalid_argument,
                 "a model cache needs `persistent` to be a pool, or a folder that its nodes share "
                 "and write"};
  }
  if (settings.failure_domain.empty()) settings.failure_domain = host_name();
  Settings alone = settings;
  alone.scratch.clear();
  alone.tiers.clear();
  PERDURE_ASSIGN(StoreAddress address, locate_store(alone, environment, if_missing));
  if (address.persistent.empty()) {
    return make_error(ErrorKind::invalid_argument, "{} is a scratch, and has no models",
                      settings.persistent);
  }

  Site site;
  const std::string name = '/' + rack_name(address, settings, cache);
  // Tensors lie there as they are, so with modules, which may encrypt, they stay in memory.
  const bool may_use_disks = settings.modules.empty();
  site.is_private_ = settings.scratch.empty() || !may_use_disks;
  site.racks_ = {{(site.is_private_ ? settings.staging_dir : settings.scratch) + name,
                  settings.model_capacity}};
  for (const TierSettings& tier : settings.tiers) {
    if (may_use_disks && !tier.shared && !is_tier_url(tier.path)) {
      site.racks_.push_back({tier.path + name, tier.capacity});
    }
  }
  site.store_ = std::make_shared<const Store>(std::move(address), environment);
  site.settings_ = std::move(settings);
  site.series_ = {std::move(cache)};
  return site;
}

net::Options Site::net_options(const net::Secret& secret) const {
  return {secret, settings_.peer_timeout, settings_.transport};
}

Status Site::make_rack(const Rack& rack) {
  PERDURE_TRY(make_directories(real_file_system(), parent_of(rack.path)));
  return make_private_folder(rack.path);
}

Result<Descriptor> Site::lock(std::string_view name, bool exclusively) const {
  const std::string path = fmt::format("{}/{}", racks_.front().path, name);
  const Error taken{ErrorKind::busy, fmt::format("another process has locked {}", path), path};
  PERDURE_TRY(make_rack(racks_.front()));
  Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  // A keeper that is ending deletes the folder.
  if (!file.valid()) return errno == ENOENT ? taken : system_failure("create", path, errno);
  if (::flock(file.get(), (exclusively ? LOCK_EX : LOCK_SH) | LOCK_NB) != 0) {
    return errno == EWOULDBLOCK ? taken : system_failure("lock", path, errno);
  }
  struct stat status {};
  if (::fstat(file.get(), &status) != 0 || status.st_nlink == 0) return taken;
  return file;
}

Result<NodeId> Site::own_node(IfMissing if_missing) const {
  const std::string path = racks_.front().path + "/node";
  const Result<std::string> text = read_small_file(path);
  if (const auto node = whole_number<NodeId>(text.value_or(""))) return *node;
  if (if_missing == IfMissing::fail) return system_failure("read", path, ENOENT);
  const NodeId node = random_id();
  PERDURE_TRY(write_private_file(path, bytes_of(std::to_string(node))));
  return node;
}

std::string Site::peers_folder() const {
  return fmt::format("{}/nodes-{}", cache_folder(series_.name), ::geteuid());
}

std::string Site::address_key(NodeId node) const {
  return fmt::format("{}/{}{}", peers_folder(), node, address_suffix);
}

bool Site::is_pooled() const { return is_pool_url(store_->address().persistent); }

/// A pool has no owners, and its traffic is in the clear, so there a secret is hidden under the
/// pool's own. Doing it twice undoes it.
Status Site::mask_secret(net::Secret& secret, std::uint64_t salt) const {
  PERDURE_ASSIGN(const Bytes mask, derive_from_pool_secret(store_->address().credentials,
                                                           fmt::format("model server {}", salt)));
  std::ranges::transform(secret, mask, secret.begin(), std::bit_xor<>());
  return {};
}

Status Site::announce(Peer peer) const {
  const std::uint64_t salt = random_id();
  if (is_pooled()) PERDURE_TRY(mask_secret(peer.secret, salt));
  Encoder out;
  out.text(peer.domain);
  out.text(peer.address);
  out.raw(peer.secret);
  if (is_pooled()) out.fixed64(salt);
  const Bytes sealed = seal_envelope(address_magic, out.bytes());
  if (is_pooled()) return tier().put(address_key(peer.node), sealed);

  const std::string folder = tier().locate(peers_folder());
  const Status made = real_file_system().make_directory(parent_of(folder));
  if (!made.is(ErrorKind::exists)) PERDURE_TRY(made);
  PERDURE_TRY(make_private_folder(folder));
  return write_private_file(tier().locate(address_key(peer.node)), sealed);
}

void Site::withdraw(NodeId node) const {
  if (is_pooled()) {
    (void)tier().remove(address_key(node));
  } else {
    ::unlink(tier().locate(address_key(node)).c_str());
  }
}

Result<std::string> Site::read_address(NodeId node) const {
  if (is_pooled()) {
    PERDURE_ASSIGN(const Bytes bytes, tier().get(address_key(node), most_address_bytes));
    return std::string(text_of(bytes));
  }
  const std::string path = tier().locate(address_key(node));
  PERDURE_TRY(check_owner(path));
  return read_small_file(path);
}

Result<Peer> Site::find_peer(NodeId node) const {
  const std::string path = tier().locate(address_key(node));
  const Result<std::string> bytes = read_address(node);
  if (bytes.is(ErrorKind::not_found)) {
    return Error{ErrorKind::not_found, "its server has ended, or is another user's"};
  }
  PERDURE_TRY(bytes);
  PERDURE_ASSIGN(const ByteView payload, open_envelope(address_magic, bytes_of(*bytes), path));
  Decoder in(payload);
  Peer peer{node, in.text(), in.text()};
  std::ranges::copy(in.raw(peer.secret.size()), peer.secret.begin());
  if (is_pooled()) PERDURE_TRY(mask_secret(peer.secret, in.fixed64()));
  if (!in.finished()) return damage(path, "it contradicts itself");
  return peer;
}

Result<std::vector<Peer>> Site::list_peers() const {
  std::vector<Peer> peers;
  const auto add_all = [&](const auto& entries) -> Status {
    PERDURE_TRY(entries);
    for (const auto& entry : *entries) {
      if (!entry.name.ends_with(address_suffix)) continue;
      const auto node = whole_number<NodeId>(entry.name.substr(0, entry.name.find('.')));
      Result<Peer> peer = find_peer(node.value_or(0));
      if (peer.ok()) peers.push_back(*std::move(peer));
    }
    return {};
  };
  PERDURE_TRY(is_pooled() ? add_all(tier().list(peers_folder()))
                          : add_all(real_file_system().list(tier().locate(peers_folder()))));
  std::ranges::sort(peers, {}, &Peer::node);
  return peers;
}

}  // namespace perdure::models
