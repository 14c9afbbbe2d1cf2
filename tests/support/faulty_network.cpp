#include "support/faulty_network.hpp"

#include <algorithm>

namespace perdure {

/// One end of a connection.
class FaultyNetwork::Link final : public net::Channel {
 public:
  Link(FaultyNetwork& network, std::shared_ptr<net::Channel> inner, Names names,
       std::string address, Duration patience)
      : network_(network),
        inner_(std::move(inner)),
        names_(std::move(names)),
        address_(std::move(address)),
        patience_(patience) {
    const std::lock_guard lock(network_.mutex_);
    network_.links_.insert(this);
  }

  ~Link() override {
    const std::lock_guard lock(network_.mutex_);
    network_.links_.erase(this);
  }

  Status send(ByteView head, ByteView body) override {
    PERDURE_TRY(pass(patience_));
    return inner_->send(head, body);
  }

  Result<std::uint64_t> next_message(std::uint64_t most, Duration wait) override {
    PERDURE_TRY(pass(wait));
    PERDURE_ASSIGN(const std::uint64_t size, inner_->next_message(most, wait));
    PERDURE_TRY(pass(wait));
    const std::lock_guard lock(network_.mutex_);
    for (const std::string& who : names_) ++network_.traffic_[who].messages;
    return size;
  }

  Status read(MutableBytes into) override {
    do {
      PERDURE_TRY(pass(patience_));
      const MutableBytes part = into.first(bytes_before_a_fault(into.size()));
      PERDURE_TRY(inner_->read(part));
      count(part);
      into = into.subspan(part.size());
    } while (!into.empty());
    return {};
  }

  void interrupt() override {
    const std::lock_guard lock(network_.mutex_);
    break_off();
  }

  /// Needs the network's mutex.
  void break_off() {
    is_broken_ = true;
    inner_->interrupt();
    network_.changed_.notify_all();
  }

  const Names& names() const { return names_; }

 private:
  Status pass(Duration wait) {
    std::unique_lock lock(network_.mutex_);
    Status status = network_.pass(lock, names_, address_, wait, is_broken_);
    if (!status.ok()) is_broken_ = true;
    return status;
  }

  std::size_t bytes_before_a_fault(std::size_t most) {
    const std::lock_guard lock(network_.mutex_);
    for (const auto& [who, fault] : network_.faults_) {
      if (!names_.contains(who) || fault.has_struck || fault.kind == Fault::Kind::corrupt) continue;
      most = std::min<std::size_t>(most, fault.bytes_left);
    }
    return most;
  }

  void count(MutableBytes part) {
    const std::lock_guard lock(network_.mutex_);
    for (const std::string& who : names_) network_.traffic_[who].bytes += part.size();
    for (auto& [who, fault] : network_.faults_) {
      if (!names_.contains(who) || fault.has_struck) continue;
      if (fault.kind == Fault::Kind::corrupt && fault.bytes_left < part.size()) {
        part[fault.bytes_left] ^= std::byte{0x10};
        fault.has_struck = true;
      }
      fault.bytes_left -= std::min<std::uint64_t>(fault.bytes_left, part.size());
      network_.strike(who, fault);
    }
  }

  FaultyNetwork& network_;
  const std::shared_ptr<net::Channel> inner_;
  const Names names_;
  const std::string address_;
  const Duration patience_;
  bool is_broken_ = false;
};

/// A caller's first message is its node's name and the address that it called.
class FaultyNetwork::Node final : public net::Network {
 public:
  Node(FaultyNetwork& network, std::string name) : network_(network), name_(std::move(name)) {}

  Result<std::unique_ptr<net::Listener>> listen(const std::string& where,
                                                const net::Options& options,
                                                net::Handler handler) override {
    const auto serve = [this, handler, patience = options.patience](net::Channel& inner) {
      const Result<std::uint64_t> size = inner.next_message(kib, patience);
      Bytes hello(size.value_or(0));
      if (!size.ok() || !inner.read(hello).ok()) return;
      const std::string text(text_of(hello));
      const std::string address = text.substr(0, text.find(' '));
      const Names names{"", address, name_, text.substr(address.size() + 1)};
      Link link(network_, {&inner, [](net::Channel*) {}}, names, address, patience);
      handler(link);
    };
    PERDURE_ASSIGN(auto listener, network_.inner_.listen(where, options, serve));
    const std::lock_guard lock(network_.mutex_);
    network_.node_at_[listener->address()] = name_;
    return listener;
  }

