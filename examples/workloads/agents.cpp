// An agent-based simulation of an epidemic. Each day, everyone who is ill meets their contacts, and
// may infect those who haven't had it yet. A worker's edge is the list of its ill who have contacts
// in other partitions. With staleness, the others go by an old list.

#include "worker.hpp"

namespace workloads {
namespace {

struct Patient {
  static constexpr std::uint8_t shortest_illness = 3, longest_illness = 6;

  std::uint32_t days_of_illness;
  std::uint32_t day_of_onset;
  std::array<std::uint32_t, longest_illness> viral_load;
};

std::uint32_t population_of(const Options& options) {
  const double each = 1 + sizeof(Patient) + sizeof(std::uint32_t) * options.whole("contacts");
  return static_cast<std::uint32_t>(options["size"] / each);
}

class Epidemic {
 public:
  Epidemic(Worker& worker, const Options& options)
      : seed_(options.whole("seed")),
        work_(options.whole("work")),
        risk_(options["r0"] / options.whole("contacts") /
              ((Patient::shortest_illness + Patient::longest_illness) / 2.0)),
        ring_(worker.ring(population_of(options), options["reach"])),
        health_(worker.table<std::uint8_t>("health", ring_.count() / tile + 1, tile)),
        contacts_(
            worker.table<std::uint32_t>("contacts", ring_.sources(), options.whole("contacts"))),
        patients_(worker.table<Patient>("patients", ring_.count() + 1)) {
    for (std::uint32_t source = 0; source < ring_.sources(); ++source) {
      const std::uint32_t agent = ring_.member_of(source);
      std::uint64_t draw = mix(seed_, agent);
      for (std::uint32_t& contact : contacts_.write(source)) {
        contact = ring_.near(agent, mix(++draw));
      }
    }
    constexpr std::uint32_t lengths = Patient::longest_illness - Patient::shortest_illness + 1;
    for (std::uint32_t own = 0; own < ring_.count(); ++own) {
      patients_.write(own)[0].days_of_illness =
          Patient::shortest_illness + below(mix(seed_, ring_.first() + own), lengths);
    }
  }

  const Ring& ring() const { return ring_; }

  void expose(std::uint32_t agent) {
    if (!ring_.owns(agent)) return;
    const std::uint32_t own = agent - ring_.first();
    if (health_.read(own / tile)[own % tile] == susceptible) {
      health_.write(own / tile)[own % tile] = exposed;
    }
  }

  /// Takes everyone's illness a day further, and gives those who are ill on it.
  std::vector<std::uint32_t> wake(std::uint32_t day, Outcome& outcome) {
    std::vector<std::uint32_t> ill;
    for (std::uint32_t row = 0; row <= ring_.count() / tile; ++row) {
      std::uint8_t any = 0;
      for (const std::uint8_t state : health_.read(row)) any |= state;
      if ((any & ~immune) == 0) continue;

      const std::span<std::uint8_t> states = health_.write(row);
      for (std::uint32_t at = 0; at < tile; ++at) {
        if ((states[at] & ~immune) == 0) continue;
        const std::uint32_t agent = ring_.first() + row * tile + at;
        states[at] = advance(agent, states[at], day, outcome);
        ill.push_back(agent);
      }
    }
    return ill;
  }

  /// The ill agent may be another worker's.
  void meet(std::uint32_t agent, std::uint32_t day) {
    const std::uint32_t source = ring_.source_of(agent);
    if (source >= ring_.sources()) return;
    std::uint64_t draw = mix(mix(seed_, agent), day);
    for (const std::uint32_t contact : contacts_.read(source)) {
      if (fraction(mix(++draw)) < risk_) expose(contact);
    }
  }

 private:
  static constexpr std::uint32_t tile = 256;
  static constexpr std::uint8_t susceptible = 0, exposed = 1, infectious = 2, immune = 4;

  std::uint8_t advance(std::uint32_t agent, std::uint8_t state, std::uint32_t day,
                       Outcome& outcome) {
    Patient& patient = patients_.write(agent - ring_.first())[0];
    if (state == exposed) {
      patient.day_of_onset = day;
      outcome.events[day] += 1;
    }
    const std::uint32_t days = day - patient.day_of_onset;
    const std::uint32_t before = days == 0 ? day : patient.viral_load.at(days - 1);
    const std::uint64_t load = churn(mix(agent, before), work_);
    patient.viral_load.at(days) = static_cast<std::uint32_t>(load);
    outcome.checksum += load;
    return days + 1 < patient.days_of_illness ? infectious : immune;
  }

  const std::uint32_t seed_, work_;
  const double risk_;
  const Ring ring_;
  const Table<std::uint8_t> health_;
  const Table<std::uint32_t> contacts_;
  const Table<Patient> patients_;
};

Outcome run_epidemic(Worker& worker, const Options& options) {
  const std::uint32_t days = options.whole("days"), period = options.whole("staleness") + 1;
  Epidemic epidemic{worker, options};
  for (std::uint32_t first = options.whole("cases"); first > 0; --first) {
    epidemic.expose(below(mix(mix(options.whole("seed")), first), population_of(options)));
  }

  worker.start();
  Outcome outcome{0, std::vector<std::uint64_t>(days)};
  Exchange::Edge theirs;
  for (std::uint32_t day = 0; day < days; ++day) {
    const std::vector<std::uint32_t> ill = epidemic.wake(day, outcome);
    if (day % period == 0) {
      Exchange::Edge edge;
      for (const std::uint32_t agent : ill) {
        if (epidemic.ring().is_at_edge(agent)) edge.push_back(agent);
      }
      theirs = worker.trade(edge);
    }
    for (const std::uint32_t agent : ill) epidemic.meet(agent, day);
    for (const std::uint64_t agent : theirs) epidemic.meet(static_cast<std::uint32_t>(agent), day);
  }
  return outcome;
}

Measures measure_epidemic(const Options& options, const std::vector<std::uint64_t>& cases) {
  double all = 0, days = 0;
  for (std::size_t day = 0; day < cases.size(); ++day) {
    all += static_cast<double>(cases[day]);
    days += static_cast<double>(cases[day] * day);
  }
  return {{"infected_share", all / population_of(options)},
          {"peak_cases", static_cast<double>(*std::max_element(cases.begin(), cases.end()))},
          {"mean_onset_day", days / all}};
}

}  // namespace

Workload agents_workload() {
  return {"agents",
          "an agent-based simulation of an epidemic",
          {{"health", Use::hot, "a byte for each agent, swept every day"},
           {"contacts", Use::in_order, "whom each agent meets; read for the ill"},
           {"patients", Use::in_order, "the course of each illness; written for the ill"}},
          {{"days", 200, 1, 1e6, "steps to simulate"},
           {"contacts", 16, 1, 1024, "of each agent"},
           {"reach", 0.001, 0, 0.5, "how far away a contact may live, as a share of everyone"},
           {"cases", 8, 1, 1e9, "agents who are ill at first"},
           {"r0", 2.5, 0, 100, "how many one case would infect if nobody were immune"},
           {"work", 10, 0, 1e9, "rounds of hashing for each day of an illness"}},
          run_epidemic,
          measure_epidemic};
}

}  // namespace workloads
