#pragma once

#include <memory>
#include <vector>

#include "server/call.h"
#include "server/reply_writer.h"

namespace hearth::server {

// Submits the requests, which have the same number of choices, and answers the call through the writer, as a
// stream if the call asks for one. If the service refuses one of them it throws, having sent nothing.
void start_reply(const Call& call, std::vector<Request> requests, const std::shared_ptr<ReplyWriter>& writer);

inline void start_reply(const Call& call, Request request, const std::shared_ptr<ReplyWriter>& writer) {
  std::vector<Request> requests;
  requests.push_back(std::move(request));
  start_reply(call, std::move(requests), writer);
}

}  // namespace hearth::server