  Result<std::unique_ptr<net::Channel>> connect(const std::string& address,
                                                const net::Options& options) override {
    std::unique_lock lock(network_.mutex_);
    const Names names{"", address, name_, network_.node_at_[address]};
    if (network_.suffers(names, Fault::Kind::refuse)) {
      return make_error(ErrorKind::io, "cannot connect to {}: refused by the test", address);
    }
    PERDURE_TRY(network_.pass(lock, names, address, options.patience, false));
    lock.unlock();
    PERDURE_ASSIGN(auto inner, network_.inner_.connect(address, options));
    PERDURE_TRY(inner->send(bytes_of(address + ' '), bytes_of(name_)));
    auto link =
        std::make_unique<Link>(network_, std::move(inner), names, address, options.patience);
    const std::lock_guard counting(network_.mutex_);
    for (const std::string& who : names) ++network_.traffic_[who].connections;
    return link;
  }

 private:
  FaultyNetwork& network_;
  const std::string name_;
};

FaultyNetwork::FaultyNetwork(net::Network& inner) : inner_(inner) {}

FaultyNetwork::~FaultyNetwork() = default;

Result<std::unique_ptr<net::Listener>> FaultyNetwork::listen(const std::string& where,
                                                             const net::Options& options,
                                                             net::Handler handler) {
  return node("").listen(where, options, std::move(handler));
}

Result<std::unique_ptr<net::Channel>> FaultyNetwork::connect(const std::string& address,
                                                             const net::Options& options) {
  return node("").connect(address, options);
}

net::Network& FaultyNetwork::node(const std::string& name) {
  const std::lock_guard lock(mutex_);
  std::unique_ptr<Node>& found = nodes_[name];
  if (!found) found = std::make_unique<Node>(*this, name);
  return *found;
}

void FaultyNetwork::refuse(const std::string& who) { set_fault(who, {Fault::Kind::refuse}); }

void FaultyNetwork::cut(const std::string& who, std::uint64_t after_bytes) {
  set_fault(who, {Fault::Kind::cut, after_bytes});
}

void FaultyNetwork::freeze(const std::string& who, std::uint64_t after_bytes) {
  set_fault(who, {Fault::Kind::freeze, after_bytes});
}

void FaultyNetwork::corrupt(const std::string& who, std::uint64_t after_bytes) {
  set_fault(who, {Fault::Kind::corrupt, after_bytes});
}

bool FaultyNetwork::has_struck(const std::string& who) const {
  const std::lock_guard lock(mutex_);
  return faults_.contains(who) && faults_.at(who).has_struck;
}

void FaultyNetwork::heal(const std::string& who) {
  const std::lock_guard lock(mutex_);
  faults_.erase(who);
  changed_.notify_all();
}

void FaultyNetwork::heal_all() {
  const std::lock_guard lock(mutex_);
  faults_.clear();
  changed_.notify_all();
}

void FaultyNetwork::skip_waits() {
  const std::lock_guard lock(mutex_);
  skips_waits_ = true;
  changed_.notify_all();
}

Traffic FaultyNetwork::traffic(const std::string& who) const {
  const std::lock_guard lock(mutex_);
  return traffic_.contains(who) ? traffic_.at(who) : Traffic{};
}

void FaultyNetwork::set_fault(const std::string& who, Fault fault) {
  const std::lock_guard lock(mutex_);
  strike(who, faults_[who] = fault);
  changed_.notify_all();
}

void FaultyNetwork::strike(const std::string& who, Fault& fault) {
  if (fault.bytes_left > 0 || fault.kind == Fault::Kind::corrupt) return;
  fault.has_struck = true;
  if (fault.kind != Fault::Kind::cut) return;
  for (Link* link : links_) {
    if (link->names().contains(who)) link->break_off();
  }
}

bool FaultyNetwork::suffers(const Names& names, Fault::Kind kind) const {
  return std::ranges::any_of(names, [&](const std::string& who) {
    const auto found = faults_.find(who);
    return found != faults_.end() && found->second.kind == kind && found->second.has_struck;
  });
}

Status FaultyNetwork::pass(std::unique_lock<std::mutex>& lock, const Names& names,
                           const std::string& address, Duration wait, const bool& interrupted) {
  const auto is_cut = [&] { return interrupted || suffers(names, Fault::Kind::cut); };
  const auto is_frozen = [&] { return suffers(names, Fault::Kind::freeze); };
  changed_.wait_for(lock, std::min<Duration>(wait, std::chrono::hours(24)),
                    [&] { return is_cut() || !is_frozen() || skips_waits_; });
  if (is_cut()) return make_error(ErrorKind::io, "the connection to {} is cut", address);
  if (is_frozen()) return make_error(ErrorKind::timeout, "the connection to {} is frozen", address);
  return {};
}

}  // namespace perdure
