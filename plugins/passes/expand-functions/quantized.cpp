// Quantised ops, as float ones between DequantizeLinear and QuantizeLinear. The pass
// find-integer-products then treats all spellings alike.
#include "expansions.h"

namespace graft::functions {
namespace {

// The input that is followed by its scale and its zero point.
Expr real_input(const Function& f, size_t input, int64_t axis = 1) {
  return op("DequantizeLinear", {f[input], cast(f[input + 1], DType::f32), f[input + 2]},
            {{"axis", axis}});
}

// By the scale at `input`, and the zero point after it.
Exprs quantized(const Function& f, const Expr& y, size_t input) {
  return {op("QuantizeLinear", {y, cast(f[input], DType::f32), f[input + 1]},
             {{"output_dtype", f.node().output().dtype()}})};
}

// A matrix may have a scale for each index of `axis`, and a batch of them one list for each.
Expr real_factor(const Function& f, size_t input, int64_t axis) {
  const Type scale = f[input + 1].type();
  if (!scale.has_rank() || scale.rank() <= 1) return real_input(f, input, axis);
  const auto real = [&](size_t offset) { return cast(f[input + offset], DType::f32); };
  return (real(0) - real(2)) * real(1);
}

// A bias counts in the units of the product's sums.
Expr real_bias(const Function& f, size_t input) {
  return f[input] ? cast(f[input], DType::f32) * (f[1] * f[4]) : Expr();
}

Exprs linear_matmul(const Function& f) {
  return quantized(f, matmul(real_factor(f, 0, -2), real_factor(f, 3, -1)), 6);
}

Exprs linear_conv(const Function& f) {
  const Terms operands{real_input(f, 0), real_input(f, 3, 0), real_bias(f, 8)};
  return quantized(f, op("Conv", operands, f.node().attributes()), 6);
}

Exprs gemm(const Function& f) {
  const Terms operands{real_input(f, 0), real_input(f, 3, f.flag("transB") ? 0 : 1),
                       real_bias(f, 6)};
  const Expr y = op("Gemm", operands, f.node().attributes().set({"beta", f.real("alpha")}));
  return f[7] ? quantized(f, y, 7) : Exprs{y};
}

Exprs softmax(const Function& f) {
  const Expr x = real_input(f, 0);
  const Attributes axis{{"axis", f.integer("axis")}};
  if (f.integer("opset") >= 13) return quantized(f, op("Softmax", {x}, axis), 3);
  return quantized(f, reshape(op("Softmax", {op("Flatten", {x}, axis)}), op("Shape", {x})), 3);
}

Exprs global_average_pool(const Function& f) {
  if (!f.flag("channels_last")) return quantized(f, op("GlobalAveragePool", {real_input(f, 0)}), 3);
  if (!f[0].type().has_rank()) return {};
  Sizes axes;
  for (size_t axis = 1; axis + 1 < f[0].type().rank(); ++axis) axes.push_back(axis);
  return quantized(f, op("ReduceMean", {real_input(f, 0), axes}), 3);
}

Exprs average_pool(const Function& f) {
  Attributes attributes = f.node().attributes().erase("channels_last");
  if (f.flag("channels_last")) attributes.set({"data_format", "NHWC"});
  return quantized(f, op("AveragePool", {real_input(f, 0)}, attributes), 3);
}

Exprs concatenation(const Function& f) {
  Exprs parts;
  for (size_t i = 2; i < f.node().input_count(); i += 3) parts.push_back(real_input(f, i));
  return quantized(f, concat(parts, f.integer("axis")), 0);
}

Expr scaled_sums(const Terms& operands, const Expr& scale, const Expr& bias) {
  const Expr y = cast(op("MatMulInteger", operands), DType::f32) * cast(scale, DType::f32);
  return plus(cast(y, scale.dtype()), bias);
}

Exprs dynamic_matmul(const Function& f) {
  const Exprs a = op_outputs(3, "DynamicQuantizeLinear", {f[0]});
  return {scaled_sums({a[0], f[1], a[2], f[3]}, a[1] * f[2], f[4])};
}

Exprs attention(const Function& f) {
  const Expr x = op("DequantizeLinear", {f[0], f[3], f[6]});
  const Expr weights = op("DequantizeLinear", {f[1], f[4], f[7]});
  return op_outputs(f.node().output_count(), "com.microsoft.Attention",
                    {x, weights, f[2], f[5], f[8]}, f.node().attributes());
}

// The weights are [directions, inputs, 4 * hidden], with a scale for each direction or column.
Exprs lstm(const Function& f) {
  const auto real_weights = [&](size_t input, size_t scale) {
    const auto spread = [&](size_t index) {
      return reshape(cast(f[index], DType::f32), Sizes{0, 1, -1});
    };
    return transpose((cast(f[input], DType::f32) - spread(scale + 1)) * spread(scale), {0, 2, 1});
  };
  return op_outputs(f.node().output_count(), "LSTM",
                    {f[0], real_weights(1, 8), real_weights(2, 10), f[3], f[4], f[5], f[6], f[7]},
                    f.node().attributes());
}

Expr unpacked(const Function& f, const Expr& bytes) {
  return op("graft.UnpackBits", {bytes}, {{"bits", f.integer("bits")}});
}

// Packed numbers with no zero point count from the middle of their range.
Expr middle_zero_points(const Function& f, const Expr& scales, const Expr& like) {
  return op("Expand", {as_expr(1 << (f.integer("bits") - 1), like), op("Shape", {scales})});
}

Exprs matmul_n_bits(const Function& f) {
  require(!f[4], "the input \"g_idx\" is not supported");
  if (is_float(f[0].dtype()) && size_of(f[0].dtype()) == 2) {
    const Terms operands{cast(f[0], DType::f32), f[1], f[2], f[3], f[4], f[5]};
    return {cast(op(std::string(f.node().op()), operands, f.node().attributes()), f[0].dtype())};
  }
  const int64_t depth = f.integer("K");
  const int64_t columns = f.integer("N");
  const int64_t block = f.integer("block_size");
  const auto as_columns = [&](const Expr& rows, int64_t length) {
    return transpose(slice(reshape(rows, Sizes{columns, -1}), 1, 0, length), {1, 0});
  };
  const int64_t blocks = (depth - 1) / block + 1;
  const Expr levels = as_columns(unpacked(f, f[1]), depth);
  const Expr scales = as_columns(cast(f[2], f[0].dtype()), blocks);
  const auto real = [&](const Expr& numbers, const Expr& scale, const Expr& zero_points) {
    return op("DequantizeLinear", {numbers, scale, zero_points},
              {{"axis", 0}, {"block_size", block}});
  };
  Expr weights;
  if (!f[3]) {
    weights = real(levels, scales, middle_zero_points(f, scales, levels));
  } else if (f[3].dtype() == DType::u8) {
    weights = real(levels, scales, as_columns(unpacked(f, f[3]), blocks));
  } else {  // Fractional zero points.
    const Expr block_of_row = iota(dim(levels, 0)) / block;
    weights = (cast(levels, scales.dtype()) -
               gather(as_columns(cast(f[3], scales.dtype()), blocks), block_of_row)) *
              gather(scales, block_of_row);
  }
  return {plus(matmul(f[0], weights), cast(f[5], f[0].dtype()))};
}

// Only the gathered rows are dequantised, unless the blocks run across them.
Exprs gather_blocks(const Function& f) {
  if (!f[0].type().has_rank()) return {};
  const size_t rank = f[0].type().rank();
  const auto gather_axis = static_cast<int64_t>(normalize_axis(f.integer("gather_axis"), rank));
  auto axis = static_cast<int64_t>(normalize_axis(f.integer("quantize_axis"), rank));
  const bool gathers_first = axis != gather_axis;
  if (axis > gather_axis) axis -= static_cast<int64_t>(rank);
  const auto rows = [&](const Expr& x) {
    return x && gathers_first ? gather(x, f[1], gather_axis) : x;
  };
  Expr levels = rows(f[0]);
  Expr zero_points = rows(f[3]);
  const Expr scales = rows(f[2]);
  if (levels.dtype() == DType::u8) {
    levels = unpacked(f, levels);
    zero_points = zero_points ? slice(unpacked(f, zero_points), -1, 0, dim(scales, -1))
                              : middle_zero_points(f, scales, levels);
  }
  const Expr y = op("DequantizeLinear", {levels, scales, zero_points},
                    {{"axis", axis}, {"block_size", f.integer("block_size")}});
  return {gathers_first ? y : gather(y, f[1], gather_axis)};
}

}  // namespace

void add_quantized_expansions(Expansions& table) {
  const auto add = [&](const char* name, Expansion expansion) {
    table[cat("com.microsoft.", name)] = expansion;
  };
  table["QLinearMatMul"] = linear_matmul;
  table["QLinearConv"] = linear_conv;
  add("QuantizeLinear", [](const Function& f) {
    return Exprs{op("QuantizeLinear", {f[0], f[1], f[2]}, f.node().attributes())};
  });
  add("DequantizeLinear", [](const Function& f) {
    return Exprs{op("DequantizeLinear", {f[0], f[1], f[2]}, f.node().attributes())};
  });
  add("QLinearAdd",
      [](const Function& f) { return quantized(f, real_input(f, 0) + real_input(f, 3), 6); });
  add("QLinearMul",
      [](const Function& f) { return quantized(f, real_input(f, 0) * real_input(f, 3), 6); });
  add("QLinearWhere", [](const Function& f) {
    return quantized(f, where(f[0], real_input(f, 1), real_input(f, 4)), 7);
  });
  add("QLinearSigmoid",
      [](const Function& f) { return quantized(f, op("Sigmoid", {real_input(f, 0)}), 3); });
  add("QLinearLeakyRelu", [](const Function& f) {
    return quantized(f, op("LeakyRelu", {real_input(f, 0)}, f.node().attributes()), 3);
  });
  add("QLinearSoftmax", softmax);
  add("QLinearGlobalAveragePool", global_average_pool);
  add("QLinearAveragePool", average_pool);
  add("QLinearConcat", concatenation);
  add("QGemm", gemm);
  add("DynamicQuantizeMatMul", dynamic_matmul);
  add("MatMulIntegerToFloat", [](const Function& f) {
    return Exprs{scaled_sums({f[0], f[1], f[4], f[5]}, f[2] * f[3], f[6])};
  });
  add("QAttention", attention);
  add("DynamicQuantizeLSTM", lstm);
  add("MatMulNBits", matmul_n_bits);
  add("GatherBlockQuantized", gather_blocks);
}

}  // namespace graft::functions
