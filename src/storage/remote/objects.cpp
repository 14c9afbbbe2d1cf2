#include "storage/remote/objects.hpp"

#include "base/host.hpp"
#include "storage/remote/repair.hpp"
#include "storage/remote/upload.hpp"

namespace perdure::remote {
namespace {

class NamedUpload final : public Upload {
 public:
  NamedUpload(const std::shared_ptr<Client>& client, const std::string& key,
              const Sessions& sessions)
      : url_(client->url()), key_(key), pieces_(client, key, sessions) {}

  Status append(ByteView bytes) override {
    return on_object("write", url_, key_, [&] { return pieces_.append(bytes); });
  }
  Status commit(bool only_if_absent) override {
    return on_object("write", url_, key_, [&] { return pieces_.commit({}, only_if_absent); });
  }

 private:
  const Url& url_;  ///< The client's, which `pieces_` keeps.
  const std::string key_;
  PieceUpload pieces_;
};

class StripedObject final : public Object {
 public:
  StripedObject(std::shared_ptr<Client> client, std::string key, const Piece& piece, Parts parts)
      : client_(std::move(client)),
        key_(std::move(key)),
        size_(piece.size),
        reader_(piece, std::move(parts), client_->url().locate(key_)) {}

  std::uint64_t size() const override { return size_; }

  Status read(std::uint64_t offset, MutableBytes into) override {
    return on_object("read", client_->url(), key_, [&]() -> Status {
      if (client_->is_forked()) return client_->shortfall(0);
      return reader_.read(offset, into);
    });
  }

