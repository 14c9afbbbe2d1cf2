#include "storage/fingerprint/grid.hpp"
