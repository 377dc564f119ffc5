// Random graphs in the text form, each made from a seed.
#pragma once

#include <graft/shape.h>

#include <numeric>
#include <random>

namespace graft::testing {

// The inputs are x: f32[n,c,h,w], where any axis but c may be symbolic, and keys: f32[k] and
// flag: bool[]. Only shapes, keys and flag decide branches and selections, so that rounding cannot.
class RandomGraph {
 public:
  explicit RandomGraph(uint32_t seed) : bits_(seed) {
    const Dims dims{size_or("n", 2), cat(pick({1, 3, 4, 8, 17})), size_or("h", 5), size_or("w", 6)};
    text_ = cat("graph(%x: f32", dims, ", %keys: f32[k], %flag: bool[]) {\n");
    Scope scope{{{"%x", dims}}};
    grow(scope, 3 + below(10));
    text_ += cat("return ", scope.values.back().name, " as \"last\", ", any_of(scope).name,
                 " as \"other\"\n}\n");
  }

  const std::string& text() const { return text_; }

 private:
  // A number, or a name that only equal sizes share.
  using Dims = std::vector<std::string>;
  using List = std::vector<int64_t>;
  struct Item {
    std::string name;
    Dims dims;
  };
  struct Scope {
    std::vector<Item> values;
    int depth = 0;
    bool has_trip = false;
  };

  static bool is_fixed(const std::string& dim) { return std::isdigit(dim[0]) != 0; }
  static bool all_fixed(const Dims& dims) { return std::ranges::all_of(dims, is_fixed); }

  int64_t below(size_t limit) { return static_cast<int64_t>(bits_() % limit); }
  bool chance() { return below(2) == 0; }
  template <class T>
  T pick(std::initializer_list<T> items) {
    return items.begin()[below(items.size())];
  }
  Item any_of(const Scope& scope) { return scope.values[below(scope.values.size())]; }
  std::string size_or(const char* symbol, int size) { return chance() ? symbol : cat(size); }
  std::string fresh(const char* prefix = "%v") { return cat(prefix, count_++); }

  template <class... Parts>
  std::string emit(const Parts&... parts) {
    std::string name = fresh();
    text_ += cat(name, " = ", parts..., '\n');
    return name;
  }
  std::string list(const List& items) { return emit("const i64[", items.size(), "] ", items); }
  std::string weights(const Dims& dims) { return emit("const f32", dims, " random"); }
  std::string size_of(const Item& x, int64_t axis) {
    return emit("Shape(", x.name, ") {start = ", axis, ", end = ", axis + 1, "}");
  }

  std::string call(const char* op, const std::vector<std::string>& inputs,
                   const std::string& attributes = {}) {
    return emit(op, '(', join(inputs), ") {", attributes, '}');
  }

  void grow(Scope& scope, int64_t steps) {
    for (; steps > 0; --steps) {
      const Item x = below(4) == 0 ? any_of(scope) : scope.values.back();
      scope.values.push_back(step(scope, x));
    }
  }

  Item step(const Scope& scope, const Item& x) {
    const bool is_image = x.dims.size() >= 3 && x.dims.size() <= 4 && is_fixed(x.dims[1]);
    switch (below(scope.depth < 3 ? 19 : 13)) {
      case 0:
      case 1: return unary(x);
      case 2:
      case 3: return binary(scope, x);
      case 4: return transpose(x);
      case 5: return reshape(x);
      case 6: return reshape_between_casts(x);
      case 7: return resize_axis(x);
      case 8: return along_rows(x);
      case 9: return !is_image ? reshape(x) : below(3) > 0 ? pool(x) : enlarge(x);
      case 10: return select(x);
      case 11:
      case 12: return is_image ? convolve(x) : binary(scope, x);
      case 13:
      case 14: return branch(scope, x);
      case 15: return dataflow_branch(scope, x);
      case 16: return dataflow_loop(scope, x);
      case 17: return count_down(scope, x);
      default: return loop(scope, x);
    }
  }

