#pragma once

#include <string>

#include "hub/http.h"
#include "hub/listing.h"

namespace hearth::hub {

// A repository on the hub, or on the mirror that MODEL_ENDPOINT or HF_ENDPOINT names.
class Remote {
 public:
  Remote(std::string repository, const std::string& token);

  // The files of the main branch.
  Listing list() const;

  HttpRequest file_request(const std::string& commit, const std::string& path) const;

  // What went wrong and what to do about it, as the end of a sentence.
  std::string explain(const HttpResult& result) const;
  std::string access_advice() const;

 private:
  std::string repository_;
  std::string endpoint_;
  std::string token_;
};

}  // namespace hearth::hub
