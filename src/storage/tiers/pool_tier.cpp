#include "storage/tiers/pool_tier.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>
#include <tuple>

#include "base/location.hpp"
#include "kernels/digest.hpp"
#include "storage/remote/objects.hpp"

namespace perdure {
namespace {

using SharedClient = std::shared_ptr<remote::Client>;

Result<net::Secret> pool_secret_in(const std::vector<std::string>& credentials) {
  const auto entry = std::ranges::find_if(credentials, is_pool_credential);
  return remote::secret_of(entry == credentials.end() ? "" : entry->substr(entry->find('=') + 1));
}

/// The client that other tiers have, or else a new one. No lock is held while it connects, so that
/// a silent pool costs each caller one timeout, and not one for each that is ahead of it.
Result<SharedClient> share_pool_client(const remote::Url& url, const net::Secret& secret) {
  using Key = std::tuple<pid_t, std::string, net::Secret>;
  static std::mutex mutex;
  static auto* const clients = new std::map<Key, std::weak_ptr<remote::Client>>;
  const Key key{::getpid(), url.text(), secret};
  const auto known_or = [&](const SharedClient& fresh) {
    const std::lock_guard lock(mutex);
    std::erase_if(*clients, [](const auto& entry) { return entry.second.expired(); });
    if (SharedClient known = (*clients)[key].lock()) return known;
    (*clients)[key] = fresh;
    return fresh;
  };
  if (SharedClient known = known_or(nullptr)) return known;
  PERDURE_ASSIGN(const SharedClient fresh, remote::Client::connect(url, secret));
  return known_or(fresh);
}

/// Once too many pools have timed out, it fails at once, until the client's threads hear from them.
Status check_not_silent(remote::Client& client) {
  const std::size_t needed = client.url().data_pieces();
  PERDURE_ASSIGN(const auto sessions, client.sessions(0));
  if (sessions.size() - static_cast<std::size_t>(std::ranges::count(sessions, nullptr)) >= needed) {
    return {};
  }
  const Error cause = client.shortfall(needed);
  return cause.kind == ErrorKind::timeout ? Status{cause} : Status{};
}

class PoolWriter final : public ObjectWriter {
 public:
  PoolWriter(std::unique_ptr<remote::Upload> upload, bool only_if_absent)
      : upload_(std::move(upload)), only_if_absent_(only_if_absent) {}

  Status append(ByteView bytes) override { return upload_->append(bytes); }
  Status commit() override { return upload_->commit(only_if_absent_); }

 private:
  std::unique_ptr<remote::Upload> upload_;
  bool only_if_absent_;
};

class PoolReader final : public ObjectReader {
 public:
  explicit PoolReader(std::unique_ptr<remote::Object> object) : object_(std::move(object)) {}

  std::uint64_t size() const override { return object_->size(); }
  Status read(std::uint64_t offset, MutableBytes into) override {
    return object_->read(offset, into);
  }

 private:
  std::unique_ptr<remote::Object> object_;
};

class PoolTier final : public Tier {
 public:
  PoolTier(std::string_view url, std::string folder, const TierSource& source)
      : url_(remote::Url::parse(url)),
        place_(url_.ok() ? url_->locate() : std::string(without_options(url))),
        folder_(std::move(folder)),
        secret_(pool_secret_in(source.credentials)) {}

  std::string locate(const std::string& key) const override {
    if (!key.empty()) return place_ + '/' + in_folder(key);
    const std::string whole = url_.ok() ? url_->text() : place_;
    return folder_.empty() ? whole : path_within(whole, folder_);
  }

  /// In memory even where a pool lends a file, since it forgets its objects when it ends.
  Result<VolumeFacts> facts() override {
    PERDURE_ASSIGN(const SharedClient pools, client());
    PERDURE_ASSIGN(const remote::Room room, remote::room_of(*pools));
    return VolumeFacts{room.free_bytes, room.total_bytes, /*in_memory=*/true};
  }

  Status create() override {
    PERDURE_ASSIGN(const SharedClient pools, client());
    return remote::create_name(pools);
  }