  Item unary(const Item& x) {
    return {call(pick({"Relu", "Tanh", "Sigmoid", "Neg", "Abs", "Erf", "HardSwish", "HardSigmoid",
                       "LeakyRelu", "Gelu", "Identity"}),
                 {x.name}),
            x.dims};
  }

  Item binary(const Scope& scope, const Item& x) {
    Item other = any_of(scope);
    if (other.dims != x.dims && below(3) == 0) {
      other.name = call("ReduceSum", {x.name, list({below(x.dims.size())})});
    } else if (other.dims != x.dims) {
      Dims dims(x.dims.begin() + below(x.dims.size() + 1), x.dims.end());
      for (std::string& dim : dims)
        if (!is_fixed(dim) || chance()) dim = "1";
      other.name = weights(dims);
    }
    std::vector inputs{x.name, other.name};
    if (chance()) std::swap(inputs[0], inputs[1]);
    return {call(pick({"Add", "Add", "Mul", "Mul", "Sub", "Max"}), inputs), x.dims};
  }

  List shuffle(Dims& dims) {
    List axes;
    for (size_t i = 0; i < dims.size(); ++i) axes.push_back(static_cast<int64_t>(i));
    for (size_t i = 1; i < dims.size(); ++i) {
      const int64_t j = below(i + 1);
      std::swap(axes[i], axes[j]);
      std::swap(dims[i], dims[j]);
    }
    return axes;
  }

  Item transpose(Item x) {
    return {call("Transpose", {x.name}, cat("perm = ", shuffle(x.dims))), x.dims};
  }

  std::string merged(const Dims& dims) {
    int64_t count = 1;
    for (const std::string& dim : dims) count *= is_fixed(dim) ? std::stoi(dim) : 1;
    return all_fixed(dims) ? cat(count) : fresh("d");
  }

  Item flat(const Item& x) { return {call("Reshape", {x.name, list({-1})}), {merged(x.dims)}}; }

  Item reshape(Item x) {
    Dims& dims = x.dims;
    const int64_t axis = below(dims.size());
    const int64_t kind = below(6);
    if (kind == 5) {
      // With no keys the first size is zero, and copies the input's.
      const std::string rows = call("Min", {call("Shape", {"%keys"}), list({1})});
      const std::string target = call("Concat", {rows, list({-1})}, "axis = 0");
      return {call("Reshape", {x.name, target}), {fresh("d"), fresh("d")}};
    }
    if (dims[axis] == "1" && dims.size() > 1) {
      dims.erase(dims.begin() + axis);
      return {call("Squeeze", {x.name, list({axis})}), dims};
    }
    if (kind <= 1 && dims.size() < 5) {
      dims.insert(dims.begin() + axis, "1");
      return {call("Unsqueeze", {x.name, list({axis})}), dims};
    }
    if (kind == 2) {
      return {
          call("Flatten", {x.name}, cat("axis = ", axis)),
          {merged({dims.begin(), dims.begin() + axis}), merged({dims.begin() + axis, dims.end()})}};
    }
    const std::string target = call("Gather", {call("Shape", {x.name}), list(shuffle(dims))});
    // Without allowzero an empty axis copies another, so only the fixed sizes are sure.
    const bool allows_zero = chance();
    for (std::string& dim : dims)
      if (!allows_zero && !is_fixed(dim)) dim = fresh("d");
    const std::string source = chance() ? flat(x).name : x.name;
    return {call("Reshape", {source, target}, cat("allowzero = ", int{allows_zero})), dims};
  }

  Item reshape_between_casts(const Item& x) {
    const Item wide = reshape({call("Cast", {x.name}, "to = 11"), x.dims});
    return {call("Cast", {wide.name}, "to = 1"), wide.dims};
  }

