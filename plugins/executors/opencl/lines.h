// Kernels that combine the elements along some axes. Several work-items, its lanes, share a line.
#pragma once

#include "common/axes.h"
#include "group.h"

namespace graft::opencl {

class Lines {
 public:
  // An operand that broadcasts to the shape.
  struct Walks {
    Walk across, along;
  };
  struct Array {
    const void* data;
    const Walks& walks;
  };

  // `arrays` are float operands that `body` reads and writes as AT(name). It has `line`, `length`,
  // EACH to visit this lane's elements, and COMBINE(value, formula of a and b) to join the lanes.
  static Routine& build(const Device& device, const std::vector<std::string>& arrays,
                        const std::string& more_parameters, const std::string& body);

  Lines(Device& device, const Sizes& shape, AxisSet along);

  Walks walks(const Sizes& operand) const;
  void launch(Routine& routine, std::initializer_list<Array> arrays,
              std::initializer_list<Argument> more = {}) const;

 private:
  Sizes picked(const Sizes& items, bool along) const;

  Device& device_;
  Sizes shape_;
  AxisSet along_;
  int64_t count_, length_, lanes_ = 1;
};

// Writes to the array `y` the softmax of `score`, an expression. `finish` is one of `shifted`, the
// score less the line's largest, and `sum`.
std::string softmax_body(std::string_view score, std::string_view finish);

}  // namespace graft::opencl
