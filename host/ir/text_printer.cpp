#include <cctype>
#include <unordered_set>

#include "ir/dims.h"
#include "ir/text.h"

namespace graft::ir {
namespace {

std::string word_or_quoted(const std::string& text) {
  const auto is_word = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '/' || c == '-';
  };
  const bool is_bare = !text.empty() && std::ranges::all_of(text, is_word) && !text.contains("//");
  return is_bare ? text : quoted_text(text);
}

std::string dtype_text(DType dtype) {
  if (!is_container(dtype)) return std::string(detail::info(dtype).short_name);
  constexpr std::array openings{"seq<", "opt<", "map<i64,", "map<str,"};
  const int index = static_cast<int>(outer_of(dtype)) - static_cast<int>(DType::sequence);
  return cat(openings.at(index), dtype_text(inner_of(dtype)), '>');
}

std::string type_text(const Type& type) {
  return dtype_text(type.dtype()) + (type.has_rank() ? cat(type.shape()) : "");
}

std::string placement_text(const Value& value) {
  std::vector<std::string> parts{value.format, value.layout, value.device};
  while (!parts.empty() && parts.back().empty()) parts.pop_back();
  for (auto& part : parts) part = part.empty() ? "_" : word_or_quoted(part);
  return parts.empty() ? "" : cat('{', join(parts), '}');
}

std::string derived_name(const Value& value) {
  if (value.is_argument) return cat("arg", value.index);
  if (const Node* node = value.producer)
    return node->origins.empty() ? node->op : cat(node->origins.front(), '.', node->op);
  const GraftUse use = value.uses.at(0);
  if (!use.node || use.node->outputs.empty()) return cat("const", use.index);
  const Value& output = *use.node->outputs.front();
  return cat(output.name.empty() ? derived_name(output) : output.name, '.', use.index);
}

// Of the two ends only, since reading every weight would take longer than the passes.
std::string checksum(Tensor tensor) {
  if (is_indirect(tensor.dtype())) return "";
  const std::string_view bytes(reinterpret_cast<const char*>(tensor.data()), tensor.byte_size());
  const size_t part = std::min<size_t>(bytes.size(), 2048);
  const std::hash<std::string_view> hash;
  return cat('#',
             (3 * hash(bytes.substr(0, part)) + hash(bytes.substr(bytes.size() - part))) % 100000);
}

// Inputs before users, starting from the results.
std::vector<Node*> canonical_order(Graph& graph) {
  std::vector<Node*> order;
  std::unordered_set<Node*> seen;
  std::vector<Node*> starts;
  const auto visit = [&](this const auto& self, Node* node) -> void {
    if (!node || !seen.insert(node).second) return;
    for (const Value* input : node->inputs.values)
      if (input) input->is_back_edge() ? starts.push_back(input->producer) : self(input->producer);
    for (Node* control : node->control_inputs) self(control);
    order.push_back(node);
  };
  for (const Value* result : graph.results.values) visit(result->producer);
  // NOLINTNEXTLINE(modernize-loop-convert): a visit may find more back edges.
  for (size_t i = 0; i < starts.size(); ++i) visit(starts[i]);
  for (Node* node : graph.sorted()) visit(node);
  return order;
}

// Prints one graph, whose names are its own.
class Printer {
 public:
  Printer(const PrintOptions& options, std::string indent)
      : options_(options), indent_(std::move(indent)) {}

  std::string print(Graph& graph) {
    std::vector<std::string> parts;
    parts.reserve(graph.arguments.size());
    for (const Value* argument : graph.arguments)
      parts.push_back(define(*argument, !options_.canonical || !graph.parent));
    text_ = cat("graph(", join(parts), ") {\n");
    for (const Node* node : options_.canonical ? canonical_order(graph) : graph.sorted())
      print(*node);
    parts.clear();
    for (const Value* result : graph.results.values) {
      const std::string& name = graph.result_names[parts.size()];
      parts.push_back(use(result));
      if (!graph.parent && !options_.canonical && parts.back() != '%' + word_or_quoted(name))
        parts.back() += " as " + quoted_text(name);
    }
    return cat(text_, indent_, "  return ", join(parts), '\n', indent_, '}');
  }

  std::string print_alone(const Node& node) {
    print(node, !node.executor.empty());
    return text_;
  }