  Item resize_axis(Item x) {
    const int64_t axis = below(x.dims.size());
    const std::string size = std::exchange(x.dims[axis], fresh("d"));
    if (chance()) {
      if (is_fixed(size)) x.dims[axis] = cat(2 * std::stoi(size));
      return {call("Concat", {x.name, unary(x).name}, cat("axis = ", axis)), x.dims};
    }
    if (chance()) {
      List pads(2 * x.dims.size());
      pads[axis] = below(3);
      return {call("Pad", {x.name, list(pads)}), x.dims};
    }
    return {call("Slice", {x.name, list({below(4) - 2}), list({pick({-1, 3, 99})}), list({axis}),
                           list({1 + below(2)})}),
            x.dims};
  }

  // On bounded values, because Softmax would magnify the rounding of large scores.
  Item attend(Item x) {
    x.name = call("Tanh", {x.name});
    List perm(x.dims.size());
    std::ranges::iota(perm, 0);
    std::swap(perm.back(), perm[perm.size() - 2]);
    const std::string keys = call("Transpose", {unary(x).name}, cat("perm = ", perm));
    const std::string scores = call("MatMul", {x.name, keys});
    const std::string scaled = call("Mul", {scores, weights({})});
    return {call("MatMul", {call("Softmax", {scaled}), x.name}), x.dims};
  }

  Item along_rows(Item x) {
    if (x.dims.size() > 2 && below(4) == 0) return attend(x);
    if (!is_fixed(x.dims.back()) || chance())
      return {call("Softmax", {x.name}, cat("axis = ", below(x.dims.size()))), x.dims};
    if (below(3) == 0) {
      return {call("LayerNormalization", {x.name, weights({x.dims.back()})}, "epsilon = 0.1"),
              x.dims};
    }
    const Dims matrix{x.dims.back(), cat(pick({1, 4, 7, 19}))};
    x.dims.back() = matrix[1];
    return {call("MatMul", {x.name, weights(matrix)}), x.dims};
  }

  // Gives the attributes of a window, and changes `dims` to suit it.
  std::string window(Dims& dims, int64_t size) {
    const size_t spatial = dims.size() - 2;
    const int64_t stride = pick({1, 1, 2});
    for (size_t i = 2; i < dims.size() && stride > 1; ++i)
      dims[i] = is_fixed(dims[i]) ? cat((std::stoi(dims[i]) + 1) / 2) : fresh("d");
    return cat("kernel_shape = ", List(spatial, size), ", strides = ", List(spatial, stride),
               size % 2 == 0 || below(4) == 0 ? ", auto_pad = \"SAME_UPPER\""
                                              : cat(", pads = ", List(2 * spatial, size / 2)));
  }

  Item convolve(Item x) {
    const int64_t size = pick({1, 1, 2, 3, 3, 5});
    const std::string group = below(3) == 0 ? x.dims[1] : "1";
    Dims filter(x.dims.size(), cat(size));
    filter[0] = group != "1" ? group : cat(pick({1, 4, 8, 19}));
    filter[1] = group != "1" ? "1" : x.dims[1];
    x.dims[1] = filter[0];
    std::vector inputs{x.name, weights(filter)};
    if (chance()) inputs.push_back(weights({filter[0]}));
    return {call("Conv", inputs, cat(window(x.dims, size), ", group = ", group)), x.dims};
  }

  Item pool(Item x) {
    if (below(3) > 0) {
      const std::string attributes = window(x.dims, 2 + below(2));
      return {call(pick({"MaxPool", "AveragePool"}), {x.name}, attributes), x.dims};
    }
    if (chance()) {
      const std::string w = weights({x.dims[1]});
      return {call("BatchNormalization", {x.name, w, w, w, call("Exp", {w})}), x.dims};
    }
    const std::string means = call("GlobalAveragePool", {x.name});
    return {call("Mul", {x.name, call("Sigmoid", {means})}), x.dims};
  }

  Item enlarge(Item x) {
    const size_t spatial = x.dims.size() - 2;
    for (size_t i = 2; i < x.dims.size(); ++i) x.dims[i] = merged({x.dims[i], "2"});
    if (chance()) {
      const std::string scales =
          emit("const f32[", 2 + spatial, "] [1, 1, ", join(List(spatial, 2)), "]");
      return {
          call("Resize", {x.name, "_", scales}, cat("mode = \"", pick({"nearest", "linear"}), '"')),
          x.dims};
    }
    Dims filter(x.dims.size(), "2");
    filter[0] = x.dims[1];
    filter[1] = x.dims[1] = cat(pick({1, 8}));
    return {call("ConvTranspose", {x.name, weights(filter)}, cat("strides = ", List(spatial, 2))),
            x.dims};
  }

