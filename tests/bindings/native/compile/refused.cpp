// Each case must fail to compile, with a message that says why.

#include <perdure/perdure.hpp>

void misuse(perdure::Checkpointer& run) {
#if defined(TEMPORARY)
  run.protect("grid", std::vector<double>(3));
#elif defined(CONSTANT)
  const int step = 0;
  run.protect("step", step);
#elif defined(OWNING_ELEMENTS)
  std::vector<std::string> names;
  run.protect("names", names);
#elif defined(BARE_POINTER)
  double* grid = nullptr;
  run.protect("grid", grid);
#endif
}
