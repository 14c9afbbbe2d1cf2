#include "base/log.hpp"
#include "base/text.hpp"
#include "output/phrases.hpp"
#include "output/print_list.hpp"
#include "output/progress_bar.hpp"
#include "output/version_list.hpp"
#include "verbs/verbs.hpp"
#include "version_arguments.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter all_flag{"--all", Arity::flag,
                             "Also list incomplete, replaced and broken writes"};

struct Listing {
  std::vector<ListedVersion> versions;
  std::vector<ListedPrints> prints;
  std::vector<std::string> notes;
  std::uint64_t hidden = 0;
  bool is_partial = false;
};

void add_entry(Listing& listing, const OpenedStore& opened, const CatalogueEntry& entry, bool all) {
  const std::string name = label(entry.series, entry.write);
  if (entry.state == WriteState::broken) {
    listing.notes.push_back(
        fmt::format("{} is broken: it was complete, and now has {} of its {}; see {}", name,
                    ranks_present(entry).size(), counted(entry.write.ranks, "shard"),
                    opened.suggest("verify", name)));
  }
  if (entry.standing.is_passed_over()) {
    listing.notes.push_back(fmt::format("restarts pass over {}, since {}; to undo that, run {}",
                                        name, printable(entry.objection),
                                        opened.suggest("accept", name)));
  } else if (!all && entry.state != WriteState::complete && !entry.is_partly_elsewhere()) {
    ++listing.hidden;
    return;
  }
  WriteSummary summary = summarise_write(opened.store, entry);
  if (!summary.failures.empty()) {
    listing.notes.push_back(fmt::format("{}: {}; see {}", name, summary.failures.front().message,
                                        opened.suggest("verify", name)));
  } else if (summary.shards < ranks_present(entry).size()) {
    return;  // A job's retention has deleted it since the listing.
  }
  listing.versions.push_back({entry, std::move(summary)});
}

Listing read_listing(const OpenedStore& opened, const std::vector<Series>& chosen, bool all) {
  Listing listing;
  ProgressBar progress("listing");
  for (std::size_t index = 0; index < chosen.size(); ++index) {
    const auto entries = read_catalogue(opened.store, chosen[index]);
    if (!entries.ok()) {
      listing.notes.push_back(entries.error().message);
      listing.is_partial = true;
      continue;
    }
    for (std::size_t done = 0; done < entries->size(); ++done) {
      progress.show(share_of(index, chosen.size(), share_of(done, entries->size())));
      add_entry(listing, opened, (*entries)[done], all);
    }
    const auto prints = list_prints(opened.store, chosen[index], *entries);
    if (prints.ok()) {
      listing.prints.insert(listing.prints.end(), prints->begin(), prints->end());
    } else {
      listing.notes.push_back(prints.error().message);
    }
  }
  return listing;
}

Result<Exit> run_ls(const Arguments& arguments) {
  PERDURE_ASSIGN(const OpenedStore opened, open_store(arguments));
  PERDURE_ASSIGN(const std::vector<Series> chosen, chosen_series(opened, arguments));
  const Listing listing = read_listing(opened, chosen, arguments.has(all_flag));
  if (arguments.has(json_flag)) {
    print_json({{"versions", json_array(listing.versions, to_json)},
                {"fingerprints", json_array(listing.prints, prints_json)},
                {"notes", json_array(listing.notes)}});
  } else if (!listing.versions.empty()) {
    print_versions(listing.versions, arguments.has(all_flag));
  } else if (listing.hidden > 0) {
    fmt::print("no complete versions; --all lists {}\n", counted(listing.hidden, "other write"));
  } else if (!listing.is_partial) {
    fmt::print("no versions\n");
  }
  if (!arguments.has(json_flag)) print_prints(listing.prints);
  for (const std::string& note : listing.notes) warn(note);
  return listing.is_partial ? Exit::failure : Exit::success;
}

}  // namespace

Verb ls_verb() {
  return {"ls", "List a store's versions, oldest first", with_store({series_filter, all_flag}),
          run_ls};
}

}  // namespace perdure::cli
