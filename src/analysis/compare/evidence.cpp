#include "analysis/compare/evidence.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <tuple>

#include "storage/format/number_list.hpp"

namespace perdure::analysis {
namespace {

constexpr std::size_t most_samples = 8;

}  // namespace

void Evidence::add(const Evidence& other) {
  spread.add(other.spread);
  add_verdict(other.verdict, other.reason);
  is_measured &= other.is_measured;
  at_most = std::max(at_most, other.at_most);
  lead_sums += other.lead_sums;
  other_sums += other.other_sums;
  ranks.insert(other.ranks.begin(), other.ranks.end());
  for (const Sample& sample : other.samples) add_sample(sample);
  squares.resize(std::max(squares.size(), other.squares.size()));
  for (std::size_t at = 0; at < other.squares.size(); ++at) squares[at] += other.squares[at];
}

void Evidence::add_verdict(Verdict other, const std::string& why) {
  // The least of several, so that it doesn't depend on which thread came first.
  if (other > verdict || (other == verdict && !why.empty() && (reason.empty() || why < reason))) {
    reason = why;
  }
  verdict = std::max(verdict, other);
}

void Evidence::add_unmeasured(Verdict other, const std::string& why) {
  add_verdict(other, why);
  is_measured = false;
  at_most = std::numeric_limits<double>::infinity();
}

bool Evidence::wants_sample(const Extents& cell) const {
  return samples.size() < most_samples || cell <= samples.back().cell;
}

void Evidence::add_sample(Sample sample) {
  const auto key = [](const Sample& one) { return std::tie(one.cell, one.rank); };
  const auto place = std::ranges::upper_bound(samples, key(sample), {}, key);
  samples.insert(place, std::move(sample));
  if (samples.size() > most_samples) samples.pop_back();
}

void Evidence::conclude(RegionFindings& findings) const {
  findings.verdict = verdict;
  findings.reason = reason;
  findings.is_measured = is_measured;
  findings.differing = spread.differing;
  findings.max_abs = spread.max_abs;
  findings.max_rel = spread.max_rel;
  if (!is_measured && std::isfinite(at_most)) {
    findings.max_abs_at_most = std::max(at_most, spread.max_abs);
  }
  findings.ranks = ranks;
  findings.samples = samples;
  findings.map.counts = squares;
}

void encode(Encoder& out, const Evidence& evidence) {
  out.number(evidence.spread.differing);
  for (const double value : {evidence.spread.max_abs, evidence.spread.max_rel, evidence.at_most}) {
    out.number(std::bit_cast<std::uint64_t>(value));
  }
  out.number(static_cast<std::uint64_t>(evidence.verdict));
  out.number(evidence.is_measured ? 1 : 0);
  out.text(evidence.reason);
  for (const Sums& sums : {evidence.lead_sums, evidence.other_sums}) {
    for (const std::uint64_t sum : {sums.bins, sums.exact, sums.loose}) out.number(sum);
  }
  encode_numbers(out, evidence.ranks);
  encode_numbers(out, evidence.squares);
  out.number(evidence.samples.size());
  for (const Sample& sample : evidence.samples) {
    encode_numbers(out, sample.cell);
    out.number(sample.rank);
    out.text(sample.a);
    out.text(sample.b);
    out.number(sample.has_negative_id ? 1 : 0);
  }
}

Evidence decode_evidence(Decoder& in) {
  Evidence evidence;
  evidence.spread.differing = in.number();
  for (double* value : {&evidence.spread.max_abs, &evidence.spread.max_rel, &evidence.at_most}) {
    *value = std::bit_cast<double>(in.number());
  }
  evidence.verdict =
      static_cast<Verdict>(in.number(static_cast<std::uint64_t>(Verdict::different)));
  evidence.is_measured = in.number(1) == 1;
  evidence.reason = in.text();
  for (Sums* sums : {&evidence.lead_sums, &evidence.other_sums}) {
    *sums = {in.number(), in.number(), in.number()};
  }
  for (const std::uint64_t rank : decode_numbers(in))
    evidence.ranks.insert(static_cast<std::uint32_t>(rank));
  evidence.squares = decode_numbers(in);
  evidence.samples.resize(in.count());
  for (Sample& sample : evidence.samples)
    sample = {decode_numbers(in), in.number32(), in.text(), in.text(), in.number(1) == 1};
  return evidence;
}

}  // namespace perdure::analysis
