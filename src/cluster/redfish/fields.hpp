#pragma once

#include <set>

#include "cluster/redfish/protocol.hpp"

namespace perdure::fabric {

/// Reads an object of a request. A fault gives the default and is noted, so that a parser reads on
/// and asks for the verdict once. Null counts as absent.
class Fields {
 public:
  /// `body` must outlive it, and all that are made from it.
  explicit Fields(const Document& body);

  const Document& document() const { return *object_; }
  bool has(const std::string& key) const { return !peek(key).is_null(); }
  /// Returns `key`, as in `fields.text(fields.required("Name"))`.
  const std::string& required(const std::string& key);

  std::string text(const std::string& key, const std::string& otherwise = "");
  std::string identifier(const std::string& key);
  bool flag(const std::string& key, bool otherwise = false);
  double number(const std::string& key, double otherwise, double most);
  std::uint64_t count(const std::string& key, std::uint64_t otherwise, std::uint64_t least,
                      std::uint64_t most);
  Duration seconds(const std::string& key, Duration otherwise);
  /// Its place in the list.
  std::size_t choice(const std::string& key, const Names& choices, std::size_t otherwise = 0);

  Fields object(const std::string& key);
  /// "Oem/Perdure"
  Fields own();
  std::vector<Fields> objects(const std::string& key);
  Names texts(const std::string& key);
  /// With "" for a null, which a PATCH removes by.
  Labels labels(const std::string& key);
  /// The id of the member of `collection` that this object links to.
  std::string member_of(const std::string& collection);

  void refuse(const std::string& key, std::string_view why);
  /// Refuses any property that hasn't been read.
  void close();
  /// Notes them among the `warnings` instead.
  void close_leniently();

  Answer<> verdict() const;
  Document warnings() const { return findings_->warnings; }

 private:
  struct Findings {
    std::optional<Refusal> first;
    Document warnings = Document::array();
  };

  Fields(const Document& object, std::string path, std::shared_ptr<Findings> findings);
  const Document& peek(const std::string& key) const;
  /// Null unless it is there, and of the type.
  const Document& take(const std::string& key, bool (Document::*is_right)() const noexcept,
                       std::string_view type);
  const Document& take_array(const std::string& key);
  std::string checked_text(const std::string& key, const Document& value);
  Names unread() const;
  void note(Refusal refusal);

  const Document* object_;
  std::string path_;
  std::shared_ptr<Findings> findings_;
  std::set<std::string> read_;
};

}  // namespace perdure::fabric
