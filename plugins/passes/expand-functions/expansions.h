// An expansion writes one op as a formula of others.
#pragma once

#include <map>

#include "expr.h"

namespace graft::functions {

// The node that is being expanded.
class Function : public AttributeReader<Function> {
 public:
  explicit Function(Node node) : node_(node) {}

  Node node() const { return node_; }
  // False for an omitted input.
  Expr operator[](size_t input) const { return {node_.graph(), node_.input(input)}; }
  bool is_wanted(size_t output) const {
    return node_.output(output) && node_.output(output).use_count() > 0;
  }
  const GraftAttribute* find(const char* name) const { return node_.find(name); }

 private:
  Node node_;
};

// Gives the outputs in order; the host drops the nodes of those that nothing reads. Gives none to
// wait for a rank or a size that later passes may find.
using Expansion = Exprs (*)(const Function&);
using Expansions = std::map<std::string, Expansion, std::less<>>;

void add_standard_expansions(Expansions& table);
void add_quantized_expansions(Expansions& table);
void add_packing_expansions(Expansions& table);
void add_transformer_expansions(Expansions& table);
void add_microsoft_expansions(Expansions& table);
void add_microsoft_attention_expansions(Expansions& table);

// Lowerings are for ops that `generic` can run. They see only nodes whose first input is float32 of
// known rank, and give nothing to leave a node as it is.
void add_classifier_lowerings(Expansions& table);
void add_layer_lowerings(Expansions& table);
void add_product_lowerings(Expansions& table);
void add_window_lowerings(Expansions& table);

}  // namespace graft::functions
