#pragma once

#include <string>

namespace emulator {

// Turns preprocessed CUDA into C++ that exports a `Kernel` for each kernel.
// Lines keep their numbers.
std::string translate(const std::string& source);

}  // namespace emulator
