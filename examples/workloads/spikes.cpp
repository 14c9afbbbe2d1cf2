// A network of leaky integrate-and-fire neurons, four fifths of them excitatory, in steps of 1 ms.
// A stimulus drives some of them. A worker's edge is its spikes that reach other partitions. With
// staleness they are sent in batches, and each arrives that many steps late.
//
// Potentials are whole microvolts, so that their sums don't depend on the order of the spikes.

#include <cmath>

#include "worker.hpp"

namespace workloads {
namespace {

struct Neuron {
  std::int32_t potential;
  std::int32_t input;  ///< What has arrived for the next step.
};

struct Synapse {
  std::uint32_t target;
  std::int32_t weight;
};

struct Spike {
  std::uint32_t step, neuron;

  std::uint64_t packed() const { return std::uint64_t{step} << 32 | neuron; }
  static Spike unpack(std::uint64_t bits) {
    return {static_cast<std::uint32_t>(bits >> 32), static_cast<std::uint32_t>(bits)};
  }
};

/// Each neuron has this many places in the raster.
constexpr std::size_t spikes_kept = 8;

std::uint32_t neurons_of(const Options& options) {
  const double each =
      sizeof(Neuron) + spikes_kept * sizeof(Spike) + sizeof(Synapse) * options.whole("synapses");
  return static_cast<std::uint32_t>(options["size"] / each);
}

class Network {
 public:
  Network(Worker& worker, const Options& options)
      : seed_(options.whole("seed")),
        work_(options.whole("work")),
        count_(neurons_of(options)),
        driven_(static_cast<std::uint32_t>(options["active"] * count_)),
        drive_(static_cast<std::int32_t>(options["drive"])),
        rest_(static_cast<std::int32_t>(options["rest"])),
        speed_(options["drift"] * count_ / 1000),
        learning_(options["learning"]),
        ring_(worker.ring(count_, options["reach"])),
        raster_rows_(ring_.count() * spikes_kept + 1),
        neurons_(worker.table<Neuron>("neurons", ring_.count() / tile + 1, tile)),
        synapses_(worker.table<Synapse>("synapses", ring_.sources(), options.whole("synapses"))),
        raster_(worker.table<Spike>("raster", raster_rows_)) {
    for (std::uint32_t source = 0; source < ring_.sources(); ++source) {
      const std::uint32_t neuron = ring_.member_of(source);
      std::uint64_t draw = mix(seed_, neuron);
      for (Synapse& synapse : synapses_.write(source)) {
        synapse = {ring_.near(neuron, mix(++draw)), neuron % 5 == 0 ? -1000 : 200};
      }
    }
  }

  const Ring& ring() const { return ring_; }

  /// Advances this worker's neurons, and gives those that fire.
  std::vector<Spike> integrate(std::uint32_t step) {
    const auto stimulus = static_cast<std::uint32_t>(std::fmod(speed_ * step, count_));
    const std::uint64_t draw = mix(mix(seed_), step);
    std::vector<Spike> spikes;
    for (std::uint32_t first = 0; first < ring_.count(); first += tile) {
      std::uint32_t id = ring_.first() + first;
      for (Neuron& neuron :
           neurons_.write(first / tile).first(std::min(tile, ring_.count() - first))) {
        const std::uint32_t place = id >= stimulus ? id - stimulus : id + count_ - stimulus;
        const auto noise = static_cast<std::int32_t>(below(churn(mix(draw + id), work_), 3001));
        neuron.potential += std::exchange(neuron.input, 0) - neuron.potential / leak_ms +
                            (place < driven_ ? drive_ : rest_) + noise - 1500;
        if (neuron.potential >= threshold) {
          neuron.potential = 0;
          spikes.push_back({step, id});
        }
        ++id;
      }
    }
    for (const Spike spike : spikes) raster_.write(recorded_++ % raster_rows_)[0] = spike;
    return spikes;
  }

