#include "common/formats.h"

namespace graft {

void share_format_with_inputs(Node node, const FormatRule& rule) {
  const Type output = node.output().type();
  if (!output.has_rank()) return;
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (node.input(i) && node.input(i).type().has_rank(output.rank()))
      rule.share(Port::input(i), Port::output(0));
  }
}

void share_format_with_first_input(Node /*node*/, const FormatRule& rule) {
  rule.share(Port::input(0), Port::output(0));
}

}  // namespace graft