 private:
  void print(const Node& node, bool with_subgraphs = true) {
    std::vector<std::string> inputs;
    inputs.reserve(node.inputs.values.size());
    for (const Value* input : node.inputs.values) inputs.push_back(use(input));
    for (const auto& [input, expected] : node.expected_shapes)
      inputs[input] += cat(" as ", detail::from_abi(expected.shape));
    std::vector<std::string> parts;
    parts.reserve(node.outputs.size());
    for (const Value* output : node.outputs) parts.push_back(define(*output, !options_.canonical));
    text_ +=
        cat(indent_, "  ", join(parts), " = ", word_or_quoted(node.op), '(', join(inputs), ')');

    parts.clear();
    for (const Attribute& attribute : node.attributes)
      if (!options_.canonical || !is_default(node, attribute))
        parts.push_back(cat(word_or_quoted(attribute.name()), " = ", value_text(attribute.raw())));
    if (!parts.empty()) text_ += cat(" {", join(parts), '}');
    parts.clear();
    for (const Node* control : node.control_inputs) parts.push_back(use(control->outputs.at(0)));
    if (!parts.empty()) text_ += cat(" after(", join(parts), ')');
    if (!node.executor.empty()) text_ += " on " + quoted_text(node.executor);
    for (Graph* subgraph : node.subgraphs)
      text_ +=
          ' ' + (with_subgraphs ? Printer(options_, indent_ + "  ").print(*subgraph) : "graph ...");
    text_ += '\n';
  }

  static bool is_default(const Node& node, const Attribute& attribute) {
    return node.definition && [&] {
      const Attributes declared(node.definition->attributes);
      return std::ranges::contains(declared, attribute);
    }();
  }

  // A back edge needs its name before its definition.
  const std::string& name_of(const Value& value) {
    if (const auto found = names_.find(&value); found != names_.end()) return found->second;
    std::string base = options_.canonical ? "" : value.name;
    if (base.empty()) base = options_.comparable ? derived_name(value) : cat(names_.size());
    std::string name = base;
    while (!taken_.insert(name).second) name = cat(base, '_', ++repeats_[base]);
    return names_[&value] = '%' + word_or_quoted(name);
  }

  std::string define(const Value& value, bool with_type) {
    const std::string notes = (with_type ? type_text(value.type) : "") + placement_text(value);
    return name_of(value) + (notes.empty() ? "" : ": " + notes);
  }

  // A constant is printed before its first use.
  std::string use(const Value* value) {
    if (!value) return "_";
    if (value->is_constant() && !names_.contains(value))
      text_ += cat(indent_, "  ", define(*value, false), " = const ", type_text(value->type), ' ',
                   contents_text(value->type.constant()), '\n');
    return name_of(*value);
  }

  std::string contents_text(Tensor tensor) const {
    if (!tensor) return "...";
    if (tensor.count() > options_.longest_constant)
      return options_.comparable ? "... " + checksum(tensor) : "...";
    if (tensor.dtype() == DType::string)
      return cat('[', items_text(tensor.data<GraftString>(), tensor.count()), ']');
    std::string text;
    with_text_number(tensor.dtype(), [&]<class T>(T) {
      text = items_text(tensor.data<T>(), tensor.byte_size() / sizeof(T));
    });
    return cat('[', text, ']');
  }

  std::string value_text(const GraftAttribute& attribute) const {
    const auto items = [&]<class T>(T) {
      return items_text(static_cast<const T*>(attribute.items), attribute.count, true);
    };
    switch (attribute.kind) {
      case GRAFT_ATTRIBUTE_INT: return items(int64_t());
      case GRAFT_ATTRIBUTE_FLOAT: return items(float());
      case GRAFT_ATTRIBUTE_STRING: return items(GraftString());
      case GRAFT_ATTRIBUTE_INTS: return cat('[', items(int64_t()), ']');
      case GRAFT_ATTRIBUTE_FLOATS: return cat('[', items(float()), ']');
      default: return cat('[', items(GraftString()), ']');
    }
  }

  template <class T>
  std::string items_text(const T* items, size_t count, bool marks_floats = false) const {
    std::string text;
    for (const T& item : std::span(items, count)) {
      if (!text.empty()) text += ", ";
      if constexpr (std::is_same_v<T, GraftString>) {
        text += quoted_text({item.data, item.size});
      } else if constexpr (std::is_floating_point_v<T>) {
        const std::string number = options_.canonical ? rounded(item) : cat(item);
        text += number;
        if (marks_floats && number.find_first_of(".en") == std::string::npos) text += ".0";
      } else {
        append_text(text, item);
      }
    }
    return text;
  }

  static std::string rounded(double number) {
    std::array<char, 32> digits{};
    return {digits.data(),
            std::to_chars(digits.begin(), digits.end(), number, std::chars_format::general, 5).ptr};
  }

  const PrintOptions& options_;
  std::string indent_;
  std::string text_;
  std::unordered_map<const Value*, std::string> names_;
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, size_t> repeats_;
};

}  // namespace

std::string print_text(const Model& model, const PrintOptions& options) {
  return Printer(options, "").print(*model.root) + '\n';
}

std::string print_node(const Node& node) {
  return Printer({.longest_constant = 16, .comparable = true}, "").print_alone(node);
}

std::string print_type(const Value& value) { return type_text(value.type) + placement_text(value); }

}  // namespace graft::ir