  Result<std::unique_ptr<ObjectWriter>> begin_put(const std::string& key,
                                                  const PutOptions& options) override {
    PERDURE_ASSIGN(const SharedClient pools, client());
    PERDURE_ASSIGN(auto upload, remote::begin_upload(pools, in_folder(key)));
    return std::make_unique<PoolWriter>(std::move(upload), options.only_if_absent);
  }

  Result<std::unique_ptr<ObjectReader>> open(const std::string& key) override {
    PERDURE_ASSIGN(const SharedClient pools, client());
    PERDURE_ASSIGN(auto object, remote::open_object(pools, in_folder(key)));
    return std::make_unique<PoolReader>(std::move(object));
  }

  Result<bool> exists(const std::string& key) override {
    PERDURE_ASSIGN(const SharedClient pools, client());
    return remote::object_exists(*pools, in_folder(key));
  }

  Result<std::vector<TierEntry>> list(const std::string& folder) override {
    PERDURE_ASSIGN(const SharedClient pools, client());
    PERDURE_ASSIGN(auto listed, remote::list_objects(*pools, in_folder(folder)));
    std::vector<TierEntry> entries;
    entries.reserve(listed.size());
    for (remote::Listed& one : listed) entries.push_back({std::move(one.name), one.is_folder});
    return entries;
  }

  Status remove(const std::string& key) override {
    PERDURE_ASSIGN(const SharedClient pools, client());
    return remote::remove_object(*pools, in_folder(key));
  }

  /// A folder is only a prefix of keys, and a commit has nothing left to sync.
  Status remove_folder(const std::string& /*folder*/) override { return {}; }
  Status settle(const std::string& /*folder*/) override { return {}; }

 private:
  std::string in_folder(const std::string& key) const {
    return folder_.empty() || key.empty() ? folder_ + key : folder_ + '/' + key;
  }

  /// A checkpoint makes a dozen calls, and its error mustn't take a timeout for each. So pools that
  /// were silent to a new connection are left alone for as long again.
  Result<SharedClient> client() {
    std::unique_lock lock(mutex_);
    SharedClient pools = client_;
    if (!pools && real_clock().now() < next_try_) return silence_;
    lock.unlock();
    if (pools) {
      const Status heard = check_not_silent(*pools);
      if (!heard.ok()) return at_place(heard.error().within("cannot use " + place_));
      return pools;
    }
    const Result<SharedClient> connected = connect();
    lock.lock();
    if (connected.ok()) return client_ = *connected;
    if (connected.is(ErrorKind::timeout)) {
      silence_ = at_place(connected.error());
      next_try_ = real_clock().now() + url_->timeout;
    }
    return at_place(connected.error());
  }

  Result<SharedClient> connect() const {
    if (!url_.ok()) return url_.error();
    if (!secret_.ok()) return secret_.error().within("cannot open " + place_);
    return share_pool_client(*url_, *secret_);
  }

  Error at_place(Error error) const {
    error.path = place_;
    return error;
  }

  const Result<remote::Url> url_;
  const std::string place_;
  const std::string folder_;
  const Result<net::Secret> secret_;
  std::mutex mutex_;
  SharedClient client_;
  Error silence_;
  Instant next_try_;
};

}  // namespace

std::string pool_credential_of_process() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing here sets any
  const char* const token = std::getenv(remote::token_variable);
  return fmt::format("{}={}", remote::token_variable, token == nullptr ? "" : token);
}

bool is_pool_credential(std::string_view entry) {
  return entry.substr(0, entry.find('=')) == remote::token_variable;
}

Result<Bytes> derive_from_pool_secret(const std::vector<std::string>& credentials,
                                      std::string_view purpose) {
  PERDURE_ASSIGN(const net::Secret secret, pool_secret_in(credentials));
  // In two steps, so that no handshake with a pool can be made to give the same.
  return hmac_sha256(hmac_sha256(bytes_of("perdure derived"), secret), bytes_of(purpose));
}

std::unique_ptr<Tier> make_pool_tier(const TierSource& source) {
  const std::string_view path = source.path;
  const std::size_t option = path.find(folder_option, without_options(path).size());
  if (option == std::string_view::npos) return std::make_unique<PoolTier>(path, "", source);
  return std::make_unique<PoolTier>(path.substr(0, option - 1),
                                    source.path.substr(option + folder_option.size()), source);
}

}  // namespace perdure
