#include "basic/map.h"

namespace graft::generic::basic {
namespace {

constexpr int64_t block_length = 1024;
using Block = std::array<uint64_t, block_length>;

}  // namespace

Map::Map(const Function& function, Operand a, std::optional<Operand> b, Operand out)
    : function_(function),
      walk_(out.dims, {broadcast_strides(a.dims, out.dims.size()),
                       broadcast_strides(b.value_or(a).dims, out.dims.size())}),
      count_(walk_.rows() * walk_.row_length()) {
  const auto read = [&](size_t index, DType dtype) {
    Port& port = inputs_[index];
    port.element_size = static_cast<int64_t>(size_of(dtype));
    const bool repeats = walk_.step(index) == 0 && walk_.row_length() > 1;
    if (repeats || dtype != function.argument) port.converter.emplace(dtype, function.argument);
  };
  read(0, a.dtype);
  if (b) read(1, b->dtype);
  output_.element_size = static_cast<int64_t>(size_of(out.dtype));
  if (out.dtype != function.result) output_.converter.emplace(function.result, out.dtype);
  is_one_block_ =
      walk_.rows() == 1 && !inputs_[0].converter && !inputs_[1].converter && !output_.converter;
}

void Map::apply_by_blocks(const std::array<const std::byte*, 2>& operands, std::byte* out,
                          int64_t begin, int64_t end) const {
  std::array<Block, 2> arguments;
  Block results;
  out += begin * output_.element_size;
  walk_.for_each_piece(begin, end, [&](const auto& at, int64_t, int64_t length) {
    for (int64_t done = 0; done < length; done += block_length) {
      const int64_t count = std::min(block_length, length - done);
      const auto read = [&](size_t index) -> const void* {
        const Port& port = inputs_[index];
        const int64_t step = walk_.step(index);
        const std::byte* first = operands[index] + (at[index] + done * step) * port.element_size;
        if (!port.converter) return first;
        // A repeated element is still there from the row's first block.
        if (step != 0 || done == 0) (*port.converter)(first, step, arguments[index].data(), count);
        return arguments[index].data();
      };
      void* target = output_.converter ? static_cast<void*>(results.data()) : out;
      function_.apply(read(0), read(1), target, count, function_.coefficients);
      if (output_.converter) (*output_.converter)(target, 1, out, count);
      out += count * output_.element_size;
    }
  });
}

void prepare_map(const Preparation& op, const Function& function) {
  const Tensor out = op.output();
  for (size_t i = 0; i < op.input_count(); ++i) {
    if (op.input(i).dtype() != out.dtype() || op.input(i).count() != out.count()) continue;
    op.may_overwrite(0, i);
    break;
  }
  const auto b = op.input(1) ? std::optional<Map::Operand>(op.input(1)) : std::nullopt;
  op.run([map = Map(function, op.input(0), b, out), last = op.input_count() - 1](const Call& call) {
    map(call.input(0).data(), call.input(last).data(), call);
  });
}

Kernel map_kernel(Formula formula, Coefficients coefficients) {
  return prepared_by([=](const Preparation& op) {
    Function function = formula(op.input(0).dtype());
    function.coefficients = coefficients;
    prepare_map(op, function);
  });
}

KernelEntry map_entry(Formula formula) {
  return {[formula](Node) { return map_kernel(formula); }};
}

}  // namespace graft::generic::basic
