// A session, for perdure._run.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "analysis/live/live_check.hpp"
#include "bindings.hpp"
#include "checkpoint/client/trials.hpp"
#include "listing.hpp"
#include "python_group.hpp"
#include "reader.hpp"
#include "regions.hpp"

namespace perdure::python {
namespace {

using namespace nb::literals;

/// Python lets one thread in at a time, and none after `release`.
class PythonSession {
 public:
  PythonSession(nb::handle sources, nb::object group, std::optional<std::uint32_t> owner) {
    const SettingsSources converted = sources_of(sources);
    SessionOptions options{
        .owner = owner, .expects_same_command = false, .copies_in_parallel = true};
    if (!group.is_none()) options.group = make_python_group(std::move(group));
    session_ = unlocked([&] {
      options.settings = load_settings(converted);
      live_.emplace(options);
      return Session::open(std::move(options));
    });
    live_->follow(*session_);
    reader_.session = session_.get();
  }

  Session& session() { return *session_; }

  void expect(std::uint64_t bytes, std::size_t regions) { session_->expect(bytes, regions); }

  /// Gives an earlier checkpoint's failure, or None.
  nb::object save(const std::string& name, std::uint64_t version, const nb::list& regions) {
    const std::vector<RegionData> data = data_of(regions);
    return failure_of(unlocked([&] { return session_->checkpoint(name, version, data); }));
  }

  void start(const std::string& name, std::uint64_t version, const nb::list& regions) {
    std::vector<RegionData> data = data_of(regions);
    unlocked([&] { return session_->start(name, version, std::move(data)); });
  }

  void suspend(const std::optional<std::string>& name, std::uint64_t version,
               const nb::list& regions) {
    const std::vector<RegionData> data = data_of(regions);
    unlocked([&] {
      return session_->suspend(
          [&] { return name ? status_of(session_->checkpoint(*name, version, data)) : Status{}; });
    });
  }

  nb::object fence() {
    return failure_of(unlocked([&] { return session_->fence(); }));
  }

  /// `examine` gives an exception, or None for a version that will do.
  bool search(const std::string& name, std::optional<std::uint64_t> version,
              const nb::callable& examine) {
    VersionQuery query{.series = session_->series(name), .any_rank_count = true};
    if (version) query.pick = VersionQuery::Pick::exactly;
    query.version = version.value_or(max_version);
    return unlocked([&]() -> Result<bool> {
      Result<bool> found = session_->search(query, [&](const Candidate& candidate) -> Status {
        reader_.version =
            std::make_unique<StoredVersion>(session_->store(), session_->group(), candidate);
        session_->trials().begin();
        const nb::gil_scoped_acquire locked;
        const nb::object objection = examine();
        return objection.is_none() ? Status{} : error_of(objection);
      });
      if (found.value_or(false)) {
        session_->note_found(query.series, reader_.version->write(),
                             reader_.version->shards().own());
      }
      return found;
    });
  }

  Reader& reader() { return reader_; }

  /// Comes after every search. Only a version that was loaded has proved itself.
  void end_search(bool loaded) {
    unlocked([&] {
      reader_.version.reset();
      session_->trials().withdraw();
      // Another rank may end the job on return, which mustn't count as a failed restore.
      Status together = session_->group().agree({});
      if (loaded) session_->trials().succeed();
      session_->done_reading();
      return together;
    });
  }

  void reject(nb::handle reason) {
    const std::string text = from_text(reason);
    unlocked([&]() -> Status {
      session_->end_two_phase();
      if (!session_->trials().has_write()) {
        return Error{ErrorKind::wrong_state, "there is no version to reject; load one first"};
      }
      return session_->group().agree(session_->trials().reject(text, /*alone=*/false));
    });
  }

  void agree(nb::handle exception) {
    const Status mine = exception.is_none() ? Status{} : error_of(exception);
    unlocked([&] { return ranks().agree(mine); });
  }

  nb::bytes share(const nb::bytes& given) {
    Bytes bytes(view_of(given).begin(), view_of(given).end());
    unlocked([&] { return ranks().share(bytes, 0); });
    return python_bytes(bytes);
  }

  std::vector<std::uint64_t> bitwise_and(std::vector<std::uint64_t> values) {
    unlocked([&] { return ranks().reduce(values, Reduce::bitwise_and); });
    return values;
  }

  nb::list gather(const nb::bytes& mine) {
    const ByteView bytes = view_of(mine);
    nb::list parts;
    for (const Bytes& part : unlocked([&] { return ranks().gather(bytes); })) {
      parts.append(python_bytes(part));
    }
    return parts;
  }

  nb::dict check_reference() {
    const analysis::Course& course = *unlocked([&] { return live_->check(*session_); });
    nb::dict answer;
    answer["verdict"] = std::string(name_of(course.verdict));
    answer["agreed_through"] = course.agreed_through;
    answer["version"] = course.version;
    answer["region"] = to_text(course.region);
    answer["compared"] = course.compared;
    answer["skipped"] = course.skipped;
    return answer;
  }

  void close() {
    unlocked([&] {
      live_->finish(*session_);
      return session_->close();
    });
  }

  void release() {
    const nb::gil_scoped_release others_may_run;
    reader_.version.reset();
    live_.reset();
    session_.reset();
  }

 private:
  static nb::object failure_of(const Taken& taken) {
    return taken.earlier_failure ? exception_of(*taken.earlier_failure) : nb::none();
  }

  /// A checkpoint that is being copied has yet to tell the other ranks of itself.
  Group& ranks() {
    session_->end_two_phase();
    return session_->group();
  }

  std::unique_ptr<Session> session_;
  std::optional<analysis::LiveCheck> live_;
  Reader reader_;
};

}  // namespace

Session& session_of(nb::handle session) { return nb::cast<PythonSession&>(session).session(); }

void bind_session(nb::module_& module) {
  using Self = PythonSession;
  nb::class_<Self>(module, "Session")
      .def(nb::init<nb::handle, nb::object, std::optional<std::uint32_t>>(), "sources"_a,
           "ranks"_a.none(), "owner"_a.none())
      .def_prop_ro("reader", &Self::reader)
      .def("expect", &Self::expect)
      .def("save", &Self::save)
      .def("start", &Self::start)
      .def("fence", &Self::fence)
      .def("is_idle",
           [](Self& self) {
             return unlocked([&] { return Result<bool>(self.session().is_idle()); });
           })
      .def("due", [](Self& self) { return unlocked([&] { return self.session().due(); }); })
      .def("should_stop",
           [](Self& self) { return unlocked([&] { return self.session().should_stop(); }); })
      .def("suspend", &Self::suspend, "name"_a.none(), "version"_a, "regions"_a)
      .def("wait",
           [](Self& self) {
             return std::string(name_of(unlocked([&] { return self.session().wait(); })));
           })
      .def("versions",
           [](Self& self, const std::string& name) {
             return list_versions(self.session().store(), name);
           })
      .def("search", &Self::search, "name"_a, "version"_a.none(), "examine"_a)
      .def("end_search", &Self::end_search, "loaded"_a)
      .def("reject", &Self::reject)
      .def("agree", &Self::agree, "exception"_a.none())
      .def("share", &Self::share)
      .def("bitwise_and", &Self::bitwise_and)
      .def("gather", &Self::gather)
      .def("check_reference", &Self::check_reference)
      .def("close", &Self::close)
      .def("release", &Self::release);
  module.def("check_name", [](nb::handle name) {
    if (const Status valid = check_series_name(from_text(name)); !valid.ok()) raise(valid.error());
  });
}

}  // namespace perdure::python
