// What the fuzz targets share. Each defines `fuzz` and `mutate`, and harness.cpp serves libFuzzer.
#pragma once

#include <graft/error.h>

#include <random>
#include <string>
#include <string_view>

namespace graft::fuzz {

using Random = std::minstd_rand;

// May throw graft::Error or std::bad_alloc. Any other way to fail is a finding.
void fuzz(std::string_view input);
// A variant of `input`, which may borrow from `donor`.
std::string mutate(std::string_view input, std::string_view donor, Random& random);

// libFuzzer's own mutations, which know no format.
std::string mutate_bytes(std::string_view input);
// These change one field of a protobuf message, or one token or line, and keep the rest valid.
std::string mutate_message(std::string_view input, std::string_view donor, Random& random);
std::string mutate_text(std::string_view input, std::string_view donor, Random& random);

// Mostly a small number, and otherwise one at which arithmetic overflows.
int64_t telling_integer(Random& random);

inline bool one_in(size_t count, Random& random) { return random() % count == 0; }

template <class List>
auto& pick(List& items, Random& random) {
  return items[random() % std::size(items)];
}

}  // namespace graft::fuzz
