#pragma once

#include <memory>
#include <string>

#include "models/model.h"
#include "service/embedder.h"
#include "service/service.h"

namespace hearth::server {

enum class Purpose : uint8_t { Any, Generate, Embed, Rank };

// What a request gets where it says nothing.
struct ReplyDefaults {
  Request request = {};
  Conversation conversation = {};
  int64_t seed = -1;  // -1: a new one for each request
};

// A model that has been found and not yet loaded.
struct ModelSetup {
  ModelFiles files;
  ServiceOptions options;
  ReplyDefaults defaults = {};

  Model build() const;
};

// In tokens, parameters and bytes.
struct ModelSize {
  size_t context = 0;  // the most tokens in one request
  size_t trained_context = 0;
  size_t vocabulary = 0;
  size_t width = 0;
  size_t parameters = 0;
  size_t bytes = 0;
};

// A loaded model of any purpose.
class ServedModel {
 public:
  ServedModel(std::string model_name, ModelSetup setup);

  // Each fails if the model has another purpose.
  Service& service() const;
  Embedder& embedder(Purpose wanted) const;

  const Tokenizer& tokenizer() const { return service_ ? service_->tokenizer() : embedder_->tokenizer(); }

  const std::string name;
  const std::string path;
  const ReplyDefaults defaults;
  const size_t parallel;  // the most replies in progress
  Purpose purpose = Purpose::Generate;
  ModelSize size;

 private:
  void require(Purpose wanted) const;

  std::unique_ptr<Service> service_;
  std::unique_ptr<Embedder> embedder_;
};

}  // namespace hearth::server
