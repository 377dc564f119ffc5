// Memory for packed weights.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

namespace graft::simd {

using Floats = std::shared_ptr<float>;

// Hands out parts of huge pages: a run walks all the weights, and small pages would miss the TLB.
class WeightPool {
 public:
  explicit WeightPool(bool pairs_products = false) : WeightPool(pairs_products, false) {}

  // For weights that last one run, and would not repay a huge page.
  static WeightPool on_heap() { return {false, true}; }

  // Whether weights should be balanced; see balance.h.
  bool pairs_products() const { return pairs_products_; }
  // Zeroed, and aligned to a cache line.
  Floats allocate(int64_t count);

 private:
  WeightPool(bool pairs_products, bool uses_heap)
      : pairs_products_(pairs_products), uses_heap_(uses_heap) {}

  bool pairs_products_, uses_heap_;
  std::mutex mutex_;
  std::shared_ptr<void> block_;
  float* next_ = nullptr;
  int64_t left_ = 0;
};

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return divide_up(a, b) * b; }

inline constexpr int64_t line_floats = 16;  // Also a whole number of vectors, on every target.

}  // namespace graft::simd
