#include <random>
#include <unordered_set>

#include "ir/edit.h"
#include "ir/inference.h"
#include "ir/text.h"
#include "ir/text_scanner.h"

namespace graft::ir {
namespace {

// The left of `%name: type{format, layout, device}`.
struct Definition {
  std::string name;
  std::optional<Type> type;
  std::vector<std::string> labels;
};

struct Scope {
  std::unordered_map<std::string, Value*> values;
  std::vector<std::pair<GraftUse, std::string>> back_edges;  // Uses of names that come later.
};

class Parser {
 public:
  explicit Parser(Scanner& scanner) : in_(scanner) {}

  void graph(Graph& graph) {
    const Nesting nesting(depth_);
    const bool is_root = &graph == graph.model->root;
    Scope scope;
    in_.expect("(");
    in_.list(")", [&] {
      const Definition argument = definition();
      require(argument.type || !is_root, "the input %", argument.name, " needs a type");
      define(scope, argument, *add_argument(graph, argument.type.value_or(Type())));
    });
    if (is_root) unclaimed_symbols_.clear();
    in_.expect("{");
    while (!in_.accept("return")) statement(graph, scope);
    for (const auto& [use, name] : scope.back_edges) {
      Value* value = find(scope, name);
      require(value->is_back_edge(), use.node->describe(), " reads %", name,
              " before it is defined; only the back edge of a loop may come later");
      set_use(graph, use, value);
    }
    in_.list("}", [&] {
      Value* result = use(scope);
      add_result(graph, result, in_.accept("as") ? in_.word() : result->name, Type());
    });
  }

 private:
  // Bounds the recursion.
  class Nesting {
   public:
    explicit Nesting(size_t& depth) : depth_(depth) {
      // The outermost graph, and the sizes in the innermost, take a few more.
      require(++depth <= deepest_nesting + 8, "it nests more than ", deepest_nesting, " deep");
    }
    ~Nesting() { --depth_; }

   private:
    size_t& depth_;
  };

  void statement(Graph& graph, Scope& scope) {
    std::vector<Definition> outputs{definition()};
    while (in_.accept(",")) outputs.push_back(definition());
    in_.expect("=");
    if (in_.accept("const")) {
      require(outputs.size() == 1 && !outputs[0].type, "a constant's type follows `const`");
      return define(scope, outputs[0],
                    *add_constant(graph, contents(*graph.model, outputs[0].name)));
    }
    const Node* added = node(graph, scope, outputs);
    for (Value* output : added->outputs) {
      const Definition& written = outputs[output->index];
      if (written.type && !added->definition) set_type(*output, *written.type);
      if (written.type) {
        require_agreement(output->type, *written.type);
        adopt_symbols(*output, *written.type);
      }
      define(scope, written, *output);
    }
  }

  Node* node(Graph& graph, Scope& scope, const std::vector<Definition>& outputs) {
    const std::string op = in_.word();
    std::vector<Value*> inputs;
    std::map<size_t, GraftShape> expected_shapes;
    std::map<size_t, std::string> later;
    in_.expect("(");
    in_.list(")", [&] {
      if (in_.accept("_")) {
        inputs.push_back(nullptr);
      } else if (const std::string name = reference();
                 scope.values.contains(name) || !can_close_loop(*graph.model, op)) {
        inputs.push_back(find(scope, name));
      } else {
        later[inputs.size()] = name;
        inputs.push_back(nullptr);
      }
      if (in_.accept("as")) expected_shapes[inputs.size() - 1] = detail::to_abi(shape());
    });
    // Until its value is defined, a back edge reads one of the other inputs.
    for (const auto& [index, name] : later)
      for (Value* other : inputs)
        if (other) inputs[index] = other;
    Attributes attributes;
    if (in_.accept("{")) in_.list("}", [&] { attributes.set(attribute()); });
    std::vector<Node*> controls;
    if (in_.accept("after")) {
      in_.expect("(");
      in_.list(")", [&] { controls.push_back(use(scope)->producer); });
    }
    const std::string executor = in_.accept("on") ? in_.word() : "";
    std::vector<Graph*> subgraphs;
    while (in_.accept("graph")) this->graph(*subgraphs.emplace_back(add_graph(*graph.model)));

    std::vector<std::pair<Value*, Type>> written_arguments;
    for (const Graph* subgraph : subgraphs)
      for (Value* argument : subgraph->arguments)
        written_arguments.emplace_back(argument, argument->type);

    Node* added =
        add_node(graph,
                 {sizeof(GraftNodeInfo), op.c_str(), outputs[0].name.c_str(), inputs.data(),
                  inputs.size(), outputs.size(), attributes.raw(), subgraphs.data(),
                  subgraphs.size(), controls.data(), controls.size(), executor.c_str()},
                 nullptr);
    for (const auto& [input, expected] : expected_shapes)
      set_expected_shape(*added, input, &expected);
    for (const auto& [index, name] : later) scope.back_edges.push_back({{added, index}, name});
    bool is_renamed = false;
    for (const auto& [argument, written] : written_arguments)
      is_renamed |= adopt_symbols(*argument, written);
    if (is_renamed) infer(*added);
    return added;
  }