 private:
  const std::shared_ptr<Client> client_;
  const std::string key_;
  const std::uint64_t size_;
  PieceReader reader_;
};

/// A removal is a write, so that a pool which misses it can't bring the object back. Once all pools
/// have it, there is nothing left to overrule.
Status bury(Client& client, const std::string& key, const Survey& before) {
  const Stamp stamp = next_stamp(before.views, real_clock().wall(), random_id());
  Sessions sessions = before.sessions;
  Status refusal =
      first_refusal(sessions, call_all(sessions, commit_request({key, {stamp, true}}, 0)));
  if (!refusal.ok()) {
    call_all(sessions, request_on(Op::withdraw, key, stamp));
    return refusal;
  }
  PERDURE_TRY(first_refusal(sessions, call_all(sessions, request_on(Op::settle, key, stamp))));
  const std::uint32_t needed = client.url().data_pieces();
  if (count_sessions(sessions) < needed) return client.shortfall(needed);
  if (count_sessions(sessions) == sessions.size()) {
    call_all(sessions, request_on(Op::forget, key, stamp));
  }
  catch_up(client, key, sessions);
  return {};
}

}  // namespace

Status create_name(const std::shared_ptr<Client>& client) {
  return on_object("open", client->url(), name_key, [&]() -> Status {
    PERDURE_ASSIGN(const Survey found, survey(*client, name_key, /*opens=*/false));
    if (found.verdict.kind == Verdict::Kind::lost) {
      Error lost = found.check_present().error().within("too many of its pools have been lost");
      lost.message += "; `perdure pool rm` starts the name afresh";
      return lost;
    }
    if (found.verdict.kind == Verdict::Kind::absent) {
      const Status made =
          PieceUpload(client, name_key, found.sessions).commit({}, /*only_if_absent=*/true);
      if (made.ok()) client->has_lost_name(true);
      return made.is(ErrorKind::exists) ? create_name(client) : made;
    }
    // With fewer pools than it was made for, an object could seem not to be there.
    const Piece& made = *found.verdict.piece;
    if (made.total == found.sessions.size() && made.data == client->url().data_pieces()) return {};
    return make_error(ErrorKind::mismatch, "that name was made for {} pools with parity={}",
                      made.total, made.total - made.data);
  });
}

Result<Room> room_of(Client& client) {
  return on_object("examine", client.url(), name_key, [&]() -> Result<Room> {
    PERDURE_ASSIGN(Survey found, survey(client, name_key, /*opens=*/false));
    if (!found.knows_name()) return unknown_name();
    Room least{UINT64_MAX, UINT64_MAX};
    for (const Result<Message>& reply : call_all(found.sessions, {Op::room})) {
      if (!reply.ok()) continue;
      Decoder in(reply->fields);
      least = {std::min(least.free_bytes, in.number()), std::min(least.total_bytes, in.number())};
      PERDURE_TRY(check_decoded(in));
    }
    const std::uint32_t data = client.url().data_pieces();
    if (least.total_bytes == UINT64_MAX) return client.shortfall(data);
    return Room{least.free_bytes * data, least.total_bytes * data};
  });
}

Result<std::unique_ptr<Upload>> begin_upload(std::shared_ptr<Client> client, std::string key) {
  return on_object("write", client->url(), key, [&]() -> Result<std::unique_ptr<Upload>> {
    PERDURE_TRY(check_key(key));
    PERDURE_ASSIGN(const Sessions sessions, client->sessions(client->url().data_pieces()));
    return std::make_unique<NamedUpload>(client, key, sessions);
  });
}

Status put_object(std::shared_ptr<Client> client, const std::string& key, ByteView bytes) {
  return on_object("write", client->url(), key, [&]() -> Status {
    PERDURE_TRY(check_key(key));
    PERDURE_ASSIGN(const Sessions sessions, client->sessions(client->url().data_pieces()));
    return PieceUpload(client, key, sessions).commit(bytes, /*only_if_absent=*/false);
  });
}

std::unique_ptr<Object> object_of(std::shared_ptr<Client> client, std::string key, Survey found) {
  return std::make_unique<StripedObject>(std::move(client), std::move(key), *found.verdict.piece,
                                         std::move(found.parts));
}

Result<std::unique_ptr<Object>> open_object(std::shared_ptr<Client> client,
                                            const std::string& key) {
  return on_object("open", client->url(), key, [&]() -> Result<std::unique_ptr<Object>> {
    PERDURE_TRY(check_key(key));
    PERDURE_ASSIGN(Survey found, survey(*client, key, /*opens=*/true));
    PERDURE_TRY(found.check_present());
    return object_of(client, key, std::move(found));
  });
}

Result<bool> object_exists(Client& client, const std::string& key) {
  return on_object("look for", client.url(), key, [&]() -> Result<bool> {
    PERDURE_TRY(check_key(key));
    PERDURE_ASSIGN(const Survey found, survey(client, key, /*opens=*/false));
    return found.verdict.kind != Verdict::Kind::absent;
  });
}

Result<std::vector<Listed>> list_objects(Client& client, const std::string& folder) {
  return on_object("list", client.url(), folder, [&]() -> Result<std::vector<Listed>> {
    const std::string bare = folder.ends_with('/') ? folder.substr(0, folder.size() - 1) : folder;
    if (!bare.empty()) PERDURE_TRY(check_key(bare));
    const std::string prefix = bare.empty() ? "" : bare + '/';
    PERDURE_ASSIGN(const auto keys, survey_keys(client, prefix, /*is_deep=*/false));
    std::vector<Listed> listed;
    for (const auto& [key, views] : keys) {
      const std::string name = key.substr(std::min(prefix.size(), key.size()));
      const Verdict verdict = judge(views, client.url().data_pieces());
      if (name.ends_with('/')) {
        listed.push_back({name.substr(0, name.size() - 1), true});
      } else if (verdict.kind == Verdict::Kind::present || verdict.kind == Verdict::Kind::lost) {
        listed.push_back({name, false, verdict.piece->size});
      }
    }
    return listed;
  });
}

Status remove_object(Client& client, const std::string& key) {
  return on_object("remove", client.url(), key, [&]() -> Status {
    PERDURE_TRY(check_key(key));
    PERDURE_ASSIGN(const Survey before, survey(client, key, /*opens=*/false));
    const auto has_any = [](const View& view) {
      return std::ranges::any_of(view.sightings,
                                 [](const Sighting& one) { return !one.piece.is_removal; });
    };
    return std::ranges::any_of(before.views, has_any) ? bury(client, key, before) : Status{};
  });
}

}  // namespace perdure::remote
