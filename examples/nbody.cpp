// A cloud of bodies under gravity. Each rank owns those in a sector round the z axis, so they move
// between ranks as the cloud turns, and `perdure diff --id id` is needed to compare two runs.
//
//     mpirun perdure-nbody [STEPS [EVERY [FAULT_STEP]]]
//
// At FAULT_STEP, one body's velocity is changed a little, as a bug or a flipped bit might do.

#include <mpi.h>

#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <numbers>
#include <numeric>
#include <perdure/perdure.hpp>
#include <random>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace {

constexpr int failure_status = 2;
constexpr int body_count = 200;
constexpr double time_step = 0.01;
constexpr double softening = 0.05;
constexpr std::int64_t faulty_body = 42;
constexpr double fault_size = 1e-4;

using Vector = std::array<double, 3>;

struct Body {
  std::int64_t id;
  Vector position;
  Vector velocity;
};

using Bodies = std::vector<Body>;

struct World {
  World() {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
  }

  int rank = 0;
  int size = 0;
};

Bodies turning_cloud() {
  std::mt19937 random;
  const auto next = [&] { return std::ldexp(static_cast<double>(random()), -31) - 1; };
  Bodies bodies;
  for (std::int64_t id = 0; id < body_count; ++id) {
    const Vector at{next(), next(), next() / 4};
    bodies.push_back({id, at, {-0.7 * at[1], 0.7 * at[0], 0}});
  }
  return bodies;
}

Bodies own_share(Bodies all, const World& world) {
  std::erase_if(all, [&](const Body& body) {
    const double turns = std::atan2(body.position[1], body.position[0]) / (2 * std::numbers::pi);
    return static_cast<int>((turns + 0.5) * world.size) % world.size != world.rank;
  });
  return all;
}

/// In the order of the ranks, which is therefore the order in which forces are summed.
Bodies gather_all(const Bodies& own, const World& world) {
  const int bytes = static_cast<int>(own.size() * sizeof(Body));
  std::vector<int> sizes(world.size);
  std::vector<int> starts(world.size);
  MPI_Allgather(&bytes, 1, MPI_INT, sizes.data(), 1, MPI_INT, MPI_COMM_WORLD);
  std::exclusive_scan(sizes.begin(), sizes.end(), starts.begin(), 0);
  Bodies all(body_count);
  MPI_Allgatherv(own.data(), bytes, MPI_BYTE, all.data(), sizes.data(), starts.data(), MPI_BYTE,
                 MPI_COMM_WORLD);
  return all;
}

void advance(Body& body, const Bodies& all) {
  Vector pull{};
  for (const Body& other : all) {
    const Vector way{other.position[0] - body.position[0], other.position[1] - body.position[1],
                     other.position[2] - body.position[2]};
    const double square =
        way[0] * way[0] + way[1] * way[1] + way[2] * way[2] + softening * softening;
    const double strength = 1 / (body_count * square * std::sqrt(square));
    for (int axis = 0; axis < 3; ++axis) pull[axis] += strength * way[axis];
  }
  for (int axis = 0; axis < 3; ++axis) {
    body.velocity[axis] += time_step * pull[axis];
    body.position[axis] += time_step * body.velocity[axis];
  }
}

/// One typed array for each member lets a comparison treat ids exactly, and floats with a
/// tolerance.
void save(perdure::Checkpointer& series, const Bodies& own, long step) {
  std::vector<std::int64_t> ids;
  std::vector<Vector> positions;
  std::vector<Vector> velocities;
  for (const Body& body : own) {
    ids.push_back(body.id);
    positions.push_back(body.position);
    velocities.push_back(body.velocity);
  }
  series.begin(step);
  series.add("id", ids, perdure::Distribution::list);
  series.add("position", positions, perdure::Distribution::list);
  series.add("velocity", velocities, perdure::Distribution::list);
  series.commit();
}

void simulate(long steps, long every, long fault_step) {
  const World world;
  perdure::Checkpointer series{"nbody", MPI_COMM_WORLD};
  Bodies own = own_share(turning_cloud(), world);
  for (long step = 1; step <= steps; ++step) {
    const Bodies all = gather_all(own, world);
    own = own_share(all, world);
    for (Body& body : own) {
      advance(body, all);
      if (step == fault_step && body.id == faulty_body) body.velocity[1] += fault_size;
    }
    if (step % every == 0) save(series, own, step);
  }
  series.close();
}

long count_from(std::string_view text) {
  long count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error == std::errc{} && end == text.end() && count > 0) return count;
  throw std::invalid_argument("usage: mpirun perdure-nbody [STEPS [EVERY [FAULT_STEP]]]");
}

}  // namespace

int main(int argc, char** argv) {
  // Perdure has threads of its own, though they never call MPI.
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  try {
    simulate(argc > 1 ? count_from(argv[1]) : 1000, argc > 2 ? count_from(argv[2]) : 50,
             argc > 3 ? count_from(argv[3]) : 0);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "perdure-nbody: %s\n", error.what());
    // The other ranks may be waiting for this one.
    MPI_Abort(MPI_COMM_WORLD, failure_status);
  }
  MPI_Finalize();
}