  static bool can_close_loop(const Model& model, const std::string& op) {
    const auto found = model.ops.find(op);
    return found != model.ops.end() && (found->second->traits & GRAFT_TRAIT_ACCEPTS_DEAD) != 0;
  }

  static void require_agreement(const Type& inferred, const Type& written) {
    if (inferred.dtype() == DType::undefined || written.dtype() == DType::undefined) return;
    if (inferred.dtype() != written.dtype() ||
        (inferred.has_rank() && written.has_rank() && differ(inferred.shape(), written.shape())))
      fail("a value is written as ", written, " but is ", inferred);
  }

  // Kernels rely on inferred types, so a written one only names the dimensions that are unknown,
  // and only with new names: it cannot make two equal. Returns whether it named any.
  bool adopt_symbols(Value& value, const Type& written) {
    if (!written.has_rank() || !value.type.has_rank(written.rank())) return false;
    GraftType raw = value.type.raw();
    for (size_t axis = 0; axis < value.own_symbols.size() && axis < written.rank(); ++axis) {
      const Dim dim = written.shape()[axis];
      Dim& own = value.own_symbols[axis];
      if (own.is_static() || own.raw() != raw.shape.dims[axis]) continue;
      if (unclaimed_symbols_.erase(dim.raw()) > 0) raw.shape.dims[axis] = (own = dim).raw();
    }
    return !same_shape(std::exchange(value.type, Type(raw)).raw().shape, raw.shape);
  }

  Definition definition() {
    Definition definition{reference()};
    if (!in_.accept(":")) return definition;
    if (in_.peek() != '{') definition.type = type();
    if (in_.accept("{"))
      in_.list("}", [&] { definition.labels.push_back(in_.accept("_") ? "" : in_.word()); });
    require(definition.labels.size() <= 3, "a placement is {format, layout, device}");
    return definition;
  }

  static void define(Scope& scope, const Definition& definition, Value& value) {
    require(scope.values.emplace(definition.name, &value).second, '%', definition.name,
            " is defined twice");
    value.name = definition.name;
    for (size_t i = 0; i < definition.labels.size(); ++i)
      set_label(value, static_cast<GraftLabel>(GRAFT_LABEL_FORMAT + i), definition.labels[i]);
  }

  std::string reference() {
    in_.expect("%");
    return in_.word();
  }

  Value* use(const Scope& scope) { return find(scope, reference()); }

  static Value* find(const Scope& scope, const std::string& name) {
    const auto found = scope.values.find(name);
    require(found != scope.values.end(), '%', name, " is not defined in this graph");
    return found->second;
  }

  DType map_by_keys() {
    const std::string keys = in_.word("");
    require(keys == "i64" || keys == "str", "a map's keys are i64 or str, not \"", keys, '"');
    in_.expect(",");
    return keys == "i64" ? DType::integer_map : DType::string_map;
  }

  DType dtype(int depth = 0) {
    if (in_.accept("?")) return DType::undefined;
    const std::string name = in_.word("");
    if (name == "seq" || name == "opt" || name == "map") {
      require(depth < 3, "a type nests too deeply");
      in_.expect("<");
      const DType outer = name == "seq"   ? DType::sequence
                          : name == "opt" ? DType::optional
                                          : map_by_keys();
      const DType inner = dtype(depth + 1);
      in_.expect(">");
      return nest(outer, inner);
    }
    const auto known = dtype_from_name(name);
    require(known.has_value(), "there is no element type \"", name, '"');
    return *known;
  }

  Type type() {
    const DType element = dtype();
    return in_.peek() == '[' ? Type(element, shape()) : Type(element);
  }

  Shape shape() {
    Shape dims;
    in_.expect("[");
    in_.list("]", [&] { dims.push_back(sum()); });
    for (const Dim dim : dims) require(dim.raw() >= 0, "shape ", dims, " has a negative size");
    return dims;
  }

  Dim sum() {
    const Nesting nesting(depth_);
    Dim total = in_.peek() == '-' ? 0 : product();
    while (in_.peek() == '+' || in_.peek() == '-')
      total = in_.accept("+") ? total + product() : (in_.expect("-"), total - product());
    return total;
  }