  /// The neuron that fired may be another worker's.
  void deliver(Spike spike) {
    const std::uint32_t source = ring_.source_of(spike.neuron);
    if (source >= ring_.sources()) return;
    for (const Synapse& synapse : synapses_.read(source)) {
      if (ring_.owns(synapse.target)) own(synapse.target).input += synapse.weight;
    }
    if (fraction(mix(seed_, spike.packed())) >= learning_) return;
    // Hebb's rule: a synapse grows if its target is about to fire, and otherwise fades.
    for (Synapse& synapse : synapses_.write(source)) {
      if (synapse.weight < 0 || !ring_.owns(synapse.target)) continue;
      const bool helps = own(synapse.target).potential > threshold * 3 / 4;
      synapse.weight = std::clamp(synapse.weight + (helps ? 4 : -2), 0, 400);
    }
  }

 private:
  static constexpr std::uint32_t tile = 512;
  static constexpr std::int32_t threshold = 20000, leak_ms = 20;

  Neuron& own(std::uint32_t neuron) {
    const std::uint32_t at = neuron - ring_.first();
    return neurons_.write(at / tile)[at % tile];
  }

  const std::uint32_t seed_, work_, count_, driven_;
  const std::int32_t drive_, rest_;
  const double speed_, learning_;
  const Ring ring_;
  const std::size_t raster_rows_;
  const Table<Neuron> neurons_;
  const Table<Synapse> synapses_;
  const Table<Spike> raster_;
  std::uint64_t recorded_ = 0;
};

Outcome run_network(Worker& worker, const Options& options) {
  const std::uint32_t steps = options.whole("steps"), staleness = options.whole("staleness");
  Network network{worker, options};

  worker.start();
  Outcome outcome{0, std::vector<std::uint64_t>(steps)};
  Exchange::Edge edge, theirs;
  for (std::uint32_t step = 0; step < steps; ++step) {
    for (const Spike spike : network.integrate(step)) {
      outcome.events[step] += 1;
      outcome.checksum += mix(spike.packed());
      if (network.ring().is_at_edge(spike.neuron)) edge.push_back(spike.packed());
      network.deliver(spike);
    }
    if (step % (staleness + 1) == staleness) theirs = worker.trade(std::exchange(edge, {}));
    for (const std::uint64_t packed : theirs) {
      const Spike spike = Spike::unpack(packed);
      if (spike.step + staleness == step) network.deliver(spike);
    }
  }
  return outcome;
}

/// Of the second half of the run, when the network has settled.
Measures measure_network(const Options& options, const std::vector<std::uint64_t>& spikes) {
  const auto settled = std::span(spikes).subspan(spikes.size() / 2);
  const auto steps = static_cast<double>(settled.size());
  double mean = 0, variance = 0;
  for (const std::uint64_t count : settled) mean += static_cast<double>(count) / steps;
  for (const std::uint64_t count : settled) {
    variance += std::pow(static_cast<double>(count) - mean, 2) / steps;
  }
  // The Fano factor is 1 for neurons that fire independently, and more as they fire together.
  return {{"rate_hz", 1000 * mean / neurons_of(options)},
          {"fano_factor", mean > 0 ? variance / mean : 0}};
}

}  // namespace

Workload spikes_workload() {
  return {"spikes",
          "a spiking neural network",
          {{"neurons", Use::hot, "swept every step, and updated at random"},
           {"synapses", Use::random, "a row for each neuron; read when it fires"},
           {"raster", Use::in_order, "a ring that each spike is appended to"}},
          {{"steps", 1000, 1, 1e8, "milliseconds to simulate"},
           {"synapses", 128, 1, 16384, "of each neuron"},
           {"reach", 0.1, 0, 0.5, "how far away a target may be, as a share of all neurons"},
           {"active", 0.15, 0, 1, "the share of the neurons that the stimulus drives"},
           {"drift", 0.5, 0, 1000, "how often a second the stimulus moves around all neurons"},
           {"drive", 1000, 0, 20000, "its microvolts a step; 1000 gives about 15 Hz"},
           {"rest", 450, 0, 20000, "the same for the others; 500 gives about 0.04 Hz"},
           {"learning", 0.1, 0, 1, "the share of the spikes that change their synapses"},
           {"work", 0, 0, 1e9, "rounds of hashing for each neuron and step"}},
          run_network,
          measure_network};
}

}  // namespace workloads
