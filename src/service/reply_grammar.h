#pragma once

#include "grammar/grammar.h"
#include "service/request.h"

namespace hearth {

// What a request allows the model to write, in the model's own reply format.
struct ReplyGrammar {
  grammar::Grammar grammar;
  size_t steps = 0;  // that compiling took, as a measure of its size

  // If the answer is constrained or a call is required, the whole turn but the reasoning is bound. These
  // are the Sequences for the start of the reply and for what follows the reasoning.
  bool binds_turn = false;
  grammar::NodeId from_start = 0;
  grammar::NodeId after_reasoning = 0;

  // What ends the free text: the end of the reasoning, or else the start of a call, whose rest is the root.
  std::string trigger;
  std::optional<Token> trigger_token;
};

// `must_call` and `named_tool` are the Conversation's. Null if nothing is to be constrained.
std::shared_ptr<const ReplyGrammar> compile_reply_grammar(const ReplyContext& context,
                                                          const Constraint& constraint, bool must_call,
                                                          const std::string& named_tool);

}  // namespace hearth