  // Keeps the positions along an axis whose keys are positive.
  Item select(Item x) {
    const int64_t axis = below(x.dims.size());
    const std::string keys = call("Slice", {"%keys", list({0}), size_of(x, axis)});
    const std::string places =
        call("Squeeze", {call("NonZero", {call("Relu", {keys})}), list({0})});
    x.dims[axis] = fresh("d");
    return {call("Gather", {x.name, places}, cat("axis = ", axis)), x.dims};
  }

  std::string condition(const Scope& scope, const Item& x) {
    switch (below(scope.has_trip ? 6 : 4)) {
      case 0: return "%flag";
      case 1: return emit("const bool[] [", below(2), "]");
      case 2:
        return call("Squeeze",
                    {call("Greater", {size_of(x, below(x.dims.size())), list({below(5)})})});
      case 3: return call("Less", {call("ReduceSum", {"%keys"}, "keepdims = 0"), weights({})});
      default: return call("Equal", {"%trip", emit("const i64[] [1]")});
    }
  }

  // The last value of the scope that has this shape.
  static Item last_like(const Scope& scope, const Dims& dims) {
    return *std::find_if(scope.values.rbegin(), scope.values.rend(),
                         [&](const Item& item) { return item.dims == dims; });
  }

  // A value of this shape that mostly depends on all that the scope has computed.
  Item conclude(const Scope& scope, const Dims& dims) {
    Item like = last_like(scope, dims);
    if (like.name == scope.values.back().name || below(4) == 0) return like;
    const std::string sum =
        call("ReduceSum", {call("Abs", {scope.values.back().name})}, "keepdims = 0");
    return {call("Add", {like.name, call("Softsign", {sum})}), dims};
  }

  Item branch(const Scope& scope, const Item& x) {
    const Item second = any_of(scope);
    const bool is_case = below(4) == 0;
    const std::string test =
        is_case ? call("Cast", {call("Size", {chance() ? x.name : "%keys"})}, "to = 6")
                : condition(scope, x);
    Item result{fresh(), x.dims};
    text_ += cat(result.name, is_case ? " = Case(" : " = If(", test, ", ", x.name, ", ",
                 second.name, ", %keys, %flag)");
    const bool keeps_shape = below(4) > 0;
    if (!keeps_shape) result.dims = {fresh("d")};
    for (int side = 0; side < (is_case ? 3 : 2); ++side) {
      text_ += " graph(%a, %b, %keys, %flag) {\n";
      Scope inner{{{"%b", second.dims}, {"%a", x.dims}}, scope.depth + 1};
      grow(inner, below(4));
      const Item last = keeps_shape ? conclude(inner, x.dims) : flat(inner.values.back());
      text_ += cat("return ", last.name, "\n}");
    }
    text_ += '\n';
    return result;
  }

  Item count_down(const Scope& scope, const Item& x) {
    const std::string trips = call("Squeeze", {call("Min", {size_of(x, 0), list({below(4)})})});
    const Dims outputs{fresh(), fresh()};
    const char* arguments = " graph(%trip, %a, %keys, %flag) {\n";
    text_ += cat(join(outputs), " = While(", trips, ", ", x.name,
                 ", %keys, %flag) {num_carried = 2}", arguments, "return %trip\n}", arguments);
    Scope inner{{{"%a", x.dims}}, scope.depth + 1, true};
    grow(inner, below(5));
    const std::string next = conclude(inner, x.dims).name;
    const std::string left = call("Sub", {"%trip", emit("const i64[] [1]")});
    text_ += cat("return ", left, ", ", next, "\n}\n");
    return {outputs[1], x.dims};
  }

