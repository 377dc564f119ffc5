#include "messages/activity.h"

namespace graft {
namespace {

thread_local ActivityBoard* current_board = nullptr;

void post(const std::string& text) {
  auto& shown = current_board->text;
  shown[text.copy(shown.data(), shown.size() - 1)] = '\0';
  ++current_board->changes;
}

}  // namespace

Activity::Activity(const std::string& text) : progress_(text) {
  if (!current_board) return;
  outer_ = current_board->text.data();
  post(text);
}

Activity::~Activity() {
  if (current_board) post(outer_);
}

void Activity::post_on(ActivityBoard& board) { current_board = &board; }

}  // namespace graft
