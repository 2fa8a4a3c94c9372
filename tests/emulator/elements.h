// The four element types of the maths libraries.
#pragma once

#include <cstring>

#include "driver.h"

namespace emulator {

// Laid out as cuComplex and cuDoubleComplex are, and far quicker to compile than <complex>.
using Complex32 = __complex__ float;
using Complex64 = __complex__ double;

inline float conjugate(float x) { return x; }
inline double conjugate(double x) { return x; }
inline Complex32 conjugate(Complex32 x) { return ~x; }
inline Complex64 conjugate(Complex64 x) { return ~x; }

// Reads alpha or beta, which must be on the host.
template <class T>
T host_scalar(const void* pointer) {
    require(pointer);
    T value;
    memcpy(&value, pointer, sizeof value);
    return value;
}

// Requires `count` elements, aligned as the device needs them, in one live allocation.
inline void require_elements(const void* start, size_t count, size_t element_size) {
    if (count > 0) require(require_device(start, count * element_size) % element_size == 0);
}

}  // namespace emulator
