#include <perdure/far_resource.hpp>
#include <perdure/heap.hpp>
#include <perdure/models.hpp>
#include <perdure/perdure.hpp>
#include <perdure/pool.hpp>
#include <perdure/table.hpp>

struct Particle {
  double position[3];
  int kind;
};

struct State {
  long step;
  Particle probe;
  float table[4][5];
  std::array<std::complex<double>, 3> modes;
  std::vector<Particle> particles;
  std::string label;
  double* field;
  perdure::FarArray<double> grid;
};

std::vector<float> use_every_template(State& state, int rows, long cols, std::size_t n) {
  perdure::Checkpointer run{"run", perdure::Options().set("mode", "sync").owner(1)};
  run.protect("step", state.step);
  run.protect("probe", state.probe);
  run.protect("table", state.table);
  run.protect("modes", state.modes);
  run.protect("particles", state.particles);
  run.protect("label", state.label);
  run.protect("grid", state.grid);
  run.protect("grid", state.grid, {{rows, cols}});
  run.protect("line", state.field, {{n}});
  run.protect("line", state.field, {{rows}, {n}, {0}});
  run.protect("plane", state.field + 1, {{rows, cols}});
  run.protect("box", state.field, {{rows, cols}, {n, cols}, {0, 0}});
  run.protect("box", state.field, {std::vector<int>{2, 3}});
  run.add("time", 1.5);
  run.add("note", std::string_view("text"));
  run.add("corner", static_cast<const double*>(state.field), {{2, 2}});
  return run.read<float>("table");
}

double exchange(std::vector<double>& edge) {
  const perdure::Pool pool{"pool://node7:7500/run"};
  pool.put("edge", edge);
  edge = pool.get<double>(pool.list().front().name);
  perdure::Publisher{pool, "edge/0"}.publish(edge);
  perdure::Subscriber theirs{pool, "edge/1"};
  return *theirs.read({2, std::chrono::milliseconds(5)}).as<double>();
}
