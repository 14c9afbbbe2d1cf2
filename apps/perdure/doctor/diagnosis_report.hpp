#pragma once

#include "doctor/diagnosis.hpp"

namespace perdure::cli {

void print_diagnosis(const Diagnosis& diagnosis);
void print_diagnosis_as_json(const Diagnosis& diagnosis);

}  // namespace perdure::cli
