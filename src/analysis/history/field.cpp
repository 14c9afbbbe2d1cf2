#include "analysis/history/field.hpp"