  // It carries two values, which may trade places or grow, and stacks a third.
  Item loop(const Scope& scope, const Item& x) {
    const std::string trips =
        chance() ? emit("const i64[] [", below(4), "]") : call("Min", {size_of(x, 0), list({3})});
    const std::string twin = last_like(scope, x.dims).name;
    const Dims outputs{fresh(), fresh(), fresh()};
    const bool grows = below(3) == 0;
    Dims dims = x.dims;
    if (grows) dims[0] = fresh("d");
    text_ += cat(join(outputs), " = Loop(", trips, ", _, ", x.name, ", ", twin,
                 ", %keys, %flag) {num_carried = 2} graph(%trip, %go, %a, %b, %keys, %flag) {\n");
    Scope inner{{{"%b", x.dims}, {"%a", dims}}, scope.depth + 1, true};
    grow(inner, below(5));
    const std::string same = conclude(inner, x.dims).name;
    const std::string first = grows ? call("Concat", {"%a", same}, "axis = 0") : same;
    text_ += cat("return %go, ", first, ", ", grows || chance() ? same : "%a", ", %b\n}\n");
    if (below(4) == 0) return {call("Reshape", {outputs[2], list({-1})}), {fresh("d")}};
    if (grows) dims[0] = fresh("d");
    return chance() ? Item{outputs[0], dims} : Item{outputs[1], x.dims};
  }

  // Gives the name that, with 0 or 1 after it, names each output.
  std::string fork(const std::string& data, const std::string& predicate) {
    std::string name = fresh() + '.';
    text_ += cat(name, "0, ", name, "1 = Switch(", data, ", ", predicate, ")\n");
    return name;
  }

  // As TensorFlow ties a constant to the branch or the loop that `live` lies in.
  Item gated_weights(const Item& live) {
    const std::string pivot = call("Identity", {live.name});
    return {emit("Identity(", weights({"1"}), ") after(", pivot, ")"), {"1"}};
  }

  Item dataflow_branch(const Scope& scope, const Item& x) {
    const std::string sides = fork(x.name, condition(scope, x));
    const bool keeps_shape = below(4) > 0;
    std::vector<std::string> ends;
    for (int side = 0; side < 2; ++side) {
      const Item start{cat(sides, side), x.dims};
      Scope inner{{gated_weights(start), start}, scope.depth + 1, scope.has_trip};
      grow(inner, below(4));
      ends.push_back((keeps_shape ? conclude(inner, x.dims) : flat(inner.values.back())).name);
    }
    const std::string value = fresh();
    text_ += cat(value, ", ", value, ".slot = Merge(", join(ends), ")\n");
    const Dims dims = keeps_shape ? x.dims : Dims{fresh("d")};
    if (chance()) return {value, dims};
    return {call("Add", {value, call("Cast", {value + ".slot"}, "to = 1")}), dims};
  }

  // It counts down, and carries x.
  Item dataflow_loop(const Scope& scope, const Item& x) {
    const std::string frame = cat("frame_name = \"", fresh("loop"), '"');
    const std::string trips = call("Min", {size_of(x, 0), list({below(4)})});
    const Dims nexts{fresh(), fresh()};
    const std::string count = call("Merge", {call("Enter", {trips}, frame), nexts[0]});
    const std::string carried = call("Merge", {call("Enter", {x.name}, frame), nexts[1]});
    const std::string go =
        call("LoopCond", {call("Squeeze", {call("Greater", {count, list({0})})})});
    const std::string fewer = call("Sub", {fork(count, go) + '1', list({1})});
    const std::string sides = fork(carried, go);
    const Item start{sides + '1', x.dims};
    Scope inner{{gated_weights(start), start}, scope.depth + 1, scope.has_trip};
    grow(inner, below(5));
    const std::string next = conclude(inner, x.dims).name;
    text_ += cat(nexts[0], " = NextIteration(", fewer, ")\n", nexts[1], " = NextIteration(", next,
                 ")\n");
    return {call("Exit", {sides + '0'}), x.dims};
  }

  std::mt19937 bits_;
  std::string text_;
  int count_ = 0;
};

}  // namespace graft::testing
