#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "chat/capabilities.h"
#include "chat/conversation.h"
#include "jinja/template.h"

namespace hearth {

// From least to most.
constexpr std::string_view kEfforts[] = {"minimal", "low", "medium", "high", "xhigh", "max"};

// Spells a conversation as the variables that a template expects, and renders it. The conversation must
// already have a shape that the template supports.
struct Renderer {
  jinja::Template compiled;
  std::string bos;
  std::string eos;
  Capabilities capabilities = {};

  // `history_markers` are trusted where they appear in an assistant's content.
  MarkedText render(const Conversation& conversation, std::span<const std::string> history_markers) const;

  // Renders a small conversation of our own. Empty if the template fails on it.
  std::string probe(const Conversation& conversation, jinja::Usage* usage = nullptr) const;
};

// `text` as a request's, except where it spells one of the `markers`.
jinja::Value with_trusted_markers(jinja::Heap& heap, std::string_view text,
                                  std::span<const std::string> markers);

}  // namespace hearth
