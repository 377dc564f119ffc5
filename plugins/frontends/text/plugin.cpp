#include <graft/frontend.h>

namespace {

bool recognizes(const graft::Source& source) {
  std::string_view text = source.bytes;
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return source.path.ends_with(".graft") || text.starts_with("graph(") || text.starts_with("//");
}

void read(const graft::Source& source, const graft::Builder& builder) {
  graft::require(source.outputs.empty(), "a text graph's outputs are those that it returns");
  graft::parse_text(builder.graph(), source.bytes);
}

}  // namespace

GRAFT_PLUGIN(registry) {
  registry.add(graft::Frontend{"text", "Reads Graft's own text form", recognizes, read});
}