  Dim product() {
    Dim total = factor();
    while (in_.accept("*")) total = total * factor();
    return total;
  }

  Dim symbol(const std::string& name) {
    const Dim dim = Dim::symbol(name);
    if (symbols_.insert(dim.raw()).second) unclaimed_symbols_.insert(dim.raw());
    return dim;
  }

  Dim factor() {
    if (in_.peek() == '"') return symbol(in_.word());
    const std::string word = in_.word("?");
    if (word == "?") return Dim::unknown();
    if (word[0] >= '0' && word[0] <= '9') return Scanner::to_number<int64_t>(word);
    if (!in_.accept("(")) return symbol(word);
    const Dim a = sum();
    in_.expect(",");
    const Dim b = sum();
    in_.expect(")");
    if (word == "div") return floor_div(a, b);
    if (word == "min") return min(a, b);
    if (word == "max") return max(a, b);
    require(word == "broadcast", "there is no function \"", word, "\" of dimensions");
    return broadcast(Shape{a}, Shape{b})[0];
  }

  Attribute attribute() {
    const std::string name = in_.word();
    in_.expect("=");
    std::vector<std::string> items;
    bool is_text = false;
    bool is_float = false;
    const auto item = [&] {
      is_text |= in_.peek() == '"';
      is_float |= items.emplace_back(in_.number_text()).find_first_of(".en") != std::string::npos;
    };
    const bool is_list = in_.accept("[");
    is_list ? in_.list("]", item) : item();
    const auto made = [&](const auto& values) {
      return is_list ? Attribute(name, values) : Attribute(name, values[0]);
    };
    if (is_text) return made(items);
    return is_float ? made(numbers<float>(items)) : made(numbers<int64_t>(items));
  }

  template <class T>
  static std::vector<T> numbers(const std::vector<std::string>& items) {
    std::vector<T> values;
    values.reserve(items.size());
    for (const auto& item : items)
      values.push_back(item == "true" || item == "false" ? T(item == "true")
                                                         : Scanner::to_number<T>(item));
    return values;
  }

  Array contents(Model& model, const std::string& name) {
    const Type written = type();
    require(written.is_static() && !is_container(written.dtype()) && size_of(written.dtype()) > 0,
            "a constant needs a tensor type with a fixed shape");
    GraftTensor tensor = describe_tensor(written.dtype(), sizes_of(written.shape()), nullptr);
    model.allowance.spend_on(tensor);
    if (in_.accept("random")) return random_contents(tensor, name);
    require(!in_.accept("..."), "the contents of %", name, " were left out when it was printed");

    std::vector<std::string> items;
    in_.expect("[");
    in_.list("]", [&] { items.push_back(in_.number_text()); });
    const auto copy = [&]<class T>(std::vector<T> values) {
      require(
          values.size() * sizeof(T) / size_of(written.dtype()) == static_cast<size_t>(tensor.count),
          '%', name, " is a ", written, " but has ", values.size(), " elements");
      tensor.data = values.data();
      return Array(tensor);
    };
    if (written.dtype() == DType::string) {
      std::vector<GraftString> strings;
      strings.reserve(items.size());
      for (const auto& item : items) strings.push_back({item.data(), item.size()});
      return copy(strings);
    }
    Array array;
    with_text_number(written.dtype(), [&]<class T>(T) { array = copy(numbers<T>(items)); });
    return array;
  }

  static Array random_contents(const GraftTensor& tensor, const std::string& name) {
    Array array(tensor);
    std::seed_seq seed(name.begin(), name.end());
    std::mt19937 bits(seed);
    for (float& item : array.view().span<float>())
      item = static_cast<float>(bits() >> 8) / (1 << 23) - 1;
    return array;
  }

  std::unordered_set<GraftDim> symbols_, unclaimed_symbols_;
  Scanner& in_;
  size_t depth_ = 0;
};

// Symbols that the host makes up from here on must differ from those written in the text.
void reserve_symbols(Model& model, std::string_view text) {
  for (size_t at = text.find('?'); at != std::string_view::npos; at = text.find('?', at + 1)) {
    size_t number = 0;
    if (std::from_chars(text.begin() + at + 1, text.end(), number).ec == std::errc())
      model.symbol_count = std::max(model.symbol_count, number + 1);
  }
}

}  // namespace

void parse_text(Graph& graph, std::string_view text) {
  reserve_symbols(*graph.model, text);
  Scanner scanner(text);
  try {
    scanner.expect("graph");
    Parser(scanner).graph(graph);
    scanner.expect_end();
  } catch (const Error& error) {
    fail("line ", scanner.line(), ": ", error.what());
  }
}

}  // namespace graft::ir
