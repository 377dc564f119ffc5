// The tokens of the text form.
#pragma once

#include <graft/error.h>

#include <algorithm>
#include <cctype>

namespace graft::ir {

class Scanner {
 public:
  explicit Scanner(std::string_view text)
      : text_(text), at_(text.starts_with("\xEF\xBB\xBF") ? 3 : 0) {}

  size_t line() const { return 1 + std::count(text_.begin(), text_.begin() + at_, '\n'); }

  // The next character after spaces and comments; zero at the end.
  char peek() {
    for (;;) {
      at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size());
      if (!rest().starts_with("//")) return at_ < text_.size() ? text_[at_] : '\0';
      at_ = std::min(text_.find_first_of("\r\n", at_), text_.size());
    }
  }

  bool accept(std::string_view token) {
    peek();
    if (!rest().starts_with(token)) return false;
    const bool runs_on =
        is_letter(token.back()) && token.size() < rest().size() && is_letter(rest()[token.size()]);
    if (!runs_on) at_ += token.size();
    return !runs_on;
  }

  void expect(std::string_view token) {
    if (!accept(token)) expected(cat('"', token, '"'));
  }

  void expect_end() {
    peek();
    if (!rest().empty()) expected("the end of the text");
  }

  // Letters, digits, underscores and `extra`, or any text in quotes.
  std::string word(std::string_view extra = "./-") {
    if (peek() == '"') return quoted();
    const size_t start = at_;
    while (at_ < text_.size() && !rest().starts_with("//") &&
           (is_letter(text_[at_]) || extra.contains(text_[at_])))
      ++at_;
    if (at_ == start) expected("a name or a number");
    return std::string(text_.substr(start, at_ - start));
  }

  template <class T>
  static T to_number(std::string_view digits) {
    T number{};
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
    require(error == std::errc() && end == digits.end(), '"', digits,
            "\" is not a number of the type needed here");
    return number;
  }

  std::string number_text() { return word(".+-"); }

  // Calls `item` for each of a list with commas, whose opening bracket has been read.
  template <class Item>
  void list(std::string_view closing, const Item& item) {
    while (!accept(closing)) {
      item();
      if (!accept(",")) return expect(closing);
    }
  }

 private:
  static bool is_letter(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; }
  std::string_view rest() const { return text_.substr(at_); }

  [[noreturn]] void expected(const std::string& what) const {
    if (rest().empty()) fail("expected ", what, ", but the text ends");
    fail("expected ", what, " before \"",
         rest().substr(0, std::min<size_t>(rest().find_first_of("\r\n"), 20)), '"');
  }

  std::string quoted() {
    std::string text;
    for (++at_; at_ < text_.size() && text_[at_] != '"'; ++at_) {
      const bool is_escape = text_[at_] == '\\' && at_ + 1 < text_.size();
      if (is_escape) ++at_;
      text += is_escape ? escaped() : text_[at_];
    }
    expect("\"");
    return text;
  }

  // From after a backslash, to the escape's last character.
  char escaped() {
    if (text_[at_] != 'x') return text_[at_] == 'n' ? '\n' : text_[at_];
    const std::string_view digits = text_.substr(at_ + 1, 2);
    uint8_t byte = 0;
    require(std::from_chars(digits.begin(), digits.end(), byte, 16).ptr - digits.begin() == 2,
            "\\x needs two hexadecimal digits");
    at_ += 2;
    return static_cast<char>(byte);
  }

  std::string_view text_;
  size_t at_;
};

}  // namespace graft::ir
