// What people type, and the names of files.

#include <stdexcept>

#include "base/ini.hpp"
#include "base/settings.hpp"
#include "cluster/fabric/replay.hpp"
#include "cluster/http/client.hpp"
#include "cluster/jobs/launchers.hpp"
#include "input.hpp"
#include "memory/advisor/plan_file.hpp"
#include "memory/advisor/records.hpp"
#include "storage/format/names.hpp"
#include "storage/format/parity.hpp"
#include "storage/interchange/veloc_folder.hpp"
#include "storage/remote/url.hpp"
#include "storage/s3/endpoint.hpp"
#include "storage/s3/listing.hpp"
#include "storage/s3/profile_file.hpp"
#include "storage/s3/xml.hpp"
#include "targets.hpp"

namespace perdure::fuzz {

bool read_settings(std::string_view input) {
  return load_settings({.file = file_with(input), .environment = std::vector<std::string>()}).ok();
}

bool read_jobs(std::string_view input) { return fabric::parse_trace(input, gib).ok(); }

bool read_names(std::string_view input) {
  return any(parse_series(input).ok(), parse_write(input), parse_owner_folder(input),
             parse_series_folder(input), parse_shard_file(input), parse_pack_reference(input),
             parse_damage_note(input), parse_prints_file(input), parse_record(input),
             parse_hold(input), parse_standing(input), parse_transient(input, ".probe"),
             parse_event_log(input), parse_staging_folder(input, 0), parse_parity_file(input),
             parse_veloc_name(input), jobs::parse_slurm_time(input), remote::Url::parse(input).ok(),
             http::Url::parse(std::string(input)).ok());
}

bool read_s3(std::string_view input) {
  const std::string escaped = fmt::format("<Key>{}</Key>", s3::xml_escaped(input));
  if (s3::xml_text(escaped, "Key") != input) throw std::logic_error("XML changes a key");
  bool has_key = false;
  for (const std::string_view object : s3::xml_elements(input, "Contents")) {
    has_key |= !s3::xml_text(object, "Key").empty();
  }
  return any(has_key, s3::parse_upload_key(input), s3::parse_bucket_url(input).ok(),
             s3::parse_endpoint(input).ok(), s3::parse_profile_file(input, "config").ok());
}

bool read_advice(std::string_view input) {
  const auto lines = parse_ini(input, "plan");
  const auto history = advisor::parse_journal(input);
  return any(lines.ok() && advisor::parse_plan(*lines, "plan").ok(),
             history.ok() && history->unreadable_lines.empty(),
             advisor::parse_report(input, 0.5).ok());
}

}  // namespace perdure::fuzz
