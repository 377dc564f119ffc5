#include "messages/printable.h"

namespace graft {

std::string printable(std::string_view text) {
  std::string shown;
  shown.reserve(text.size());
  const auto escape = [&](unsigned char byte) {
    constexpr std::string_view digits = "0123456789abcdef";
    shown += {'\\', 'x', digits[byte >> 4], digits[byte & 15]};
  };
  for (size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    if (byte == 0xC2 && at + 1 < text.size() && (text[at + 1] & 0xE0) == 0x80) {
      escape(byte);  // U+0080 to U+009F.
      escape(text[++at]);
    } else if ((byte < ' ' && byte != '\t' && byte != '\n') || byte == 0x7F) {
      escape(byte);
    } else {
      shown += text[at];
    }
  }
  return shown;
}

}  // namespace graft
