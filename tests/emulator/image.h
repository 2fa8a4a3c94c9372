// The stand-in for a CUBIN: this header, then a shared object.
#pragma once

#include <cstdint>
#include <string_view>

namespace emulator {

// Images outlive a build in the crate's disk cache: raise the digit when abi.h changes.
constexpr char image_magic[8] = "SFEMUL1";

struct ImageHeader {
    char magic[8];
    uint64_t size;
    uint64_t inverted_size;  // A damaged size must be refused before it is used to read the rest.
    uint64_t checksum;
};

// The FNV-1a hash.
inline uint64_t checksum(std::string_view bytes) {
    uint64_t hash = 0xcbf29ce484222325;
    for (unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
    return hash;
}

}  // namespace emulator
