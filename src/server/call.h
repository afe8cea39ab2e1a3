#pragma once

#include <memory>
#include <string>

#include "server/field.h"
#include "server/http.h"
#include "server/served_model.h"

namespace hearth::server {

// A request that has been admitted, parsed and given its model.
struct Call {
  std::string path;
  Dialect dialect = Dialect::OpenAi;
  std::string cache_scope;
  std::shared_ptr<const Json> json = {};
  std::shared_ptr<const ServedModel> model = {};  // keeps it loaded
  std::shared_ptr<Responder> responder;
  Workers* workers = nullptr;
  Workers* embedding_worker = nullptr;

  Field body() const { return Field(*json); }
  void answer(const Json& value) const { responder->send(json_response(value)); }

  // Runs `work`. If that throws, the exception is the answer.
  void guarded(const Task& work) const {
    try {
      work();
    } catch (...) {
      responder->send(error_response(current_problem(), dialect));
    }
  }
};

// The endpoints. Each runs on a worker, and either throws or sees to it that the call is answered.

// chat_api.cpp
void chat_completions(const Call& call);
void count_chat_tokens(const Call& call);
void apply_template(const Call& call);

// responses_api.cpp
void responses(const Call& call);
void count_response_tokens(const Call& call);

// messages_api.cpp
void messages(const Call& call);
void count_message_tokens(const Call& call);

// completions_api.cpp
void completions(const Call& call);
void native_completion(const Call& call);
void infill(const Call& call);

// embeddings_api.cpp
void embeddings(const Call& call);
void native_embeddings(const Call& call);
void rerank(const Call& call);

// model_api.cpp
void tokenize(const Call& call);
void detokenize(const Call& call);
void properties(const Call& call);

}  // namespace hearth::server
